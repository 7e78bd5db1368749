"""Compile errors and type annotations, shown against the user's source."""

from __future__ import annotations

import linecache
from collections.abc import Sequence
from types import FunctionType

from cupola import errors

_MAX_FRAMES = 12

Frame = tuple[str, str, int, int, int]


class KernelResultError(errors.TypingError, TypeError):
    """A kernel returns a value."""


class UnsupportedConstructError(errors.TypingError, errors.UnsupportedError):
    """A kernel uses a statement or an expression that is not part of the kernel language."""


class NotLiteralError(errors.TypingError):
    """`literally` was given a run-time value. A launch then looks for the arguments to fix."""


_CLASSES = {
    "not_literal": NotLiteralError,
    "typing": errors.TypingError,
    "unsupported": UnsupportedConstructError,
    "kernel_result": KernelResultError,
}


def _width(text: bytes) -> int:
    import unicodedata

    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text.decode(errors="ignore"))


def _show_frame(file: str, function: str, line: int, column: int, end_column: int) -> str:
    shown = f'  File "{file}", line {line}, in {function}'
    source = linecache.getline(file, line).rstrip().encode(errors="replace")
    if not source:
        return shown
    indent = len(source) - len(source.lstrip())
    start, end = max(column, indent), end_column if end_column > 0 else len(source)
    carets = " " * _width(source[indent:start]) + "^" * max(_width(source[start:end]), 1)
    return f"{shown}\n    {source[indent:].decode()}\n    {carets}"


def show_frames(frames: Sequence[Frame]) -> str:
    """The source of each, from the failing line out to the kernel."""
    shown = [_show_frame(*frame) for frame in frames[:_MAX_FRAMES]]
    if len(frames) > _MAX_FRAMES:
        shown.append(f"  {len(frames) - _MAX_FRAMES} more calls")
    return "\ncalled from\n".join(shown)


def compile_error(cause: str, message: str, frames: Sequence[Frame], signature: str) -> Exception:
    """The exception for a failure of the frontend."""
    text = "\n".join([message, show_frames(frames), f"while compiling {signature}"])
    return errors.compatible(_CLASSES[cause])(text)


def annotate(function: FunctionType, signature: str, annotations: Sequence[tuple[int, str, str]]) -> str:
    """The function's source, with the types that each line gives its variables."""
    code = function.__code__
    notes: dict[int, dict[str, None]] = {}
    for line, variable, type_name in annotations:
        notes.setdefault(line, {})[f"{variable} :: {type_name}"] = None
    last = max((line for _, _, line in code.co_lines() if line), default=code.co_firstlineno)
    lines = [signature, f"# File: {code.co_filename}"]
    for number in range(code.co_firstlineno, last + 1):
        source = linecache.getline(code.co_filename, number).rstrip()
        if source or number in notes:
            lines.append(f"{number:5} {source}".rstrip())
        indent = " " * (len(source) - len(source.lstrip()))
        lines += (f"{'':5} {indent}#   {note}" for note in notes.get(number, ()))
    return "\n".join(lines) + "\n"
