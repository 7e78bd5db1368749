"""Runs the frontend on one function."""

from __future__ import annotations

import builtins
import contextlib
import importlib
import linecache
import os
import re
import sys
import warnings
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

from cupola import _compiler, errors, types
from cupola.compiler import _diagnostics
from cupola.compiler._constants import Constant, to_constant
from cupola.compiler._functions import Options, native_signature, python_function
from cupola.compiler._host import Answers, Host
from cupola.compiler._types import argument_to_native, from_native, to_native

_ITANIUM_CODES = dict(
    zip(
        "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64".split(),
        "b a h s t i j x y Dh f d".split(),
        strict=True,
    )
)


class Lowering:
    """One function with one signature, as MLIR.

    Attributes:
        lowered: The MLIR, with what a launcher needs to know.
        return_type: The type of the result.
        externals: The declared functions that it calls.
        links: What those want linked.
        exceptions: For each error site, the exception's class and its arguments; None stands for the site's message.
        has_wanted_checks: Whether the user asked for any site: by `raise`, `assert` or `boundscheck`.
        keep_alive: The device arrays whose addresses the code holds.
        widenings: The file, the line and a description of each place where float32 data became float64.
        has_breakpoint: Whether it calls `breakpoint()`.
        trace: If it is traced: its routines, the types of their values, and the error site for ending it at a prompt.
        answers: If it may have to be traced: all that it has read from Python, as `frozen` takes it.
    """

    answers: Answers

    def __init__(self, function: FunctionType, signature: str, host: Host, compiled: tuple[Any, ...]) -> None:
        self.lowered, result, annotations, exceptions, externals, widenings, self.has_breakpoint, self.trace = compiled
        self.return_type = from_native(result)
        inner = [lowering for code in host.generated.values() for lowering in code.lowerings]
        self.externals: list[Any] = [*externals, *(each for lowering in inner for each in lowering.externals)]
        linked = [*(each.link for each in externals), *(each.links for each in (*host.generated.values(), *inner))]
        self.links: list[Any] = list({id(link): link for links in linked for link in links}.values())
        self.exceptions = [_exception(raised, name) for raised, name, _ in exceptions]
        self.has_wanted_checks = any(
            by_user or (raised is None and name == "IndexError") for raised, name, by_user in exceptions
        )
        self.keep_alive: list[Any] = host.keep_alive + [each for lowering in inner for each in lowering.keep_alive]
        self.widenings: list[tuple[str, int, str]] = list(dict.fromkeys(widenings))
        self._annotate = function, f"{signature} -> {self.return_type}", annotations

    @property
    def annotated(self) -> str:
        """The source, with the type that each line gives its variables."""
        return _diagnostics.annotate(*self._annotate)


def _exception(raised: Any, name: str) -> tuple[type[BaseException], tuple[Any, ...] | None]:
    if name == "BdbQuit":
        return importlib.import_module("bdb").BdbQuit, None
    if name:
        return raised or getattr(builtins, name), None
    return (raised, ()) if isinstance(raised, type) else (type(raised), raised.args)


def _source_name(text: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9_]", lambda found: "_" if found[0].isascii() else f"_u{ord(found[0]):x}", text)[:120]
    plain = "_" + plain if not plain or plain[0].isdigit() else plain
    return f"{len(plain)}{plain}"


def mangle(function: FunctionType, argtypes: Sequence[types.Type]) -> str:
    """A C++ symbol, so that profilers and debuggers show `module::function(types)`."""
    path = [*(function.__module__ or "cupola").split("."), function.__name__]
    passed = [str(each) for each in argtypes if not isinstance(each, types.Omitted | types.Opaque)]
    codes = [_ITANIUM_CODES.get(name) or _source_name(re.sub(r"\W+", "_", name).strip("_")) for name in passed[:16]]
    return f"_ZN{''.join(map(_source_name, path))}E{''.join(codes) or 'v'}"


def _argument(given: types.Type, host: Host) -> Constant:
    """A type that stands for a value fixes the argument at compile time."""
    if isinstance(given, types.Omitted | types.Opaque | types.Literal):
        return to_constant(given.value, host.keep_alive)
    return argument_to_native(given), []


