"""Runs one function as a kernel of one thread, and under CPython with NumPy."""

from __future__ import annotations

import ast
import warnings
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from cupola import cuda

from judges.verdict import Verdict, define, run_both


def _undecorated(**options: Any) -> Any:
    return lambda function: function


_ON_HOST = SimpleNamespace(jit=_undecorated, local=SimpleNamespace(array=np.empty))


class Program(NamedTuple):
    """Source that defines `kernel`, and `arguments`, which makes new arguments for it on the host."""

    source: str

    def __str__(self) -> str:
        return self.source


def _owner(array: Any) -> Any:
    while getattr(array, "base", None) is not None:
        array = array.base
    return array


def _contents(arguments: tuple[Any, ...]) -> list[Any]:
    """All the memory that the arguments are views of, so that a stray store shows too."""
    owners = [_owner(each) for each in arguments if isinstance(each, np.ndarray | np.void)]
    return [part for each in owners for part in ([each[name] for name in each.dtype.names or ()] or [each])]


def run_with_numpy(program: Program) -> list[Any]:
    """The arguments after the call. Raises where a number has overflowed, or is too large for sums to be exact."""
    names = define(program.source, cuda=_ON_HOST, copied=_copied)
    arguments = names["arguments"]()
    with warnings.catch_warnings(action="error"):
        names["kernel"](*arguments)
    contents = _contents(arguments)
    if any(each.dtype.kind == "f" and not (abs(each) < 2.0 ** np.finfo(each.dtype).nmant).all() for each in contents):
        raise OverflowError("a float has grown inexact")
    return contents


def run_with_cupola(program: Program) -> list[Any]:
    names = define(program.source, cuda=cuda)
    arguments = names["arguments"]()
    cuda.jit(names["kernel"], cache=False)[1, 1](*arguments)
    return _contents(arguments)


def _difference(ours: list[Any], theirs: list[Any]) -> str:
    for position, (own, wanted) in enumerate(zip(ours, theirs, strict=True)):
        if not np.array_equal(own, wanted):
            place = tuple(np.argwhere(own != wanted)[0].tolist())
            return f"array {position} has {own[place]!r} at {place}, not {wanted[place]!r}"
    return ""


def _copied(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_copied, value))
    return value.copy() if isinstance(value, np.ndarray) else value


class _CopyBeforeStoring(ast.NodeTransformer):
    @staticmethod
    def _copy(value: ast.expr) -> ast.expr:
        return ast.Call(ast.Name("copied"), [value], [])

    def visit_Assign(self, node: ast.Assign) -> Any:
        (target,) = node.targets
        if isinstance(target, ast.Subscript):
            node.value = self._copy(node.value)
            target.slice = target.slice if isinstance(target.slice, ast.Slice | ast.Tuple) else self._copy(target.slice)
        if isinstance(target, ast.Tuple) and isinstance(target.elts[0], ast.Subscript):
            values = [ast.Subscript(ast.Name("values"), ast.Constant(index)) for index in range(len(target.elts))]
            stores = (
                f"{ast.unparse(place)} = {ast.unparse(self._copy(value))}"
                for place, value in zip(target.elts, values, strict=True)
            )
            return ast.parse(f"values = {ast.unparse(node.value)}; {'; '.join(stores)}").body
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if ast.unparse(node.func) == "np.copyto":
            node.args[1] = self._copy(node.args[1])
        return node


def judge(program: Program) -> Verdict:
    if isinstance(results := run_both(program, run_with_numpy, run_with_cupola), Verdict):
        return results
    theirs, ours = results
    if not (found := _difference(ours, theirs)):
        return Verdict("agreed")
    # NumPy means a store to act as if nothing overlapped, but misses that for masks and for some strides.
    careful = Program(ast.unparse(_CopyBeforeStoring().visit(ast.parse(program.source))))
    return Verdict("mismatch" if _difference(ours, run_with_numpy(careful)) else "undecided", found)
