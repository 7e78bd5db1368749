"""Random functions that mix NumPy's scalars of every width with Python's own numbers, for `numpy_rules=True`."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from judges.choices import Choices, part
from judges.numpy_judge import Program
from judges.source import Lines, Statements, indented, kernel_source
from judges.verdict import define

_DTYPES = "int32 uint32 float32 uint8 int8 int16 uint16 int64 uint64 float16 float64 bool_ complex64".split()
_LITERALS = "1 2 3 7 100 -5 0.5 2.25 -1.5 True".split()
_BINARY = "+ - * / // % & | ^ << >> < == >=".split()
_UNARY = "-{} +{} ~{} {}**2 {}*1j abs({}) int({}) float({}) bool({}) round({})".split()
_UNARY += "np.sqrt(abs({})) np.square({}) np.sign({})".split()
_UFUNCS = "add subtract multiply divide floor_divide remainder maximum minimum bitwise_xor right_shift hypot".split()
_SLOTS = 16
_PYTHON_ARGUMENTS = "3, 0.75, (5, 1.5)"
_SCALED = "def scaled(value, by=2):\n    return value * by\n"


def _narrow(function: Callable[[Any], int]) -> Callable[[Any], int]:
    """In a kernel, `int()` of a uint64 stays one."""

    def checked(value: Any) -> int:
        if isinstance(value, np.uint64):
            raise TypeError
        return function(value)

    return checked


class _Generator(Statements):
    def __init__(self, choose: Choices) -> None:
        super().__init__(choose)
        self.arrays = [self._values(choose.among(_DTYPES)) for _ in range(3)]
        self.start = f"h = np.{choose.among(['uint32', 'uint8', 'int16', 'uint64', 'int32'])}(101)"
        given = f"a, b, c, n, x, pair, eps = {', '.join(self.arrays)}, {_PYTHON_ARGUMENTS}, 0.125"
        self._scope = define(f"{_SCALED}{given}\n{self.start}", int=_narrow(int), round=_narrow(round))

    def _has_value(self, expression: str) -> bool:
        """Whether NumPy takes it. A kernel has to compile even the branches that are never taken."""
        try:
            with warnings.catch_warnings(action="error"), np.errstate(over="ignore"):
                value = eval(expression, self._scope, dict.fromkeys(self.counters, 1))
            # Python's complex takes a float64 on its right for a float, and so keeps NumPy out of it.
            return type(value) is not complex and abs(complex(value)) < 2**62
        except (ArithmeticError, TypeError, ValueError, Warning):
            return False

    @part
    def atom(self) -> str:
        typed = ["a[0]", "b[0]", "c[0]", "a[1]", "b[1]", "h", f"np.{self.choose.among(_DTYPES)}(3)"]
        python = ["n", "x", "len(a)", "b.shape[0]", "pair[0]", "pair[1]", "eps", *self.counters]
        return self.choose.among([*typed, *typed, *python, *(f"({self.choose.among(_LITERALS)})" for _ in range(4))])

    @part
    def expression(self, depth: int) -> str:
        if depth == 0:
            return self.atom()
        first = self.expression(depth - 1)
        return whole if self._has_value(whole := self._around(first, depth)) else first

    def _around(self, first: str, depth: int) -> str:
        form = self.choose.below(10)
        if form < 6:
            return f"({first} {self.choose.among(_BINARY)} {self.expression(self.choose.below(depth))})"
        if form < 8:
            return f"({self.choose.among(_UNARY).format(first)})"
        if form == 8:
            return f"np.{self.choose.among(_UFUNCS)}({first}, {self.atom()})"
        return self.choose.among([f"(a {self.choose.among(_BINARY)} {first})[1]", f"scaled({first})"])

    def simple(self) -> Lines:
        if self.choose.one_in(3):  # A hash, which keeps its type and wraps.
            return [f"h {self.choose.among('*^+-')}= {self.choose.among(['n', '3', '(h >> 1)', 'h', *self.counters])}"]
        return [f"record(out, {self.choose.below(_SLOTS)}, {self.expression(self.choose.below(self.size + 1) + 1)})"]

    def condition(self) -> str:
        return f"{self.atom()} {self.choose.among(['==', '!='])} {self.atom()}"

    def loop_header(self, counter: str) -> tuple[str, Lines]:
        return f"for {counter}{self.choose.among([' in range(n)', ', _ in enumerate(a)', ', in np.ndindex(2)'])}:", []

    def _values(self, dtype: str) -> str:
        numbers = [self.choose.among([3, 1, 2, 100, -7, 127, -128, 0]) for _ in range(2)]
        return f"np.array({numbers}).astype(np.{dtype}) * np.{dtype}({self.choose.among([1, 1, 113])})"


# A weak number takes the type of a float16 beside it, and so shows.
_RECORD = """def record(out, slot, value):
    probe = value + value if isinstance(value, (bool, np.bool_)) else value * np.bool_(True)
    narrowed = value * np.float16(1)
    kind = isinstance(probe, np.unsignedinteger) + 2 * isinstance(probe, np.inexact) + 4 * isinstance(probe, np.bool_)
    out[0][slot] = value
    out[1][slot] = 100 * kind + np.array((probe,)).itemsize + 1000 * narrowed.itemsize
    if isinstance(value, np.integer):
        out[2][slot] = value.astype(np.int64)
"""


def generate(choose: Choices) -> Program:
    generator = _Generator(choose)
    body = [generator.start, *(line for _ in range(3) for line in generator.block()), "record(out, -1, h)"]
    outs = ", ".join(f"np.zeros({_SLOTS + 1}, np.{dtype})" for dtype in ("complex128", "int64", "int64"))
    given = [f"({outs})", *generator.arrays, _PYTHON_ARGUMENTS]
    helpers = {"record": _RECORD, "scaled": _SCALED}
    source = kernel_source(["out", "a", "b", "c", "n", "x", "pair", "eps=0.125"], body, helpers)
    return Program(source + "\n".join(indented("def arguments():", [f"return {', '.join(given)}"])) + "\n")
