"""`NvmlError`, and its subclass for each NVML status. They are those of `cupola.bindings.nvml`."""

from __future__ import annotations

from cupola.bindings._nvml_errors import CLASSES, NvmlError

__all__ = list(CLASSES)
globals().update(CLASSES)


def __getattr__(name: str) -> type[NvmlError]:
    """For type checkers, which cannot see the classes above."""
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
