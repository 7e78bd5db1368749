"""Tells host callbacks that are written in C from those in Python."""

from __future__ import annotations

import ctypes
import operator
from typing import Any

from cupola.core._host_calls import check_user_data


def foreign_function(fn: Any, user_data: Any) -> tuple[int, int, object] | None:
    """For a ctypes function: its address, its argument, and what must outlive it. None for a Python callable."""
    if not isinstance(fn, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        if not callable(fn):
            raise TypeError(f"a callback must be callable, got {type(fn).__name__}")
        if user_data is not None:
            raise ValueError("user_data is only supported with ctypes function pointers; use a closure")
        return None
    if fn.restype is not None or tuple(fn.argtypes or ()) != (ctypes.c_void_p,):
        raise TypeError("a ctypes callback must have the type of CUhostFn: ctypes.CFUNCTYPE(None, ctypes.c_void_p)")
    address = ctypes.cast(fn, ctypes.c_void_p).value
    if not address:
        raise ValueError("the callback is a null pointer")
    check_user_data(address, user_data)
    if user_data is None or isinstance(user_data, int):
        return address, operator.index(user_data or 0), fn
    copy = ctypes.create_string_buffer(memoryview(user_data).tobytes())
    return address, ctypes.addressof(copy), (fn, copy)
