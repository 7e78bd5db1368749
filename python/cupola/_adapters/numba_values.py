"""Has Numba's CPU compiler type our arrays and call our random functions."""

from __future__ import annotations

import functools
import sys

from cupola.types._numba import to_numba


def type_arrays() -> None:
    """`numba.typeof` of a device array is one of Numba's types."""
    if typeof := sys.modules.get("numba.core.typing.typeof"):
        arrays = sys.modules["cupola.cuda.cudadrv.devicearray"].DeviceNDArrayBase
        typeof.typeof_impl.register(arrays, lambda value, context: to_numba(value._numba_type_))


def compile_random() -> None:
    """Code under `njit` calls the random functions as it does its own."""
    if typeof := sys.modules.get("numba.core.typing.typeof"):
        jitted = functools.cache(sys.modules["numba"].njit)
        shared = sys.modules["cupola.cuda.random"]._Shared
        typeof.typeof_impl.register(shared, lambda value, context: typeof.typeof_impl(jitted(value.py_func), context))
