"""Calls on the host in a stream's order, and a copy between host memory that needs no GIL."""

from __future__ import annotations

import ctypes
import operator
import struct
from typing import Any

from cupola import _graph
from cupola._core import Buffer
from cupola._graph import host_launch as host_launch

#: A callback that copies host memory. Its `user_data` comes from `pack_host_copy_args`.
HOST_COPY_FN: Any = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(_graph._host_copy_address)

_RECORD = struct.Struct("@PPN")


def _word(name: str, value: int) -> int:
    if not 0 <= value < 2**64:
        raise OverflowError(f"{name} is negative or has more than 64 bits: {value}")
    return int(value)


def _place(name: str, memory: Any) -> tuple[int, int | None]:
    """The address, and the size if it is known."""
    import numpy as np

    if isinstance(memory, Buffer):
        if memory.memory_resource is not None and not memory.is_host_accessible:
            raise ValueError(f"{name} is a Buffer that the host cannot reach")
        return int(memory.handle), memory.size
    if isinstance(memory, bool | np.integer | ctypes._SimpleCData):
        raise TypeError(f"{name} is a {type(memory).__name__}, which could be an address or its bytes: pass an int")
    if isinstance(memory, int):
        return _word(name, memory), None
    try:
        view = memoryview(memory)
    except TypeError:
        raise TypeError(f"{name} must be an address, a Buffer or bytes-like, got {type(memory).__name__}") from None
    if not view.contiguous:
        raise BufferError(f"{name} is not contiguous")
    if view.readonly and name == "dst":
        raise BufferError("dst is read-only")
    items = np.frombuffer(view, np.uint8) if view.c_contiguous else np.asarray(view)
    return items.ctypes.data, view.nbytes


def pack_host_copy_args(dst: object, src: object, nbytes: int) -> bytes:
    """The `user_data` for `HOST_COPY_FN`, as `struct.pack("@PPN", dst, src, nbytes)` makes it of addresses.

    Each of `dst` and `src` is an address, a Buffer or bytes-like. The caller keeps both alive until the copy has run.
    """
    size = _word("nbytes", operator.index(nbytes))
    places = {"dst": _place("dst", dst), "src": _place("src", src)}
    for name, (address, room) in places.items():
        if room is not None and room < size:
            raise ValueError(f"{name} has {room} bytes, but nbytes is {size}")
        if size and not address:
            raise ValueError(f"{name} is a null address")
    (target, _), (source, _) = places.values()
    if abs(target - source) < size:
        raise ValueError("dst and src overlap")
    return _RECORD.pack(target, source, size)


def check_user_data(address: int, user_data: Any) -> None:
    """Refuses what would make `HOST_COPY_FN` read outside its record."""
    if address != _graph._host_copy_address:
        return
    is_record = user_data if isinstance(user_data, int | None) else memoryview(user_data).nbytes == _RECORD.size
    if not is_record:
        raise ValueError("HOST_COPY_FN needs the result of pack_host_copy_args, or its address, as user_data")
