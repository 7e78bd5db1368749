"""Helpers that cuda.bindings has under this name."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Sequence
from functools import cache

from cupola._handles import Handle

__all__ = [
    "check_nvvm_compiler_options",
    "get_cuda_native_handle",
    "get_minimal_required_cuda_ver_from_ptx_ver",
    "get_ptx_ver",
    "warn_if_cuda_major_version_mismatch",
]

# PTX 7.x came with CUDA 11.x, 8.x with 12.x and 9.x with 13.x, except where one PTX version served two releases.
_FIRST_REGULAR_MAJOR = 7
_IRREGULAR = {
    **{"5.0": 8000, "6.0": 9000, "6.1": 9010, "6.2": 9020, "6.3": 10000, "6.4": 10010, "6.5": 10020},
    **{"8.6": 12070, "8.7": 12080, "8.8": 12090},
}


_EMPTY_MODULE = """
target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
!nvvmir.version = !{{!0}}
!0 = !{{i32 {}, i32 {}, i32 {}, i32 {}}}
"""


def check_nvvm_compiler_options(options: Sequence[str]) -> bool:
    """Whether libNVVM is installed, and compiles with these options."""
    from cupola.bindings import nvvm
    from cupola.errors import CudaSupportError

    try:
        program = nvvm.create_program()
    except CudaSupportError:
        return False
    try:
        module = _EMPTY_MODULE.format(*nvvm.ir_version()).encode()
        nvvm.add_module_to_program(program, module, len(module), "empty.ll")
        nvvm.compile_program(program, len(options), options)
    except nvvm.nvvmError:
        return False
    finally:
        nvvm.destroy_program(program)
    return True


@cache
def warn_if_cuda_major_version_mismatch() -> None:
    """Warns, once, if the CUDA runtime is of a later major release than the driver, which then cannot run it.

    `CUDA_PYTHON_DISABLE_MAJOR_VERSION_WARNING=1` turns that off.
    """
    from cupola import _bindings

    if os.environ.get("CUDA_PYTHON_DISABLE_MAJOR_VERSION_WARNING", "") not in ("", "0"):
        return
    runtime, driver = _bindings.runtime_version() // 1000, _bindings.driver_version() // 1000
    if 0 < driver < runtime:
        warnings.warn(f"the CUDA runtime is of release {runtime}, but the driver only of {driver}", stacklevel=2)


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
