"""Random kernels of numbers and control flow, which never meet a difference that the migration guide lists.

The generator tells integers from floats, so that most programs compile. It knows nothing of widths or of promotion.
"""

from __future__ import annotations

import random
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from judges.choices import Choices, part
from judges.numba_judge import Program
from judges.samples import FLOATS, INTEGERS, edges
from judges.source import Lines, Statements, kernel_source, names_in

THREADS = 32
_RELATIONS = ["<", "==", ">=", "!=", ">", "<="]
_SMALL = "int64 int32 uint32 uint8 int8 int16 uint16".split()

# In a form, {i} is an integer, {f} a float, {x} either and {c} a condition. {s} is an integer that is not a uint64,
# which would become a float wherever it joined a signed one.
_INTEGER_FORMS = [
    *(f"({{i}} {operator} {{i}})" for operator in "+ - * & | ^ + - *".split()),
    *(f"({{i}} {operator} {{divisor}})" for operator in "// % // %".split()),
    *(f"({{i}} {operator} {{shift}})" for operator in ["<<", ">>"]),
    *(f"{function}({{i}})" for function in "- ~ - ~ + abs int cuda.popc cuda.clz cuda.brev".split()),
    *(f"np.{dtype}({{i}})" for dtype in INTEGERS),
    "np.{any_integer}({float_input})",
    "np.{any_integer}(min(max({f}, 0.0), 100.0))",
    "int(math.{rounding}(min(max({f}, -1e9), 1e9)))",
    "round(min(max({f}, -1e9), 1e9))",
    "cuda.ffs(np.{word}({i}))",
    "min({s}, {s})",
    "max({s}, {s})",
    "max({s}, {s}, {s})",
    "({s} if {c} else {s})",
    "({s} or {s})",
    "({s} and {s})",
    "cuda.selp({c}, np.int64({i}), np.int64({i}))",
    "divmod(np.{small}({i}), {signed_divisor})[{bit}]",
    "(np.int8({i}) ** ({i} & 3))",
    "(np.int16({i}) ** {power})",
    "({c} + {i})",
    "(3, -4, 50)[{i} % 3]",
    "len(range(np.int16({i}), np.int8({i}), {step}))",
    "mix({s}, {s})",
]
# A product stands inside a function, where neither compiler can fuse it with a sum.
_FLOAT_FORMS = [
    *("({f} + {x})", "({x} - {f})", "({f} - {x})", "math.copysign({f} * {x}, {sign})"),
    *("({f} / {x})", "({i} / {divisor})", "-{f}", "abs({f})", "float({x})", "np.float32({x})", "np.float64({x})"),
    *("min({f}, {x})", "max({f}, {x})", "min({x}, {f})", "max({x}, {f})", "max({f}, {f}, {x})", "min(({f}, {f}))"),
    *("({f} if {c} else {x})", "({x} if {c} else {f})", "({f} or {x})", "math.{rounding}({x})", "math.sqrt({x})"),
    *("math.fabs({x})", "math.fmod({x}, {x})", "cuda.fma({f}, {x}, {x})", "math.ldexp({f}, np.int8({i}))"),
    *("math.modf({f})[{bit}]", "math.frexp({f})[0]", "complex({f}, {x}).imag", "math.copysign({f} ** 2, {sign})"),
    *("(np.int16({i}) / 4 % {exact})", "(np.int16({i}) / 4 // {exact})", "clamp({x}, {f})"),
]
_CONDITION_FORMS = [
    *("({s} {relation} {s})", "({s} {relation} {s})", "({x} {relation} {f})", "({f} {relation} {x})"),
    *("(np.uint64({i}) {relation} np.uint32({i}))", "(t {relation} n)", "({s} < {s} <= {s})", "(not {x})", "bool({x})"),
    *("({c} and {c})", "({c} or {c})", "({c} ^ {c})", "({c} & {c})", "(~{c})", "math.isnan({x})", "math.isfinite({x})"),
    *("({s} in (0, 3, -1))", "(({s}, {f}) {relation} ({s}, {f}))"),
]
_LOOSE_FORMS = [
    *(f"math.{name}({{f}})" for name in "exp log log2 log10 log1p tanh atan erf asinh degrees".split()),
    *("math.hypot({x}, {f})", "math.pow(abs({f}), {exact})", "(abs({f}) ** np.float32({exact}))"),
    *("abs(complex({f}, {x}))", "abs(complex({f}, 1) * complex({x}, 2))"),
]
_WORDS: dict[str, Sequence[object]] = {
    "any_integer": INTEGERS,
    "bit": [0, 1],
    "exact": [2.0, 0.5, -4.0, 8],
    "float_input": ["x0", "y0"],
    "power": [2, 3, 0, 1],
    "relation": _RELATIONS,
    "rounding": ["floor", "ceil", "trunc"],
    "sign": ["np.float32(1)", "np.float32(-1)"],
    "step": [1, 2, -1, 3, -2],
    "small": _SMALL,
    "word": ["uint32", "int32", "int64", "uint64"],
}
_COLUMNS = {"first": _SMALL, "second": _SMALL, "third": ["uint32", "uint64", "uint8", "uint16"], "narrow": INTEGERS}
_COLUMNS |= {"fourth": FLOATS, "fifth": FLOATS}
_INPUTS = {"a": "first", "b": "second", "u": "third", "x": "fourth", "y": "fifth", "x0": "fourth", "y0": "fifth"}
_HELPERS = {
    "mix": "def mix(p, q):\n    if p > q:\n        return p - q\n    return np.int8(q)\n",
    "clamp": "def clamp(p, q, low=0):\n    return low if p < low else q if p > q else p\n",
}


