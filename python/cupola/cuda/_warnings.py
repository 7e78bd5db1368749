"""Warnings that point at the user's line."""

from __future__ import annotations

import sys
import warnings
from types import FrameType

from cupola.errors import compatible


def warn(category: type[Warning], message: str) -> None:
    """Warns from the innermost frame outside this package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("cupola."):
        level, frame = level + 1, frame.f_back
    warnings.warn(compatible(category)(message), stacklevel=level)
