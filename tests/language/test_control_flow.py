"""Statements and calls, each against the same function run by Python."""

import collections
import enum
import pickle

import numpy as np
import pytest
from cupola import cuda, types
from cupola.cuda.experimental import consteval, local_array_from
from cupola.extending import register_jitable

Point = collections.namedtuple("Point", "x y", defaults=[2.5])
SETTINGS = {"sizes": [3, 5], "scale": 4}


class Colour(enum.Enum):
    red = 1
    green = 2


class Side(enum.Enum):
    left = "l"
    right = "r"


class Level(enum.IntEnum):
    low = -3
    high = 40


@register_jitable
def weighted(a, b=10, *rest, scale=2):
    return (a + b + len(rest)) * scale


@register_jitable
def positive(x):
    if x > 0:
        return x
    return None


@register_jitable
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


@register_jitable
def is_even(n):
    return True if n == 0 else is_odd(n - 1)


@register_jitable
def is_odd(n):
    return False if n == 0 else is_even(n - 1)


@register_jitable
def twice(function, x):
    return function(function(x))


def loops_with_else(n):
    total = 0
    for i in range(n):
        if i == 3:
            continue
        if i > 5:
            break
        total += i
    else:
        total -= 100
    while n > 0:
        n -= 2
        if n == 4:
            break
        if n == 1:
            continue
        total += 1
    else:
        total *= 2
    return total


def ranges(n):
    total = 0
    for step in (n + 1, -n - 1):
        for i in range(-7, 9 * step, step):
            total = total * 3 + i
    for i in reversed(range(1, 20, n + 1)):
        total += i * total % 7
    return total + len(range(n, 20, 3)) + (n in range(0, 9, 3)) + range(5, 50, 4)[n]


def range_to_the_end_of_int64(n):
    count = 0
    for _ in range(2**63 - 20, 2**63 - 1, n + 7):
        count += 1
    return count


def short_circuits(n):
    return (n and 5) + (n or 7) + (not n) + (0 < n < 5) + (n > 1 and n < 3 or n == 7) + (10 if n % 2 else 20)


def unpacking(n):
    a, (b, c), *rest, d = n, (n + 1, 2.5), 3, 4, 5
    [a, b] = b, a
    return a, b, c, d, len(rest), rest[1]


def calls(n):
    extra = (1, 2)
    return weighted(n), weighted(n, scale=3), weighted(b=1, a=n), weighted(n, 2, 3, 4), weighted(n, *extra)


def optionals(n):
    found = positive(n - 2)
    last = None
    for i in range(n):
        last = i
    return (-1 if found is None else found + 1), (last == 1) + 2 * (last is not None), found or 9


def closures(n):
    def add(x, by=n):
        return x + by + offset

    offset = 1
    first = add(1)
    offset = 100
    return first, add(1), twice(add, 0), twice(lambda x: x * n, 3)


def recursion(n):
    return fibonacci(n), is_even(n)


def variable_changes_type(n):
    value = n
    total = value + 1
    value = (n, 0.5)
    for item in range(n):
        value = item * 0.5
        total += value
    return total


def mixed_tuple_loop(n):
    total = 0.0
    for position, item in enumerate((n, 2.5, True, (n, n)[1])):
        if position == n:
            continue
        if item == 7:
            break
        total += item * position
    for a, b in zip((1, 2.0), range(n, 100), strict=False):
        total += a * b
    return total


def tuples(n):
    t = (4, 5, 6, n)
    joined = t[1:] + t[::-2] + (1,) * 2
    return t[n % 4], t[-1 - n % 4], len(joined), sum(joined), max(t), t < (4, 5, 6, 3), n in t[:3], t.index(n)


def named_tuples(n):
    p = Point(n)
    q = Point(y=p.x, x=p.y)
    return q.x, q[1], len(p), p == (n, 2.5)


def enums(n):
    colour = Colour.red if n % 2 else Colour["green"]
    return colour is Colour.red, colour != Colour.green, colour.value, Level.high + n, n > Level.low


def strings(n):
    word = "odd" if n % 2 else "even"
    side = Side.left if n > 2 else Side.right
    return (
        side is Side.left,
        side == Side.right,
        side.value == "l",
        word == "odd",
        word != "none",
        len("héllo"),
        "a" + "b" == "ab",
    )


def constant_patterns(n):
    match n:
        case 0 | 1:
            return 10
        case 7:
            return 20
        case _:
            return (m := n * 2) + m


def type_tests(n):
    return isinstance(n, int), isinstance(n * 1.0, (int, complex)), isinstance((n,), tuple), type(n * 1.0)(3)


