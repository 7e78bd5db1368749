"""Random integer programs, shaped to tempt the range analysis and the unroller, against Python's own arithmetic.

GENERATED_SEEDS=first:last runs other programs than the first twelve.
"""

import ast
import os
import random

import numpy as np
import pytest
from cupola import cuda

CONSTANTS = [0, 1, 1, 2, 3, 4, 7, 16, -1, -2, -5, 255, 1000, 2**16, 2**30, 2**31 - 1, -(2**31), 2**32 - 1, 2**40]
THREADS = 6
TABLES = {"STEPS": (1, -1, 0, 2), "BYTES": np.uint8([3, 200, 0, 127]), "WIDE": np.int64([-(2**31), 5, 2**31, 1])}


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.counters = []
        lines = ["t = cuda.grid(1)", "x, y, z = t, n, i64(a[t])", *self.block(2), *self.block(2)]
        self.source = "\n    ".join(
            ["def kernel(a, b, n, m, out):", *lines, "out[t, 0], out[t, 1], out[t, 2] = x, y, z"]
        )

    def atom(self):
        names = ["x", "y", "z", "t", "n", "m", "a.size", "b.shape[1]", *self.counters * 3]
        return self.random.choice(names) if self.random.random() < 0.7 else f"i64({self.random.choice(CONSTANTS)})"

    def index(self, extent, depth):
        value = self.value(depth)
        forms = [f"{value} % {extent}", f"{value} % {extent} - {extent}", f"min(max({value}, -2), {extent} - 2) + 1"]
        return self.random.choice(forms)

    def value(self, depth):
        if depth == 0:
            return self.atom()
        first, second = self.value(depth - 1), self.value(self.random.randrange(depth))
        forms = [f"({first} {operator} {second})" for operator in ("+", "+", "-", "*", "//", "%", "&", "^", "|")]
        forms += [f"({first} {shift} {self.random.choice([1, 5, 31, 33])})" for shift in ("<<", ">>")]
        forms += [f"min({first}, {second})", f"max({first}, {second})", f"abs({first})"]
        forms += [f"({first} if {self.condition()} else {second})", f"i64(a[{self.index('a.size', depth - 1)}])"]
        forms += [f"i64({self.random.choice(list(TABLES))}[{second} % 4])", f"({first} << (n & 7))"]
        forms += [f"(({self.atom()} * {self.atom()} + {first}) {operator} {second})" for operator in ("//", "%")]
        forms += [f"i64(b[{self.index('len(b)', 0)}, {self.index('b.shape[1]', depth - 1)}])"]
        return self.random.choice(forms)

    def condition(self):
        def comparison():
            return f"{self.atom()} {self.random.choice(['<', '<=', '>', '>=', '==', '!='])} {self.atom()}"

        forms = [comparison(), f"{comparison()} and {comparison()}", f"{comparison()} or not {comparison()}"]
        return self.random.choice([*forms, f"0 <= {self.atom()} < {self.atom()}"])

    def loop(self, depth):
        counter, start = f"i{len(self.counters)}", self.value(1)
        head, read = self.random.choice(
            [
                (f"range(t, a.size, {self.random.choice(['1', '7', 'cuda.gridsize(1)', 'n % 9 + 1'])})", "a[{}]"),
                (f"range({self.random.choice(['-1', 't - 3', '0'])}, b.shape[1])", "b[t, {}]"),
                ("range(b.shape[1] - 1, 0, -1)", "b[t + 1, {} - 1]"),
                ("range(t - 2, t + 1)", "a[{0}] if {0} % 2 else a[t - {0}]"),
                ("range(-(n % 4), n % 4 + 1)", "a[t + {0}] if t >= n % 4 - 1 else a[a.size - 4 - {0}]"),
                ("range(t + 1, b.shape[1])", "len(a[{0} - 2 : {0} + t]) + i64(a[{0} - t - 2])"),
                (f"range({start} >> 2, ({start} >> 2) + {self.atom()} % 23, 2)", "{}"),
            ][depth < 2 :]
        )
        self.counters.append(counter)
        body = [f"{self.random.choice('xyz')} += i64({read.format(counter)})", *self.block(depth - 1)]
        self.counters.pop()
        return [f"for {counter} in {head}:", *(f"    {line}" for line in body)]

    def chase(self, depth):
        """A `while` loop whose test loads what its body loads next, with a counter that nothing bounds."""
        counter, variable = f"c{depth}", self.random.choice("xyz")
        item = f"i64(a[{variable} % a.size])"
        body = [f"{variable} = {item}", f"{counter} -= {self.random.choice([1, 2])}", *self.block(depth - 1)]
        test = f"while {item} % 4 != 0 and {counter} * {counter} < 30:"
        return [f"{counter} = 3", test, *(f"    {line}" for line in body), f"z += {counter} // 2"]

    def block(self, depth):
        lines = []
        for _ in range(self.random.randint(1, 2)):
            kind = self.random.random() if depth else 1
            if kind < 0.1:
                lines += self.chase(depth)
            elif kind < 0.4:
                lines += self.loop(depth)
            elif kind < 0.6:
                leave = ["break"] if self.counters and self.random.random() < 0.3 else []
                lines += [f"if {self.condition()}:", *(f"    {line}" for line in self.block(depth - 1) + leave)]
            else:
                target = self.random.choice(["x", "y", "z", "x", f"out[t, 3 + {self.atom()} % 2]"])
                lines.append(f"{target} = {self.value(self.random.randint(1, 2))}")
        return lines


