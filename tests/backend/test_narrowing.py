"""Integers that are computed in 32 bits keep the meaning that they have in 64."""

import itertools

import numpy as np
import pytest
from cupola import cuda

pytestmark = pytest.mark.usefixtures("each_narrowing")


def wrapped(value):
    return (value + 2**63) % 2**64 - 2**63


def arithmetic(a, b):
    return (
        a // b if b else 0,
        a % b if b else 0,
        a * b,
        (a * 4 + b) // 3,
        (a - b) % 8,
        (a + b) >> 3,
        (a << 20) >> 7,
        (a * a) & 0xFFFFFFFF,
        min(a, b) - max(a, -b),
        abs(a - b) // 5,
        (a & 0xFFFFFFFF) % 1000003,
        (a + 2**31) // (b % 7 + 1),
        int(a * 3 < b * 2),
        int(float(a % 2**32)),
    )


EDGES = [0, 1, -1, 7, -7, 255, 2**30 - 1, 2**30, 2**31 - 1, -(2**31), 2**31, 2**32 - 1, 2**32, -(2**40) - 3]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.int32, np.int64])
def test_narrowed_arithmetic_has_the_results_of_int64(dtype, launch):
    function = cuda.jit(device=True)(arithmetic)

    @cuda.jit
    def kernel(values, out):
        i, j = cuda.grid(2)
        for k, result in enumerate(function(np.int64(values[i]), np.int64(values[j]))):
            out[i, j, k] = result

    limits = np.iinfo(dtype)
    values = [v for v in [*EDGES, max(limits.min, -(2**42)), min(limits.max, 2**42)] if limits.min <= v <= limits.max]
    expected = [[list(map(wrapped, arithmetic(a, b))) for b in values] for a in values]
    got = launch(kernel, (len(values),) * 2, 1, np.array(values, dtype), np.zeros(np.shape(expected), np.int64))
    assert got.tolist() == expected


def test_integer_arguments_on_either_side_of_small(launch):
    function = cuda.jit(device=True)(arithmetic)

    @cuda.jit
    def kernel(a, b, out):
        for k, result in enumerate(function(a, b)):
            out[k] = result

    for a, b in sorted(itertools.product(EDGES, EDGES), key=lambda pair: not all(0 <= v < 2**30 for v in pair)):
        expected = list(map(wrapped, arithmetic(a, b)))
        assert launch(kernel, 1, 1, a, b, np.zeros(len(expected), np.int64)).tolist() == expected


