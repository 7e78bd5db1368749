"""Cupola: Python kernels, the CUDA object model and the C APIs in one package.

`cupola.cuda` replaces `numba.cuda`, `cupola.core` replaces `cuda.core`, and `cupola.bindings` replaces
`cuda.bindings`. `cupola.compute` has the algorithms of `cuda.compute`, and `cupola.tile` replaces `cuda.tile`.
Each is imported on first use.

pytest rewrites the assertions of every package that has a plug-in, unless it says PYTEST_DONT_REWRITE.
"""

from __future__ import annotations

import importlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from cupola._redirect import install as install

__version__ = "0.1.0"

_SUBMODULES = ("bindings", "compute", "core", "cuda", "errors", "extending", "tile", "types")
_TYPE_NAMES = """
    b1 bool_ boolean byte c8 c16 char complex64 complex128 double f2 f4 f8 float16 float32 float64 from_dtype
    i1 i2 i4 i8 int8 int16 int32 int64 int_ intc intp long_ longlong none optional short size_t ssize_t typeof
    u1 u2 u4 u8 uchar uint uint8 uint16 uint32 uint64 uintc uintp ulong ulonglong ushort void
""".split()
_HOMES = {
    **dict.fromkeys(_TYPE_NAMES, "cupola.types"),
    "guvectorize": "cupola.cuda",
    "install": "cupola._redirect",
    "vectorize": "cupola.cuda",
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"cupola.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'cupola' has no attribute {name!r}")
    found = globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
    return found


def __dir__() -> list[str]:
    return sorted([*_SUBMODULES, *_HOMES, "__version__"])
