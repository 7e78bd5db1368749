"""Devices, contexts, streams, memory and device arrays, under Numba-CUDA's module names."""

from __future__ import annotations

import importlib
from typing import Any

_SUBMODULES = ("devicearray", "devices", "driver", "error", "linkable_code", "nvrtc", "nvvm", "runtime")


def __getattr__(name: str) -> Any:
    if name not in _SUBMODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
