"""NVRTC under short names. A program is an int, results come back as bytes, and a failure raises an `NvrtcError`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from cupola.bindings import _names, nvrtc
from cupola.bindings._errors import _StatusError
from cupola.bindings._view import view_of

_Texts = Sequence[bytes | str] | None

Result = view_of("nvrtc", None).types.enumeration(
    "Result", {member.name.removeprefix("NVRTC_"): int(member) for member in nvrtc.nvrtcResult}
)
Result.__module__ = __name__


class NvrtcError(_StatusError):
    """An NVRTC call failed. `status` is its `Result`, and each of those has a subclass."""


def _error_class(status: Any) -> type[NvrtcError]:
    name = status.name.removeprefix("ERROR_").removesuffix("_ERROR").title().replace("_", "") + "Error"
    return type(name, (NvrtcError,), {"__module__": __name__, "__doc__": f"The status is `{status.name}`."})


_ERRORS = {status: _error_class(status) for status in Result if status}
globals().update({cls.__name__: cls for cls in _ERRORS.values()})


def _call(name: str, *arguments: Any, **keywords: Any) -> Any:
    status, *results = getattr(nvrtc, name)(*arguments, **keywords)
    if status:
        known = Result._value2member_map_.get(status, status)
        raise _ERRORS.get(status, NvrtcError)(known, f"{name}: {get_error_string(status)}")
    return tuple(results) if len(results) > 1 else next(iter(results), None)


def _read(name: str, prog: int) -> bytes:
    contents = bytearray(_call(f"{name}Size", prog))
    if contents:
        _call(name, prog, contents)
    return bytes(contents)


def get_error_string(result: int) -> str:
    """The name of a status."""
    return (nvrtc.nvrtcGetErrorString(int(result))[1] or b"").decode()


def create_program(src: bytes | str, name: bytes | str, headers: _Texts = None, include_names: _Texts = None) -> int:
    """A program, to be given to `destroy_program` in the end. Each of `headers` has one of `include_names`."""
    if len(headers or ()) != len(include_names or ()):
        raise ValueError(f"{len(headers or ())} headers come with {len(include_names or ())} names")
    return int(_call("nvrtcCreateProgram", src, name, len(headers or ()), headers, include_names))


def compile_program(prog: int, options: _Texts = None) -> None:
    """After a failure, `get_program_log` says why."""
    _call("nvrtcCompileProgram", prog, len(options or ()), options)


def get_pch_create_status(prog: int) -> int:
    """What became of the precompiled header, as the value of a `Result`."""
    return int(nvrtc.nvrtcGetPCHCreateStatus(prog)[0])


@functools.cache
def _functions() -> dict[str, str]:
    """From each short name to the C name."""
    names = [name for name in dir(nvrtc) if name.startswith("nvrtc") and name[5].isupper()]
    functions = [name for name in names if not isinstance(getattr(nvrtc, name), type)]
    return {_names.snake_case(name[5:].replace("OptiX", "Optix")): name for name in functions}


def __getattr__(short: str) -> Callable[..., Any]:
    """The other functions follow from the C API. One that has a `Size` namesake returns what that measures."""
    name = None if short.startswith("_") else _functions().get(short)
    if name is None:
        raise AttributeError(f"module {__name__!r} has no attribute {short!r}")
    function: Callable[..., Any] = functools.partial(_read if f"{short}_size" in _functions() else _call, name)
    globals()[short] = function
    return function


def __dir__() -> list[str]:
    return sorted({*globals(), *_functions()})
