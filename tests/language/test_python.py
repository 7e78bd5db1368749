"""Iterators, constants and strings behave as in Python."""

import enum
import math
import sys

import numpy as np
import pytest
from cupola import cuda, types
from cupola.cuda.experimental import consteval, current_target_options
from cupola.extending import register_jitable

VALUES = np.array([3.0, -1.5, 2.0, 7.25, 0.5])
WEIGHTS, CORNERS, PRIMES, BITS = [0.5, 2.0, 4.0], [[1, 2], [3, 4]], {2, 3, 5}, 64


class Mode(enum.StrEnum):
    near = "near"
    far = "far"


class Single:
    dtype = np.dtype(np.float32)


def resumed(a):
    items, first, rest = enumerate(a), 0, 0
    for first, item in items:  # noqa: B007
        if item < 0:
            break
    for position, item in items:
        rest += position * item
    return first, rest


def in_pairs(a):
    items, total = iter(a), 0
    for x, y in zip(items, items):  # noqa: B905
        total = 10 * total + x - y
    items = iter(a)
    for position, item in enumerate(items):
        total += position * item - next(items, 0.25)
    return total, next(iter(a[:0]), 9), next(iter(range(2, 5)))


def side_by_side(a):
    total = 0
    for position, (weight, item, count) in enumerate(zip((1, 2.5, 3), reversed(a), range(9, 0, -4)), 2):  # noqa: B905
        total += position * weight * item + count
    last, first = reversed(a[:2])
    for count in range(20)[3:-2:5]:
        total = 2 * total + count
    return total, last, first


@pytest.mark.parametrize("function", [resumed, in_pairs, side_by_side])
def test_iterators(agrees, function):
    agrees(function, VALUES)


def test_a_nested_function_assigns_nonlocal_variables(agrees):
    def function(a):
        total, calls = 0, 0

        def add(x):
            nonlocal total

            def count():
                nonlocal calls
                calls += 1

            count()
            if x < 0:
                return -1
            total += x
            return total

        for item in a:
            add(add(item) if item > 1 else item)
        return total, add(*(1,)), total, calls

    agrees(function, VALUES)


def test_a_rounded_float_is_an_index(agrees):
    pick = register_jitable(lambda a, i: a[i])

    def function(a, x):
        low = math.floor(x)
        if low < -2:
            low = -2
        return a[low], a[min(math.ceil(-x) + 1, len(a) - 1) :], a.reshape(1, -1)[0, low], pick(a, math.trunc(x))

    agrees(function, VALUES, -2.5)


def test_an_array_of_one_item_has_a_truth(agrees):
    agrees(lambda a: (bool(a[:1]), not a[0:1] - 3), VALUES)
    with pytest.raises(ValueError, match="ambiguous"):
        cuda.jit(lambda a: a.fill(not a))[1, 1](VALUES.copy())


def test_an_exhausted_iterator_raises():
    with pytest.raises(StopIteration):
        cuda.jit(lambda a: a.fill(next(iter(a[5:]))))[1, 1](VALUES.copy())


def test_lists_as_arguments_and_constants(agrees):
    def function(a, i):
        a[:2] = [WEIGHTS[i], CORNERS[i][0]]
        a[2:] = range(3)
        return max([a[0], i]), np.array([[1, i], [2, 3]]), sum(WEIGHTS), i + 1 in PRIMES, b"xyz"[i], 2 * (i,)

    agrees(function, VALUES, 1)


def test_integers_beyond_64_bits(agrees):
    agrees(lambda x, n: (x * 2**70, x / 2**BITS, n % 2**BITS, n < 10**30, -n & (2**BITS - 1), x > -(10**40)), 2.5, -3)


def test_functions_of_integers(agrees):
    def function(n, k):
        counts = math.comb(n, k) % 1000, math.comb(k, n), math.perm(k, 3), math.factorial(k - 20), math.isqrt(n**10 - 1)
        return counts, math.gcd(n, -k, 93), math.lcm(n, -4), pow(-n, 10**9, 2**61 - 1) % 1000, pow(n, k, 1000)

    agrees(function, 62, 31)


