"""Helpers that cuda.bindings has under this name."""

from __future__ import annotations

import re

from cupola._handles import Handle

__all__ = ["get_cuda_native_handle", "get_minimal_required_cuda_ver_from_ptx_ver", "get_ptx_ver"]

# PTX 7.x came with CUDA 11.x, 8.x with 12.x and 9.x with 13.x, except where one PTX version served two releases.
_FIRST_REGULAR_MAJOR = 7
_IRREGULAR = {
    **{"5.0": 8000, "6.0": 9000, "6.1": 9010, "6.2": 9020, "6.3": 10000, "6.4": 10010, "6.5": 10020},
    **{"8.6": 12070, "8.7": 12080, "8.8": 12090},
}


def get_cuda_native_handle(obj: object) -> int:
    """The value of a handle, as `int(obj)` gives it."""
    if not isinstance(obj, Handle):
        raise TypeError(f"expected a CUDA handle, not {type(obj).__name__}")
    return int(obj)


def get_ptx_ver(ptx: str) -> str:
    """The version in the `.version` directive of PTX text, such as "8.4"."""
    match = re.search(r"^\s*\.version\s+(\d+\.\d+)", ptx, re.MULTILINE)
    if match is None:
        raise ValueError("the PTX has no .version directive")
    return match[1]


def get_minimal_required_cuda_ver_from_ptx_ver(ptx_version: str) -> int:
    """The oldest CUDA release whose driver loads this version of PTX: 12040 for "8.4"."""
    if ptx_version in _IRREGULAR:
        return _IRREGULAR[ptx_version]
    match = re.fullmatch(r"(\d)\.(\d)", ptx_version)
    if match is None or int(match[1]) < _FIRST_REGULAR_MAJOR:
        raise ValueError(f"the PTX version {ptx_version!r} is not known")
    return (int(match[1]) + 4) * 1000 + int(match[2]) * 10
