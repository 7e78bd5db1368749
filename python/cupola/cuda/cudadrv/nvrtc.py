"""The compute capabilities for which the installed toolkit compiles."""

from __future__ import annotations

from cupola.bindings import nvrtc
from cupola.errors import CudaSupportError

__all__ = ["get_lowest_supported_cc", "get_supported_ccs"]


def get_supported_ccs() -> list[tuple[int, int]]:
    """Each as its major and minor number, in ascending order."""
    status, numbers = nvrtc.nvrtcGetSupportedArchs()
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise CudaSupportError(f"NVRTC does not list its architectures: {status.name}")
    return [divmod(number, 10) for number in numbers]


def get_lowest_supported_cc() -> tuple[int, int]:
    """The oldest of those."""
    return min(get_supported_ccs())