def test_questions_about_types(agrees):
    def function(a, x):
        kinds = type(x) is float, isinstance(x, int | float), np.issubdtype(a.dtype, np.integer), np.finfo(a.dtype).eps
        return kinds, hasattr(a, "flat"), hasattr(x, "flat"), getattr(x, "flat", 4), sys.float_info.epsilon

    agrees(function, VALUES, 2.0)


def test_shapes_from_arithmetic_on_constants(evaluate):
    def function():
        shape = sum((1, 2)), math.prod((2, 2)), round(1.6), BITS.bit_length(), int(math.log(10))
        items = cuda.local.array(shape, Single)
        return (*items.shape, items.itemsize)

    assert evaluate(function) == (3, 4, 2, 7, 2, 4)


def test_strings_dates_and_records(agrees):
    def function(names, dates, records):
        x, n = records[0]
        texts = names[0] < names[1], names[0][1] == "b", ord(names[1][0]), (Mode.far if n else Mode.near) == "far"
        months = dates[0].astype("M8[M]").astype(np.int64), np.datetime64(dates[1], "Y").view(np.int64)
        return texts, months, x, records[0] == records[1]

    dates = np.array(["2000-02-29", "1969-12-31"], "M8[D]")
    agrees(function, np.array(["ab", "c"]), dates, np.array([(1.5, 2), (1.5, 3)], "f4, i8"))


def test_arithmetic_on_vectors(evaluate):
    def function(x):
        v = abs(-(cuda.float32x2(x, 2) + cuda.float32x2(1)) * np.float32(2))
        z = np.complex64(v)
        return v.x, v.y, z.imag, cuda.float64x2(z).x, (cuda.int32x2(7, -7) // 2).y

    assert evaluate(function, 0.5) == (3, 6, 6, 3, -4)


def test_print_formats_as_python_does(run_python):
    script = """
        import numpy as np
        from cupola import cuda

        def show(n, x, items):
            print(f"{n!r} {x:8.2f}|{n:<4d}|{-n:#x} {x:+.1e} 100% {7:03d}", "n=" + str(n), items)

        cuda.jit(show)[1, 1](-12, 2.5, np.arange(3))
        cuda.synchronize()
        show(-12, 2.5, np.arange(3))
    """
    ours, theirs = run_python(script=script).stdout.splitlines()
    assert ours == theirs


def test_consteval_sees_the_types_of_parameters():
    def width(of):
        return of.dtype.bitwidth

    @cuda.jit(fastmath=True)
    def kernel(out, n):
        kind = consteval(n)
        out[0] = consteval(kind == types.int32) + 2 * consteval(n in (types.int32, types.int64))
        out[1] = consteval(width(out) + out.ndim + out.dtype.bitwidth)
        out[2] = consteval(isinstance(n, types.Integer) and out.layout == "C" and out.dtype == types.int16)
        out[3] = consteval(current_target_options()["fastmath"])

    for n, first, third in ((np.int32(0), 3, 1), (0, 2, 1), (0.0, 0, 0)):
        out = np.zeros(4, np.int16)
        kernel[1, 1](out, n)
        assert out.tolist() == [first, 33, third, 1]


def test_consteval_runs_lambdas_generators_and_loops(evaluate):
    def function():
        with consteval():
            total = 0
            for weight in WEIGHTS:
                total += weight
        twice = consteval(sum(total * weight for weight in WEIGHTS))
        return consteval(total), twice, consteval(min(WEIGHTS, key=lambda weight: -weight)), consteval(len(f"{BITS}"))

    assert evaluate(function) == (6.5, 6.5**2, 4, 2)


def test_the_methods_of_a_constant_string_are_pythons(agrees, refusal):
    def function(n):
        words = " Mode: fast,exact ".strip().lower().removeprefix("mode: ").split(",")
        found = [len(word) + n for word in words if word.upper().startswith(("F", "X"))]
        return found, words[1].title() == "Exact", words[1].find("a"), "12".isdigit()

    agrees(function, 3)
    assert "must be known at compile time" in refusal(lambda n: "abc".find("b", n), types.int64)
    assert "substring not found" in refusal(lambda: "abc".index("d"))
    assert "Unknown attribute 'center'" in refusal(lambda: "abc".center(10**12))
