"""`numba_cuda_mlir.types`: `cupola.types`, except that all its short names count bits."""

from __future__ import annotations

from typing import Any

from cupola import types as _ours

__all__ = [name for name in vars(_ours) if name[0].isalpha() and name != "bool"]

i8, u8 = _ours.int8, _ours.uint8


def __getattr__(name: str) -> Any:
    return getattr(_ours, name)
