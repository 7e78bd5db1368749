"""Makes the exceptions of the bindings. This module is imported when the first one is needed."""

from __future__ import annotations

import os
from typing import Any

from cupola import _bindings
from cupola.bindings import _errors, _nvml_errors
from cupola.bindings._api import Api
from cupola.bindings._errors import VersionError
from cupola.bindings._names import PREFIXES
from cupola.bindings._signatures import STATUS_TYPES
from cupola.bindings._tables import history, version_text

_OUT_OF_MEMORY = 2
_NVML_LIBRARY_NOT_FOUND, _NVML_FUNCTION_NOT_FOUND = 12, 13
_LIBRARIES = {"runtime": "CUDA runtime", "nvrtc": "NVRTC", "nvjitlink": "nvJitLink", "nvvm": "libNVVM", "nvml": "NVML"}
_LIBRARIES |= {"nvfatbin": "nvFatbin", "cufile": "cuFile"}


def failure(view: Api, call: str, status: int, program: Any = None) -> BaseException:
    """The exception for a status that is not success. It quotes the log of NVRTC's `program`."""
    status = view.types.get(STATUS_TYPES[view.api])._value2member_map_.get(status, status)
    name = getattr(status, "name", "unknown status")
    if view.api == "cufile":
        return _cufile_failure(call, status)
    if view.api == "nvml":
        return _nvml_errors.make(status, f"{call}: {name.removeprefix('ERROR_').replace('_', ' ').lower()} ({name})")
    if view.api in PREFIXES:
        return getattr(_errors, f"{PREFIXES[view.api]}Error")(status, f"{call}: {name} ({int(status)})")
    from cupola.core import _errors as core_errors

    if view.api == "nvrtc":
        log = _program_log(view, program) if program else ""
        error = core_errors.make("NVRTCError", f"{call}: {name}\n{log}".rstrip(), int(status), log)
    else:
        detail = _bindings.failure_detail(status)
        describe = view.get("cuGetErrorString" if view.api == "driver" else "cudaGetErrorString", "", checked=False)
        text = (describe(status)[1] or b"unknown error").decode(errors="replace")
        message = f"{call}: {text} ({name})" + (f": {detail}" if detail else "")
        error = core_errors.make(
            "OutOfMemoryError" if status == _OUT_OF_MEMORY else "CUDAError", message, int(status), ""
        )
    error.status = status  # type: ignore[attr-defined]
    return error


def _cufile_failure(call: str, status: Any) -> _errors.cuFileError:
    name = getattr(status, "name", None) or os.strerror(status)
    error = _errors.cuFileError(status, f"{call}: {name} ({int(status)})")
    if name == "CUDA_DRIVER_ERROR" and not call.endswith(("Read", "Write", "Readv", "Writev")):
        error.cuda_error = _bindings.second_status()
        error.args = (f"{error}, with CUresult {error.cuda_error}",)
    return error


def _program_log(view: Api, program: Any) -> str:
    log = bytearray(view.get("nvrtcGetProgramLogSize", "", checked=False)(program)[1] or 0)
    view.get("nvrtcGetProgramLog", "", checked=False)(program, log)
    return log.rstrip(b"\0").decode(errors="replace")


def unavailable(view: Api, error: ImportError) -> Exception:
    """The exception for a library that cannot be used at all."""
    return _nvml_errors.make(_NVML_LIBRARY_NOT_FOUND, str(error)) if view.api == "nvml" else error


def missing_function(view: Api, name: str, entry: dict[str, Any]) -> Exception:
    if view.api == "driver":
        needed, installed = entry["version"], _bindings.driver_version()
        if needed <= installed:
            return VersionError(f"{name} is not in this driver, which has CUDA {version_text(installed)}")
        return VersionError(f"{name} needs CUDA {version_text(needed)}; this driver has {version_text(installed)}")
    symbol, library = entry.get("symbol", name), _LIBRARIES[view.api]
    tables = history(view.api).items()
    releases = [
        r
        for r, table in tables
        if name in table["functions"] and table["functions"][name].get("symbol", name) == symbol
    ]
    path, version = next(row[1:3] for row in _bindings.describe_components() if row[0] == library)
    span = "" if releases[-1] == max(history(view.api)) else f" to {version_text(releases[-1])}"
    message = f"{name} needs CUDA {version_text(releases[0])}{span}; this {library} is {version or path}"
    return _nvml_errors.make(_NVML_FUNCTION_NOT_FOUND, message) if view.api == "nvml" else VersionError(message)
