"""Finds the calls of `static_eval` and its like in a function, and reads their arguments from the source."""

from __future__ import annotations

import dis
import linecache
import re
from collections.abc import Callable
from types import CodeType
from typing import Any, NamedTuple

from cupola.compiler._bytecode import variables_of

_NAMES = ("static_eval", "static_iter", "static_assert", "static_exception")
_CALLEE = re.compile(r"([\w.]+)\s*\(")


class Deferred:
    """The arguments of such a call. Given the variables that they read, `bind` returns a function for each."""

    def __init__(self, bind: Callable[..., tuple[Callable[[], Any], ...]]) -> None:
        self.bind = bind


class Deferral(NamedTuple):
    """In place of its arguments, the callee gets `source` and the `variables`. `after` is the offset after the call."""

    source: Deferred
    variables: tuple[str, ...]
    after: int


def _is_static(value: Any) -> bool:
    return callable(value) and getattr(value, "_builtin_name", None) in [f"tile.{name}" for name in _NAMES]


def _names_static(callee: str, variables: list[str], namespace: dict[str, Any]) -> bool:
    root, *attributes = callee.split(".")
    if root in variables or root not in namespace:
        return [root, *attributes][-1] in _NAMES
    return attributes[-1] in _NAMES if attributes else _is_static(namespace[root])


def _span(instruction: dis.Instruction) -> Any:
    line, end_line, column, end_column = instruction.positions or (None,) * 4
    return None if None in (line, end_line, column, end_column) else ((line, column), (end_line, end_column))


def _source(lines: list[str], start: tuple[int, int], end: tuple[int, int]) -> str:
    taken = [line.encode() for line in lines[start[0] - 1 : end[0]]] or [b""]
    taken[-1] = taken[-1][: end[1]]
    return b"".join(taken)[start[1] :].decode(errors="replace")


def _read_arguments(text: str, variables: list[str], namespace: dict[str, Any]) -> Any:
    """A `Deferred` and the variables that it takes. None if the call is not a plain one, and so is compiled."""
    import ast

    try:
        call = ast.parse(f"({text})", mode="eval").body
    except SyntaxError:  # The file has changed.
        return None
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name | ast.Attribute) or call.keywords:
        return None
    if ast.unparse(call.func) != text.partition("(")[0].strip() or not call.args:
        return None
    if any(isinstance(each, ast.Starred) for each in call.args):
        return None
    if any(isinstance(each, ast.NamedExpr) for each in ast.walk(call)):
        return None
    body = "".join(f"lambda: ({ast.unparse(each)}), " for each in call.args)

    def make(names: Any) -> Any:
        return eval(compile(f"lambda {', '.join(names)}: ({body})", "<static>", "eval", dont_inherit=True), namespace)

    read = make(name for name in dict.fromkeys(variables) if name.isidentifier()).__code__.co_cellvars
    return Deferred(make(read)), read


def find_deferrals(code: CodeType, namespace: dict[str, Any]) -> dict[int, Deferral]:
    """By the offset at which the arguments begin. Without the source there are none."""
    if not any(name in _NAMES or _is_static(namespace.get(name)) for name in (*code.co_names, *code.co_freevars)):
        return {}
    lines, variables = linecache.getlines(code.co_filename, namespace), variables_of(code)
    instructions = [each for each in dis.get_instructions(code) if each.opname != "PRECALL"]
    spans = list(map(_span, instructions))
    found = {}
    for index, instruction in enumerate(instructions):
        if instruction.opname != "CALL" or not spans[index]:
            continue
        start, end = spans[index]
        callee = _CALLEE.match(text := _source(lines, start, end))
        if not callee or not _names_static(callee[1], variables, namespace):
            continue
        opening, first = (start[0], start[1] + len(callee[1].encode())), index
        for earlier in reversed(range(index)):
            if spans[earlier] and spans[earlier] != spans[index]:
                if spans[earlier][0] < opening or spans[earlier][1] > end:
                    break
                first = earlier
        if first < index and (arguments := _read_arguments(text, variables, namespace)):
            found[instructions[first].offset] = Deferral(arguments[0], arguments[1], instructions[index + 1].offset)
    return found
