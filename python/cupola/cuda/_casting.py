"""Converting a device array's items to another type, on the device."""

from __future__ import annotations

from typing import Any

from cupola import cuda


@cuda.jit
def _convert(source: Any, target: Any) -> None:
    index = cuda.grid(1)
    if index < target.size:
        target[index] = source[index]


def cast(array: Any, dtype: Any, stream: Any) -> Any:
    """A new array with the items of `array` as `dtype`."""
    source = array if array.is_c_contiguous() else array.copy(stream=stream)
    target = cuda.device_array(array.shape, dtype, stream=stream)
    _convert.forall(array.size, stream=stream)(source.ravel(), target.ravel())
    return target
