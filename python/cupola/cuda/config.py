"""The settings of `cupola.cuda`. Each starts from Numba's environment variable, and can be assigned at any time."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from typing import Any

from cupola import _cuda


def _read(name: str, parse: Callable[[str], Any], default: Any) -> Any:
    text = os.environ.get(name)
    if not text:
        return default
    try:
        return parse(text)
    except ValueError:
        warnings.warn(f"{name}={text!r} is not a valid setting, and is ignored", RuntimeWarning, stacklevel=2)
        return default


def _capability(text: str) -> tuple[int, int]:
    major, minor = text.split(".")
    return int(major), int(minor)


#: Order launches and imports after the work that another library has queued on its arrays.
CUDA_ARRAY_INTERFACE_SYNC = _read("NUMBA_CUDA_ARRAY_INTERFACE_SYNC", int, 1)
#: Warn, once for each kernel, of a grid too small to fill a GPU.
CUDA_LOW_OCCUPANCY_WARNINGS = _read("NUMBA_CUDA_LOW_OCCUPANCY_WARNINGS", int, 1)
#: Warn when a launch copies a host array.
CUDA_WARN_ON_IMPLICIT_COPY = _read("NUMBA_CUDA_WARN_ON_IMPLICIT_COPY", int, 1)
#: Make stream 0 the per-thread default stream. Read when that stream is first used.
CUDA_PER_THREAD_DEFAULT_STREAM = _read("NUMBA_CUDA_PER_THREAD_DEFAULT_STREAM", int, 0)
#: Frees are queued up to this many blocks, and this share of the device's memory. Read when a context is first used.
CUDA_DEALLOCS_COUNT = _read("NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT", int, 10)
CUDA_DEALLOCS_RATIO = _read("NUMBA_CUDA_MAX_PENDING_DEALLOCS_RATIO", float, 0.2)
#: The module whose `_numba_memory_manager` is the memory-manager plug-in. Read at import.
CUDA_MEMORY_MANAGER = _read("NUMBA_CUDA_MEMORY_MANAGER", str, "default")
#: Further include folders for linked CUDA C++: one, and a list separated by colons.
CUDA_INCLUDE_PATH = _read("NUMBA_CUDA_INCLUDE_PATH", str, "")
CUDA_NVRTC_EXTRA_SEARCH_PATHS = _read("NUMBA_CUDA_NVRTC_EXTRA_SEARCH_PATHS", str, "")
#: The target of `compile` and `compile_ptx` when they are given none.
CUDA_DEFAULT_PTX_CC = _read("NUMBA_CUDA_DEFAULT_PTX_CC", _capability, (7, 5))
#: Compile kernels for this compute capability, whatever the device has.
FORCE_CUDA_CC = _read("NUMBA_FORCE_CUDA_CC", _capability, None)
#: The default of `jit`'s `debug`.
CUDA_DEBUGINFO_DEFAULT = _read("NUMBA_CUDA_DEBUGINFO", int, 0)
#: If not None, it overrides `jit`'s `boundscheck`.
BOUNDSCHECK = _read("NUMBA_BOUNDSCHECK", int, None)
#: Behave as if there were no device.
DISABLE_CUDA = _read("NUMBA_DISABLE_CUDA", int, 0)
#: There is no simulator: the CPU device runs compiled kernels instead.
ENABLE_CUDASIM = 0

_cuda.set_settings(globals())
