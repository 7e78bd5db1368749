"""Untyped copies and sizes of whatever holds memory: arrays, memory objects and Python buffers."""

from __future__ import annotations

from typing import Any

import numpy as np

from cupola import _cuda
from cupola.cuda.cudadrv.devicearray import DeviceNDArray


def is_device_memory(obj: Any) -> bool:
    """Whether `obj` is a device array or a memory object that the device can reach."""
    return getattr(obj, "__cuda_memory__", False)


def require_device_memory(obj: Any) -> None:
    """Raises TypeError unless `is_device_memory(obj)`."""
    if not is_device_memory(obj):
        raise TypeError(f"a {type(obj).__name__} is not device memory")


def _memory(obj: Any) -> Any:
    require_device_memory(obj)
    return getattr(obj, "gpu_data", obj)


def device_pointer(obj: Any) -> int:
    """The address of device memory."""
    return int(_memory(obj).device_pointer)


def device_memory_size(devmem: Any) -> int:
    """The size of device memory in bytes."""
    return _memory(devmem).size


def device_extents(devmem: Any) -> tuple[int, int]:
    """The first address of device memory, and the one after its last."""
    return device_pointer(devmem), device_pointer(devmem) + device_memory_size(devmem)


def device_memset(dst: Any, val: int, size: int, stream: Any = 0) -> None:
    """Sets the first `size` bytes of device memory."""
    _memory(dst).memset(val, size, stream)


def _host_bytes(obj: Any) -> np.ndarray:
    if isinstance(obj, np.ndarray) and obj.flags.forc:
        return obj.ravel("K").view(np.uint8)
    return np.frombuffer(obj, np.uint8)


def _device_bytes(obj: Any, size: int) -> DeviceNDArray:
    return DeviceNDArray((size,), None, np.uint8, gpu_data=_memory(obj))


def host_pointer(obj: Any) -> int:
    """The address of a contiguous host buffer."""
    return _cuda.host_extents(_host_bytes(obj))[0]


def host_memory_extents(obj: Any) -> tuple[int, int]:
    """The lowest address of a host array or buffer, and the one after its highest."""
    return _cuda.host_extents(obj if isinstance(obj, np.ndarray) else _host_bytes(obj))


def host_memory_size(obj: Any) -> int:
    """The bytes between the ends of a host array or buffer."""
    begin, end = host_memory_extents(obj)
    return end - begin


def host_to_device(dst: Any, src: Any, size: int, stream: Any = 0) -> None:
    """Copies `size` bytes from a contiguous host buffer."""
    _device_bytes(dst, size).copy_to_device(_host_bytes(src)[:size], stream)


def device_to_host(dst: Any, src: Any, size: int, stream: Any = 0) -> None:
    """Copies `size` bytes into a contiguous host buffer."""
    _device_bytes(src, size).copy_to_host(_host_bytes(dst)[:size], stream)


def device_to_device(dst: Any, src: Any, size: int, stream: Any = 0) -> None:
    """Copies `size` bytes between two ranges of device memory."""
    _device_bytes(dst, size).copy_to_device(_device_bytes(src, size), stream)
