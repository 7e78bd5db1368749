"""Suspends a process's use of its GPUs and resumes it, on the same GPUs or on others. Needs a driver for CUDA 12.8."""

from __future__ import annotations

import uuid
from typing import Any

from cupola._interop import Process

__all__ = ["Process"]


def _uuid_bytes(given: Any) -> bytes:
    """From the text that `Device.uuid` gives, or from a `CUuuid` or a `uuid.UUID`."""
    if isinstance(given, str):
        try:
            return uuid.UUID(given.removeprefix("GPU-")).bytes
        except ValueError:
            raise ValueError(f"a GPU's UUID has 32 hexadecimal digits, got {given!r}") from None
    found = getattr(given, "bytes", None)
    if not isinstance(found, bytes) or len(found) != 16:
        raise TypeError(f"a GPU's UUID must be a str or a CUuuid, got {type(given).__name__}")
    return found