def test_floor_division_at_the_ends_of_int64(launch):
    @cuda.jit
    def kernel(values, out):
        i, j = cuda.grid(2)
        out[i, j, 0], out[i, j, 1] = values[i] // values[j], values[i] % values[j]

    values = [-(2**63), -(2**63) + 1, -3, -1, 0, 1, 2, 2**63 - 1]
    expected = [[[wrapped(a // b), a % b] if b else [0, 0] for b in values] for a in values]
    assert launch(kernel, (8, 8), 1, np.array(values), np.zeros((8, 8, 2), np.int64)).tolist() == expected


def test_loop_variables_that_outgrow_32_bits(version, launch):
    def loops(n, out):
        total, power, down = 0, 1, 5
        for i in range(n):
            total += i * 2**20
            power = power * 3 % 2**50
            down -= 2**28
        k = 2**31 - 3
        while k < 2**31 + n:
            k += 1
        for i in range(2**63 - 10, 2**63 - 1, n):
            out[4] += i % 1000
        out[0], out[1], out[2], out[3] = total // 7, power, down, k

    for n in 1, 4, 100:
        expected = np.zeros(5, np.int64)
        loops(n, expected)
        np.testing.assert_array_equal(launch(cuda.jit(loops), 1, 1, n, np.zeros(5, np.int64)), expected)


@pytest.mark.parametrize("index_type", [np.int8, np.int32, np.int64])
def test_negative_indices_from_data_wrap(index_type, version, launch):
    @cuda.jit
    def gather(a, indices, out):
        i = cuda.grid(1)
        out[i] = a[indices[i], indices[i] - 1] + a[-1 - i % 2, i - 3]

    a, indices = np.arange(400.0).reshape(20, 20), np.arange(-19, 20, 3, dtype=index_type)
    i = np.arange(len(indices))
    got = launch(gather, 1, len(indices), a, indices, np.zeros(len(indices)))
    np.testing.assert_array_equal(got, a[indices, indices - 1] + a[-1 - i % 2, i - 3])


@pytest.mark.parametrize("period", [0, 1, 7, 2**30 - 1])
def test_neighbours_on_a_ring_near_and_far(period, launch):
    @cuda.jit
    def kernel(values, n, out):
        i = cuda.grid(1)
        v = values[i] >> 1
        out[i, 0], out[i, 1], out[i, 2] = (v - 1) % n, (v + 1) % n, (v + n) % n
        out[i, 3] = v // (n * n * n) + i % (n * n)

    values = np.array([*range(-40, 40), 2**31 - 1, -(2**31), 2**30], np.int32)

    def expected(i, v, n):
        return [(v - 1) % n, (v + 1) % n, (v + n) % n, v // wrapped(n**3) + i % n**2] if n else [0] * 4

    got = launch(kernel, 1, len(values), values, period, np.zeros((len(values), 4), np.int64))
    assert got.tolist() == [expected(i, int(v) >> 1, period) for i, v in enumerate(values)]


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_remainders_take_the_sign_of_the_divisor(dtype, version, launch):
    @cuda.jit
    def kernel(values, out):
        i, j = cuda.threadIdx.x, cuda.blockIdx.x
        out[i, j] = values[i] % values[j]

    limits = np.iinfo(dtype)
    values = [limits.min, limits.min + 1, -7, -2, -1, 0, 1, 2, 6, 7, limits.max]
    got = launch(kernel, len(values), len(values), np.array(values, dtype), np.zeros((len(values),) * 2, np.int64))
    assert got.tolist() == [[a % b if b else 0 for b in values] for a in values]


@pytest.mark.parametrize("start", [0, -3, 2**31 - 2, 2**63 - 3, -(2**63) + 2])
def test_counters_with_no_bound(start, version, launch):
    def count(steps, start, out):
        up = down = both = start
        fresh = i = 0
        while steps[i] != 0:
            up, down, fresh, i = up + 2, down - 1, fresh + 1, i + 1
            both = both + 1 if steps[i] > 0 else both - 3
        out[0], out[1], out[2], out[3] = up // 4, down % 5, both // -2, (fresh - 9) // 2

    steps = np.array([1, -1, 1, 1, -1, 1, 0])
    expected = [wrapped(start + 12) // 4, wrapped(start - 6) % 5, wrapped(start - 6) // -2, -2]
    assert launch(cuda.jit(count), 1, 1, steps, start, np.zeros(4, np.int64)).tolist() == expected


def test_offsets_from_a_table_stay_small(launch, ptx_of):
    steps = np.array([0, 1, -1, 2])

    @cuda.jit
    def kernel(a, out):
        i = cuda.grid(1)
        out[i] = a[(i + steps[i % 4]) % a.size]

    a, i = np.arange(20.0), np.arange(20)
    np.testing.assert_array_equal(launch(kernel, 1, 20, a, np.zeros(20)), a[(i + steps[i % 4]) % 20])
    assert "rem.u64" not in ptx_of(kernel)


@pytest.mark.parametrize("slack", [0, 1])
def test_an_index_wraps_unless_the_conditions_rule_that_out(slack, launch, ptx_of):
    @cuda.jit
    def window(a, radius, out):
        i = cuda.grid(1)
        if radius - slack <= i < a.size - radius:
            for k in range(-radius, radius + 1):
                out[i] += a[i + k] + a[a.size - 1 - slack - i]

    a, expected = np.arange(20.0) ** 2, np.zeros(20)
    for i in range(3 - slack, 17):
        expected[i] = sum(a[i + k] + a[19 - slack - i] for k in range(-3, 4))
    np.testing.assert_array_equal(launch(window, 1, 20, a, 3, np.zeros(20)), expected)
    assert ("min.u32" in ptx_of(window)) == bool(slack)
