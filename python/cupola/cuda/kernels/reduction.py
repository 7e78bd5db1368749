"""Reduces an array to one value with a function of two."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from cupola import cuda
from cupola._pickling import versioned
from cupola.compute._reduce import reduce_into
from cupola.cuda.kernels._support import device_function, wait_for


class Reduce:
    """A reduction by `functor`, which is compiled as a device function and must be associative and commutative.

    Use it as a decorator: `@cuda.reduce` on `def total(a, b): return a + b`, and then call `total(array)`.
    """

    def __init__(self, functor: Callable[[Any, Any], Any]) -> None:
        self._combine = device_function(functor)

    def __reduce__(self) -> tuple[Any, ...]:
        return versioned(Reduce, self._combine)

    def __call__(self, arr: Any, size: int | None = None, res: Any = None, init: Any = ..., stream: Any = 0) -> Any:
        """Reduces a one-dimensional array on the host or the device. The result has the array's dtype.

        Args:
            arr: The array, which is left unchanged.
            size: How many items to take from its start; by default, all.
            res: A device array whose first item takes the result. The call then returns None, without waiting.
            init: One more value to combine with the items. Without one an empty array gives 0, or with None an error.
            stream: The stream to run on.
        """
        values = cuda.as_cuda_array(arr) if cuda.is_cuda_array(arr) else cuda.to_device(np.asarray(arr), stream=stream)
        if values.ndim != 1:
            raise TypeError(f"only a 1D array can be reduced, and this one has shape {values.shape}")
        if size is not None:
            if not 0 <= size <= values.size:
                raise ValueError(f"size is {size}, but the array has {values.size} items")
            values = values[:size]
        result = cuda.device_array(1, values.dtype, stream=stream) if res is None else cuda.as_cuda_array(res)
        if result.ndim != 1 or result.size == 0:
            raise ValueError(f"res must be a 1D array with room for the result, and has shape {result.shape}")

        if values.size == 0 and init is None:
            raise TypeError("an empty array cannot be reduced without an initial value")
        if init is ...:
            first = None if values.size else np.zeros(1, values.dtype)
        else:
            first = None if init is None else np.array([init]).astype(values.dtype)
        reduce_into(values, result, self._combine, values.size, first, stream)
        if res is not None:
            return None
        on_host = result.copy_to_host(stream=stream)
        wait_for(stream)
        return on_host[0]
