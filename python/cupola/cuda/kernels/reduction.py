"""Reduces an array to one value with a function of two."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from cupola import cuda
from cupola._pickling import versioned
from cupola.cuda.kernels._support import device_function, library_kernel, wait_for

_THREADS = 256
_ITEMS_PER_THREAD = 8
_MAX_BLOCKS = 1024


def _block_reducer(combine: Any) -> Any:
    """A kernel in which each block reduces its share of `values`, and no share is empty, to `results[block]`."""

    @library_kernel
    def reduce_blocks(values: Any, results: Any, extra: Any, with_extra: bool) -> None:
        partial = cuda.shared.array(_THREADS, values.dtype)
        # An array, so that each intermediate result is narrowed to the items' type.
        own = cuda.local.array(1, values.dtype)
        thread, first, step = cuda.threadIdx.x, cuda.grid(1), cuda.gridsize(1)
        if first < values.size:
            own[0] = values[first]
            for i in range(first + step, values.size, step):
                own[0] = combine(own[0], values[i])
            partial[thread] = own[0]
        half = _THREADS // 2
        while half > 0:
            cuda.syncthreads()
            if thread < half and first + half < values.size:
                partial[thread] = combine(partial[thread], partial[thread + half])
            half >>= 1
        if thread == 0:
            if with_extra:
                partial[0] = combine(partial[0], extra)
            results[cuda.blockIdx.x] = partial[0]

    return reduce_blocks


class Reduce:
    """A reduction by `functor`, which is compiled as a device function and must be associative and commutative.

    Use it as a decorator: `@cuda.reduce` on `def total(a, b): return a + b`, and then call `total(array)`.
    """

    def __init__(self, functor: Callable[[Any, Any], Any]) -> None:
        self._combine = device_function(functor)
        self._kernel = _block_reducer(self._combine)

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

        with_extra = init is not None and init is not ...
        extra = np.array([init]).astype(values.dtype) if with_extra else np.zeros(1, values.dtype)
        if values.size == 0:
            if init is None:
                raise TypeError("an empty array cannot be reduced without an initial value")
            values, with_extra = cuda.to_device(extra, stream=stream), False
        blocks = min(values.size // (_THREADS * _ITEMS_PER_THREAD), _MAX_BLOCKS)
        if blocks > 1:
            partials = cuda.device_array(blocks, values.dtype, stream=stream)
            self._kernel[blocks, _THREADS, stream](values, partials, extra[0], False)
            values = partials
        self._kernel[1, _THREADS, stream](values, result, extra[0], with_extra)
        if res is not None:
            return None
        on_host = result.copy_to_host(stream=stream)
        wait_for(stream)
        return on_host[0]