def _is_absent(key: tuple[Any, ...], answer: Any) -> bool:
    return key[0] in ("overloads", "generated") or (key[0] in ("name", "attribute") and not answer)


def freeze(func: Any, signatures: Sequence[Any], options: Mapping[str, Any]) -> Answers:
    """All that the function and its callees read from Python now: names, attributes, items and contents.

    A kernel that calls a function whose `_frozen` is this sees those values. What is not defined yet is read then.
    """
    host = Host()
    settings = Options(*(bool(options.get(name)) for name in Options._fields))
    for signature in signatures:
        # Its errors are for whoever compiles it. It may yet call a function that is defined after it.
        with contextlib.suppress(_compiler.Failure, TypeError):
            _compiler.survey(host, func, native_signature(signature), settings)
    # Its own name may still hold an earlier function. Overloads are no values, and may be registered later.
    return {
        key: known
        for key, known in host.answers.items()
        if not _is_absent(key, known[1]) and key[::2] != ("name", func.__name__)
    }


def are_breakpoints_off() -> bool:
    """Whether Python's own `breakpoint()` would do nothing."""
    return os.environ.get("PYTHONBREAKPOINT") == "0" and not sys.flags.ignore_environment


def lower(
    func: Any,
    argtypes: Sequence[Any],
    *,
    return_type: Any = None,
    convention: str = "launch",
    name: str | None = None,
    fastmath: Any = False,
    debug: bool = False,
    lineinfo: bool = False,
    boundscheck: bool = False,
    weak_scalars: bool = False,
    numpy_rules: bool = False,
    cc: Sequence[int] = (9, 0),
    frozen: Answers | None = None,
    breakpoints: str = "trap",
    traced: bool = False,
) -> Lowering:
    """Type `func` for the given argument types and lower it to MLIR.

    Args:
        argtypes: One type for each parameter: `Omitted` for one that is left out, and a tuple type for `*args`.
        convention: "launch", "numba_kernel", "numba_device" or "c_device".
        name: The entry function's symbol. By default it is mangled, or the function's own name for "c_device".
        frozen: What `freeze` gave for the function.
        breakpoints: What `breakpoint()` becomes: "trap" for cuda-gdb, "ignored", or "prompt" for the CPU device.
        traced: Whether threads report their lines and variables to the CPU device, even with no breakpoint.

    Raises:
        TypingError: If the function cannot be compiled. The message shows the line.
    """
    function = python_function(func)
    given = [types.as_type(each) for each in argtypes]
    signature = f"{function.__name__}({', '.join(map(str, given))})"
    if name is None:
        name = (
            re.sub(r"\W", "_", function.__name__, flags=re.ASCII)
            if convention == "c_device"
            else mangle(function, given)
        )
    if debug and not linecache.getline(function.__code__.co_filename, function.__code__.co_firstlineno):
        message = f"Could not find source for function: {function}. A debugger will have no lines to show for it."
        warnings.warn(errors.compatible(errors.NumbaDebugInfoWarning)(message), stacklevel=2)
    options = Options(*map(bool, (fastmath, debug, debug or lineinfo, boundscheck, weak_scalars, numpy_rules)))
    result = None if return_type is None else to_native(types.as_type(return_type))
    host = Host(frozen, capability=10 * cc[0] + cc[1])
    try:
        arguments = [_argument(each, host) for each in given]
        compiled = _compiler.lower(
            host, func, arguments, result, convention, name, options, host.capability, breakpoints, traced
        )
    except _compiler.Failure as failure:
        from cupola.compiler._near_names import with_suggestion

        cause, message, frames = failure.args
        message = with_suggestion(message, host)
        frames = frames or [
            (function.__code__.co_filename, function.__name__, function.__code__.co_firstlineno, -1, -1)
        ]
        raise _diagnostics.compile_error(cause, message, frames, signature) from None
    if host.failed_replacements:
        raise host.failed_replacements[0]
    lowering = Lowering(function, signature, host, compiled)
    lowering.answers = host.answers if breakpoints == "prompt" else {}
    return lowering
