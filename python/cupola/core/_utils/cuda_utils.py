"""Names at the place where `cuda.core` keeps them."""

from __future__ import annotations

from typing import Any

from cupola.bindings import driver, nvrtc, runtime
from cupola.core._attributes import ComputeCapability
from cupola.core._errors import CUDAError, NVRTCError

__all__ = ["CUDAError", "ComputeCapability", "NVRTCError", "driver", "handle_return", "nvrtc", "runtime"]


def handle_return(result: tuple[Any, ...]) -> Any:
    """The values that a call of `cupola.bindings` returned after its status. Raises unless that is success."""
    status, *values = result
    if status != 0:
        raise (NVRTCError if isinstance(status, nvrtc.nvrtcResult) else CUDAError)(status.name, int(status))
    return tuple(values) if len(values) > 1 else next(iter(values), None)