def _assigned_in(lines: Lines) -> set[str]:
    targets = (line.partition("=")[0] for line in lines if ":" not in line)
    return {name for target in targets for name in re.findall(r"\b[abuxy]\b", target)}


class _Generator(Statements):
    def __getitem__(self, hole: str) -> str:
        """Fills a hole of a form."""
        if hole in _WORDS:
            return str(self.choose.among(_WORDS[hole]))
        kinds = {"i": self.integer, "s": self.joinable, "f": self.real, "x": self.number, "c": self.condition}
        return str((kinds.get(hole) or getattr(self, hole))())

    def __init__(self, choose: Choices) -> None:
        super().__init__(choose)
        self._nesting = 0

    def _expression(self, leaves: Sequence[str], forms: Sequence[str]) -> str:
        if self._nesting > min(self.size, 2) or self.choose.below(6) <= self._nesting * 3:
            return self.choose.among(leaves)
        self._nesting += 1
        text = self.choose.among(forms).format_map(self)
        self._nesting -= 1
        return text

    @part
    def integer(self) -> str:
        constants = ["1", "(-1)", "7", "255", "(-300)", "0x9E3779B9", "np.uint8(200)", "np.int32(-5)"]
        return self._expression(["a", "b", "u"] * 4 + ["t", "n", *self.counters * 3, *constants], _INTEGER_FORMS)

    @part
    def joinable(self) -> str:
        if not self.choose.one_in(2):
            return self.choose.among(["a", "b", "t", "n", "0", "100", *self.counters])
        return f"np.{self.choose.among(_SMALL)}({self.integer()})"

    @part
    def divisor(self) -> str:
        return self.choose.among(["3", "8", "(-3)", "1000", "np.uint8(7)", "(n + 1)", "({i} & 126 | 1)"]).format_map(
            self
        )

    @part
    def signed_divisor(self) -> str:
        return self.choose.among(["3", "(-8)", "(np.int16({i}) & -4 | 2)"]).format_map(self)

    @part
    def shift(self) -> str:
        return self.choose.among(["1", "5", "31", "33", "({i} & 63)", "np.uint8({i} & 15)"]).format_map(self)

    @part
    def real(self) -> str:
        return self._expression(["x", "y"] * 4 + ["0.5", "(-2.25)", "0.1", "np.float32(1.1)"], _FLOAT_FORMS)

    @part
    def number(self) -> str:
        return self.integer() if self.choose.one_in(2) else self.real()

    @part
    def condition(self) -> str:
        return self._expression(["(t & 1 == 0)", "(a < b)", "(x < y)", "(t < n)"], _CONDITION_FORMS)

    def loop_header(self, counter: str) -> tuple[str, Lines]:
        bound = "(np.int8({i}) & 7)"
        ranges = ["3", "n", bound, f"{bound}, n", f"np.uint8({bound})", "t, n, 3", "n, -2, -1", f"n, {bound}, {{step}}"]
        sources = [*(f"range({each})" for each in ranges), "(2, -7, 40)", "(np.int64({i}), np.int64({i}))"]
        source = self.choose.among(sources).format_map(self)
        if self.choose.one_in(6):
            return f"for {counter}, item in enumerate({source}):", ["b = np.int32(b + item)"]
        return f"for {counter} in {source}:", []

    def way_out(self) -> str:
        return "return"

    def simple(self) -> Lines:
        forms = ["a = {s}", "b = {s}", "u = np.uint64({i})", "x = {f}", "y = {f}", "a, b = b, {s}", "x, y = y, {f}"]
        forms += ["a = np.int64({i})", "u ^= np.uint32({i})", "x += {x}", "y -= {x}", "b += np.int16({i})"]
        forms += ["narrow[t] = {i}", "narrow[t] += {i}", "narrow[t] = {float_input}", "single[t] = {x}"]
        return [self.choose.among(forms).format_map(self)]

    def body(self) -> Lines:
        """`u` may be a uint64, so it joins only other unsigned integers."""
        lines = self.block()
        results = sorted(_assigned_in(lines)) or [self.number()]
        for row, value in enumerate(results):
            lines.append(f"{'whole' if value in 'abu' else 'real'}[t{f' + {THREADS * row}' * bool(row)}] = {value}")
        if self.choose.one_in(12):
            lines.append(f"loose[t] = {self.choose.among(_LOOSE_FORMS).format_map(self)}")
        return lines


def _column(dtype: str, seed: int) -> Any:
    return np.array(random.Random(seed).choices(edges(dtype), k=THREADS), dtype)


def generate(choose: Choices) -> Program:
    arguments = {name: _column(choose.among(dtypes), choose.below(1000)) for name, dtypes in _COLUMNS.items()}
    arguments["n"] = np.dtype(choose.among(_SMALL)).type(choose.below(9))
    arguments |= {"whole": np.zeros(5 * THREADS, np.int64), "real": np.zeros(5 * THREADS)}
    arguments |= {"single": np.zeros(THREADS, np.float32), "loose": np.zeros(THREADS)}
    body = _Generator(choose).body()
    # Where a loop makes an unsigned variable signed, Numba-CUDA takes what is computed from it to be a float.
    if names_in(body) & {"for", "while"}:
        for name in {"first", "second"} & {_INPUTS[each] for each in _assigned_in(body)}:
            arguments[name] = arguments[name].view(arguments[name].dtype.name.removeprefix("u"))
    inputs = [f"{name} = {array}[t]" for name, array in _INPUTS.items() if name in names_in(body)]
    lines = ["t = cuda.grid(1)" if choose.one_in(4) else "t = cuda.threadIdx.x", *inputs, *body]
    used = {name: value for name, value in arguments.items() if name in names_in(lines)}
    return Program(kernel_source(used, lines, _HELPERS), used, THREADS, loose=("loose",))
