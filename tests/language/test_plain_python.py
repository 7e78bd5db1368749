"""Undecorated functions, functions as arguments, lists, comprehensions and generator expressions."""

import functools
import math
import operator

import numpy as np
import pytest
from cupola import cuda

EXPRESSIONS = [
    "[a[i] * 2 for i in range(3)]",
    "[x * y for x in (1, 2.5) for y in (a[0], n)]",
    "[[a[i] - a[j] for j in range(i)] for i in range(1, 4)]",
    "[i for i in range(7) if i % 2]",
    "([n for n in range(2)], n)",
    "[k + x for k, x in enumerate((a[1], a[2]))][n - 2]",
    "[x if x > 0 else -x for x in (a[0], a[1])] + [n] * 2",
    "[(lambda: a[i])() for i in range(2)]",
    "tuple(t[i] for i in range(2) for t in ((1, 2.5), (a[0], 4)))",
    "sum(x * x for x in a)",
    "sum((x for x in a if x > 0), 100)",
    "sum(a[i] * a[j] for i in range(n) for j in range(i))",
    "sum(sum(x * y for y in a) for x in a)",
    "math.prod(x + 1 for x in a[:n])",
    "(min(abs(x) for x in a), max(x for x in a if x < 0), max(i * i for i in range(-3, 2)))",
    "(any(a[i] > 2 for i in range(1000)), all(a[i] > 0 for i in range(1000)), any(x > 9 for x in a))",
    "list(zip((x + 1 for x in (1, 2)), map(abs, (a[0], a[1]))))",
    "sum(map(lambda x: x * n, a))",
    "np.array([a[i] for i in range(3)]).sum()",
    "a[[2, 0]]",
    "(np.dot([1, n], a[:2]), min(a, key=abs), max(n, a[1], key=lambda x: -x), min((x + 1 for x in a), key=abs))",
    "a[[3, 0, 1][1:]]",
    "([1, n] == (1, n), [1, n] == [1, 3], isinstance([n], list), isinstance([n], tuple), n in [1, n])",
    "max(*[a[i] for i in range(3)])",
    "(fibonacci(n + 4), functools_partial(n), twice(abs, a[1]))",
]


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def twice(f, x):
    return f(f(x) - 5)


functools_partial = functools.partial(twice, operator.neg)
SAMPLE = np.array([1.5, -2.0, 3.0, -0.5])


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_an_expression_gives_what_python_gives(agrees, expression):
    agrees(eval(f"lambda a, n: {expression}", globals() | {"math": math}), SAMPLE, 3)


def test_a_loop_takes_each_item_of_a_generator_when_it_gets_there(agrees):
    def function(a):
        for k, x in enumerate(a[i] * 2 for i in range(3)):
            a[k + 1] += x
        pending = (x + 1 for x in a)
        p, q = (a[i] for i in range(2))
        return sum(pending), p, q

    agrees(function, SAMPLE)


def test_the_least_of_nothing_raises(evaluate):
    with pytest.raises(ValueError, match="empty sequence"):
        evaluate(lambda a: min(x for x in a if x > 9), SAMPLE)


def apply(out, f):
    out[0] = f(2.0)


def test_a_lambda_is_compiled_once_and_sees_each_launchs_values():
    kernel, out, scope = cuda.jit(apply), np.zeros(1), {"math": math}
    make = eval("lambda k, table: lambda x, d=k: math.sqrt(x) * k + table[0] + d + offset", scope)
    for k in range(4):
        scope["offset"], table = 10.0 * k, np.full(1, k / 8)
        kernel[1, 1](out, make(k, cuda.to_device(table) if k % 2 else table))
        assert out[0] == pytest.approx(make(k, table)(2.0))
    assert len(kernel.signatures) == 1


def test_a_new_function_sees_what_cannot_be_passed_as_it_is_then():
    kernel, out, scope = cuda.jit(apply), np.zeros(1), {"settings": {}}
    for k in range(3):
        scope["settings"]["k"], scope["n"] = k, k + 1
        for text in "lambda x: x * settings['k']", "lambda x: sum(x * n for _ in range(2))":
            kernel[1, 1](out, function := eval(text, scope))
            assert out[0] == function(2.0)


def test_a_captured_number_is_a_constant_where_it_has_to_be():
    def make(size, scale):
        return lambda x: cuda.local.array(size, np.int8).size * scale

    kernel, out = cuda.jit(apply), np.zeros(1)
    for size, scale in (2, 1.0), (2, 3.0), (5, 3.0):
        kernel[1, 1](out, make(size, scale))
        assert out[0] == size * scale
    assert len(kernel.signatures) == 2


def test_functions_that_hold_functions_or_themselves():
    def compose(f, g):
        return lambda x: f(g(x))

    def down(x):
        return 0.0 if x <= 0 else 1 + down(x - 1)

    big, table = 2**70, tuple(range(100))
    kernel, out = cuda.jit(apply), np.zeros(1)
    for function in (
        compose(math.exp, lambda x: -x),
        down,
        np.sqrt,
        lambda x: x / big + table[int(x)],
        functools_partial,
    ):
        kernel[1, 1](out, function)
        assert out[0] == pytest.approx(function(2.0))


@pytest.mark.parametrize(
    "body",
    [
        "return [lambda: i for i in range(3)][0]()",
        "x = 0; both = (lambda: x, lambda: -x); x = 2; return both[0]()",
        "x = 0; f = lambda: x; g = f; x = 2; return g()",
    ],
)
def test_a_kept_function_never_sees_an_old_value(body, refusal):
    exec(f"def function(): {body}", names := {})
    assert names["function"]() == 2
    assert "which is assigned again later" in refusal(names["function"])


def test_functions_that_are_kept_with_their_values(agrees):
    def function(x):
        x = x * 2
        scaled = [lambda i=i: i * x for i in range(3)]
        return scaled[0](), scaled[2]()

    agrees(function, 1.5)