@pytest.mark.parametrize(
    "function",
    [
        *(loops_with_else, ranges, range_to_the_end_of_int64, short_circuits, unpacking, calls, optionals, closures),
        *(recursion, variable_changes_type, mixed_tuple_loop, tuples, named_tuples, enums, strings),
        *(constant_patterns, type_tests),
    ],
)
def test_agrees_with_python(function):
    device = cuda.jit(function, device=True)
    inputs = [0, 1, 2, 3, 7, 10]
    expected = np.array([function(n) for n in inputs], np.float64).reshape(len(inputs), -1)
    out = np.zeros_like(expected)

    @cuda.jit
    def kernel(inputs, out):
        i = cuda.grid(1)
        out[i, :] = device(inputs[i])

    kernel[1, len(inputs)](np.array(inputs), out)
    np.testing.assert_array_equal(out, expected)


def test_a_dead_branch_is_not_typed(evaluate):
    def scaled(x, by=None, flag=False):
        if flag:
            return x.no_such_attribute
        return x if by is None else x * by[0]

    helper = register_jitable(scaled)
    assert evaluate(lambda x: (helper(x), helper(x, (3,)), helper(x, flag=False)), 2) == (2, 6, 2)


def test_a_constant_argument_can_be_a_shape(evaluate):
    @register_jitable
    def count(n):
        return cuda.local.array((n, n + 1), np.int8).size

    assert evaluate(lambda: count(3) + count(4)) == 3 * 4 + 4 * 5


def test_consteval_runs_python_at_compile_time(evaluate):
    def squares_of(sizes):
        return [size * size for size in sizes]

    def function(x):
        with consteval():
            scale = SETTINGS.get("scale") ** 2
        total = 0
        for size in consteval(squares_of(SETTINGS["sizes"])):
            total += cuda.local.array(size, np.int8).size * x
        for i in consteval(range(2)):
            total += (1, 2.5)[i]
        return total * scale

    assert evaluate(function, 2) == ((9 + 25) * 2 + 3.5) * 16


def test_local_array_from_a_generator_expression(evaluate):
    def function(x):
        values = local_array_from((i * x for i in range(1, 5)), dtype=np.float32)
        return values.size, values[x]

    assert evaluate(function, 3) == (4, 12)


def test_a_declared_signature_converts_arguments_and_result(evaluate):
    half = cuda.jit(["int32(int32)", "float32(float32)"], device=True)(lambda x: x / 2)
    assert evaluate(lambda: (half(np.int16(7)), half(np.float32(7)))) == (3, 3.5)


def test_globals_are_frozen_when_the_kernel_is_compiled():
    table = np.arange(4)

    @cuda.jit
    def kernel(out):
        out[0] = table[2]

    out = np.zeros(1)
    kernel[1, 1](out)
    table[2] = 99
    kernel[1, 1](out)
    assert out[0] == 2


def test_a_declared_device_function_keeps_the_globals_that_it_was_declared_with(evaluate):
    scope = {"cuda": cuda, "made": []}
    exec("for k in (2, 3):\n    made.append(cuda.jit('i8(i8)', device=True)(lambda x: x * k))", scope)
    double, triple = scope["made"]
    assert evaluate(lambda x: (double(x), triple(x)), 5) == (10, 15)


def test_a_long_constant_tuple_is_a_table(evaluate):
    integers, singles = tuple(range(-5, 400, 3)), tuple(np.linspace(0, 1, 20, dtype=np.float32))
    assert evaluate(lambda i: (integers[i], integers[-i], singles[i]), 7) == (integers[7], integers[-7], singles[7])


def test_a_kernel_with_further_and_keyword_only_arguments():
    @cuda.jit
    def kernel(out, *values, scale=2):
        out[:] = values
        out *= scale

    out = np.zeros(2)
    kernel[1, 1](out, 1.0, 2.0, scale=3)
    assert out.tolist() == [3, 6]


def test_a_kernel_that_names_intrinsics_can_be_pickled():
    from cupola.cuda.fp16 import hadd
    from cupola.cuda.libdevice import sincos

    @cuda.jit
    def kernel(out):
        out[0] = hadd(1, 2) + sincos(0.0)[1]

    out = np.zeros(1)
    pickle.loads(pickle.dumps(kernel))[1, 1](out)
    assert out[0] == 4


def test_a_long_chain_of_device_functions(return_type):
    function = register_jitable(lambda x: x)
    for _ in range(1000):
        function = register_jitable((lambda inner: lambda x: inner(x) + 1)(function))
    assert return_type(function, types.int32) == types.int64
