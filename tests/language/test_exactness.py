"""Results that Python and NumPy give exactly, or nearly so."""

import math

import numpy as np
import pytest
from cupola import cuda


def powers_of_two(dtype):
    limits = np.finfo(dtype)
    return range(limits.minexp - limits.nmant, limits.maxexp)


def exact(numbers, dtype):
    return [each for each in numbers if abs(each[0]) ** abs(each[1]) < 2 ** np.finfo(dtype).nmant]


CASES = {
    "log2": (lambda x, _: math.log2(x), lambda t: [(2.0**k, 0) for k in powers_of_two(t)]),
    "np.log2": (lambda x, _: np.log2(x), lambda t: [(2.0**k, 0) for k in range(64)]),
    "log10": (lambda x, _: math.log10(x), lambda t: [(float(f"1e{k}"), 0) for k in range(-37, 39)]),
    "log": (lambda x, b: math.log(x, b), lambda t: [(2.0**k, 2) for k in range(24)]),
    "hypot": (math.hypot, lambda t: [(m * m - n * n, 2 * m * n) for m in range(40) for n in range(m)]),
    "abs": (lambda x, y: abs(complex(x, y)), lambda t: [(m * m - 1, 2 * m) for m in range(99)]),
    "gamma": (lambda x, _: math.gamma(x), lambda t: [(k, 0) for k in range(1, 24)]),
    "powers": (lambda x, y: x**y, lambda t: exact([(b, k) for b in range(-12, 40) for k in range(60)], t)),
    "reciprocals": (math.pow, lambda t: exact([(b, -k) for b in (-3, 4, 5, 10) for k in range(60)], t)),
    "twos": (np.power, lambda t: [(2, k) for k in powers_of_two(t)]),
    "whole exponents": (lambda x, y: x ** int(y), lambda t: [(2, k) for k in powers_of_two(t)]),
    "roots": (math.pow, lambda t: [(b**n, p / n) for b in (1.5, *range(1, 16)) for n in (2, 4) for p in (1, 3, -1)]),
    "odd roots": (math.pow, lambda t: [(b**n, 1 / n) for b in range(20) for n in (3, 5)]),
    "constant root": (lambda x, _: x**1.5, lambda t: [(b * b, 0) for b in range(200)]),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", CASES)
def test_exact_results(name, dtype):
    function, inputs = CASES[name]
    device, rows = cuda.jit(lambda x, y: function(x, y), device=True), np.array(inputs(dtype), dtype)
    function = cuda.jit(function, device=True) if function.__name__ == "<lambda>" else function

    @cuda.jit
    def kernel(rows, out):
        if (i := cuda.grid(1)) < len(out):
            out[i] = device(rows[i, 0], rows[i, 1])

    out = np.zeros(len(rows), dtype)
    kernel.forall(len(rows))(rows, out)
    np.testing.assert_array_equal(out, np.array([CASES[name][0](*row) for row in rows.tolist()], dtype))


def test_rounding_an_integer_does_not_wrap(evaluate):
    assert evaluate(lambda x: round(x, -1), np.uint8(255)) == round(255, -1)


@pytest.mark.parametrize(("dtype", "size", "tolerance"), [(np.float16, 6000, 2e-3), (np.float32, 300_000, 3e-6)])
@pytest.mark.parametrize(
    "function",
    [
        lambda a: (a.sum(), a.mean(), np.nansum(a), np.nanmean(a), a.reshape(2, -1).sum(axis=1)[1]),
        lambda a: (np.dot(a, a), np.vdot(a, a), (a * a).sum(), np.linalg.norm(a), (a.reshape(1, -1) @ a)[0]),
        lambda a: (a.var(), a.std()),
    ],
)
def test_long_sums_do_not_stall(evaluate, function, dtype, size, tolerance):
    a = np.resize(np.array([0.1, 1.1], dtype), size)
    ours = evaluate(function, a)
    np.testing.assert_allclose(ours, function(a.astype(np.float64)), rtol=tolerance)
    assert {type(each) for each in ours} == {dtype}


def test_a_float16_product_does_not_overflow_on_the_way(evaluate):
    a = np.array([300, 300, 0.001], np.float16)
    assert evaluate(lambda a: a.prod(), a) == a.prod()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_next_float16(tabulate):
    values = np.array([0, 1, -1, 6e-8, -2.5, 65504, np.inf, np.nan], np.float16)
    ours, x, toward = tabulate(lambda x, toward: np.nextafter(x, toward), values, values)
    np.testing.assert_array_equal(ours, np.nextafter(x, toward))


@pytest.mark.parametrize(
    ("ufunc", "first", "second"),
    [(np.left_shift, bool, bool), (np.power, bool, bool), (np.hypot, np.int8, np.uint16), (np.fmax, np.int32, "f4")],
)
def test_a_ufunc_works_in_the_type_that_numpy_chooses(ufunc, first, second):
    def work(a, b, out):
        out[0], out[1] = ufunc(a, b)[0], ufunc(a, b).itemsize

    a, b, ours, theirs = np.zeros(1, first), np.ones(1, second), np.zeros(2), np.zeros(2)
    a[0] = ufunc is not np.hypot
    work(a, b, theirs)
    cuda.jit(work)[1, 1](a, b, ours)
    assert ours.tolist() == theirs.tolist()
