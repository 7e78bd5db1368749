"""`numba.cuda.types` where Numba is installed: its types, as in Numba-CUDA, and those that only kernels have."""

from __future__ import annotations

from typing import Any

from numba.core import types as _theirs

from cupola import types as _ours

__all__ = list(_theirs.__all__)


def __getattr__(name: str) -> Any:
    return getattr(_theirs if hasattr(_theirs, name) and not name.startswith("__") else _ours, name)