def wrap(compute):
    try:
        return (compute() + 2**63) % 2**64 - 2**63
    except ZeroDivisionError:
        return 0


class Wrapping(ast.NodeTransformer):
    """Gives Python's arithmetic the overflow of int64, and a quotient of 0 for a divisor of 0."""

    def wrapped(self, node):
        return ast.parse(f"wrap(lambda: {ast.unparse(self.generic_visit(node))})", mode="eval").body

    visit_BinOp = wrapped

    def visit_Call(self, node):
        return self.wrapped(node) if ast.unparse(node.func) == "abs" else self.generic_visit(node)

    def visit_AugAssign(self, node):
        return self.visit(
            ast.parse(f"{node.target.id} = {ast.unparse(ast.BinOp(node.target, node.op, node.value))}").body[0]
        )


class Thread:
    def __init__(self, index):
        self.grid, self.gridsize = lambda _: index, lambda _: THREADS


@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("GENERATED_SEEDS", "0:12").split(":"))))
def test_generated_program(seed, version, launch):
    source = Program(seed).source
    compiled, reference = {"cuda": cuda, "i64": np.int64, **TABLES}, {"wrap": wrap, "i64": int, **TABLES}
    exec(source, compiled)
    exec(ast.unparse(Wrapping().visit(ast.parse(source))), reference)
    kernel = cuda.jit(compiled["kernel"], cache=False)

    rng = np.random.default_rng(seed)
    dtype = rng.choice([np.int8, np.uint8, np.int32, np.uint32, np.int64])
    for size, width, n, m in (256, 4, 12, 1000), (256, 4, 12, 2**30 - 4), (301, 37, 5, 0), (9, 5, -3, 2**33):
        a = rng.integers(-(2**63), 2**63, size).astype(dtype) >> rng.integers(0, 7, size).astype(dtype)
        b = rng.integers(-100, 100, (THREADS + 1, width), np.int32)
        expected = np.zeros((THREADS, 5), np.int64)
        for index in range(THREADS):
            reference["cuda"] = Thread(index)
            reference["kernel"](a, b, n, m, expected)
        assert launch(kernel, 2, THREADS // 2, a, b, n, m, np.zeros_like(expected)).tolist() == expected.tolist(), (
            source
        )
