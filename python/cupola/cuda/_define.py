"""Device functions from the text of one MLIR function, whose header gives the signature."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from cupola import errors, types
from cupola.extending import intrinsic

_TYPES: dict[str, types.Type] = {
    **{"i1": types.boolean, "i8": types.int8, "i16": types.int16, "i32": types.int32, "i64": types.int64},
    **{"f16": types.float16, "bf16": types.bfloat16, "f32": types.float32, "f64": types.float64},
    "!llvm.ptr": types.voidptr,
}
_FUNCTION = re.compile(r"\bfunc\.func\s+(?:\w+\s+)?@([\w.$]+)\s*(?=\()")
_ATTRIBUTES = re.compile(r"\battributes\s*\Z")


def define(func_or_source: str) -> Callable[..., Any]:
    """Make a function that kernels can call from MLIR text with one `func.func`, as `extending.intrinsic` takes it.

    Its parameters and results are `i1` to `i64`, which count as signed, `f16`, `bf16`, `f32`, `f64` and `!llvm.ptr`.
    A call converts its arguments to these, and several results make a tuple.

    Raises:
        ValueError: If the text defines no function. `MultipleIntrinsicFunctionsError` if it has several.
        UnsupportedIntrinsicTypeError: If the function takes or returns any other type.
    """
    if not isinstance(func_or_source, str):
        raise TypeError(
            f"intrin.define takes MLIR as text, not a {type(func_or_source).__name__}: "
            "Cupola has no Python bindings of MLIR with which to build it"
        )
    text = _without_module(func_or_source)
    code = _blanked(text)
    headers = list(_FUNCTION.finditer(code))
    if not headers:
        raise ValueError("the MLIR given to intrin.define has no func.func")
    if len(headers) > 1:
        names = ", ".join(each[1] for each in headers)
        raise errors.MultipleIntrinsicFunctionsError(f"intrin.define takes one func.func, but the MLIR has {names}")
    name, start, opening = headers[0][1], headers[0].start(), headers[0].end()
    closing = _closing(code, opening)
    body = _body(code, closing, f"the function {name}")
    parameters = [_type(each.partition(":")[2], name) for each in _split(code[opening + 1 : closing])]
    returned = re.split(r"\battributes\b", code[closing + 1 : body])[0].strip().removeprefix("->").strip()
    results = [_type(each, name) for each in _split(returned[1:-1] if returned.startswith("(") else returned)]
    result = types.none if not results else results[0] if len(results) == 1 else types.Tuple(results)
    end = _closing(code, body) + 1
    # An intrinsic's implementation comes last.
    found = types.signature(result, *parameters), f"{text[:start]}{text[end:]}\n{text[start:end]}"

    def choose(*argument_types: types.Type) -> Any:
        return found

    choose.__name__ = choose.__qualname__ = name
    return intrinsic(choose)


def _blanked(text: str) -> str:
    """The text with spaces in place of its strings and comments."""
    return re.sub(r'"(?:\\.|[^"\\])*"|//.*', lambda each: " " * len(each[0]), text)


def _closing(code: str, opening: int) -> int:
    """Where the bracket at `opening` is closed."""
    depth = 0
    for bracket in re.compile(r"[(){}]").finditer(code, opening):
        depth += 1 if bracket[0] in "({" else -1
        if depth == 0:
            return bracket.start()
    line = code.count("\n", 0, opening) + 1
    raise ValueError(f"the {code[opening]!r} in line {line} of the MLIR is never closed")


def _body(code: str, start: int, owner: str) -> int:
    """Where the next region opens, past any types in brackets and any attributes."""
    while found := re.compile(r"[({]").search(code, start):
        if found[0] == "{" and not _ATTRIBUTES.search(code, start, found.start()):
            return found.start()
        start = _closing(code, found.start())
    raise ValueError(f"{owner} has no body in the MLIR")


def _without_module(text: str) -> str:
    code = _blanked(text)
    if not (found := re.search(r"^[ \t]*(builtin\.)?module\b", code, re.MULTILINE)):
        return text
    body = _body(code, found.end(), "the module")
    return text[: found.start()] + text[body + 1 : _closing(code, body)] + "\n" + text[_closing(code, body) + 1 :]


def _split(listed: str) -> list[str]:
    """The members of a list of parameters or results, without their attributes and locations."""
    while found := re.search(r"\{|\bloc\(", listed):
        listed = listed[: found.start()] + listed[_closing(listed, found.end() - 1) + 1 :]
    return re.split(r",(?![^<>]*>)", listed) if listed.strip() else []


def _type(spelling: str, function: str) -> types.Type:
    if (found := _TYPES.get(spelling.strip())) is None:
        raise errors.UnsupportedIntrinsicTypeError(
            f"the function {function} has the type {spelling.strip()!r}, which is none of {', '.join(_TYPES)}"
        )
    return found
