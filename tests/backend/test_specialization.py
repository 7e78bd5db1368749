"""Code that is specialised on a launch gives the results of the general version, and is compiled seldom."""

import itertools
import math
import re

import numpy as np
import pytest
from cupola import cuda

f32 = np.float32


def versions(kernel):
    return sum((kernel.stats.cache_hits + kernel.stats.cache_misses).values())


def ptx_of(kernel):
    (text,) = kernel.inspect_asm().values()
    return text


def wrapped(value):
    return (value + 2**63) % 2**64 - 2**63


def scale(a, out):
    for i in range(cuda.grid(1), out.size, cuda.gridsize(1)):
        out[i] = a[i] * f32(2)


def test_small_arrays_are_indexed_in_32_bits_and_read_through_the_read_only_cache(launch):
    kernel = cuda.jit(scale)
    launch(kernel, 2, 32, np.ones(1000, f32), np.zeros(1000, f32))
    ptx = ptx_of(kernel)
    assert ptx.count("ld.global.nc") > 2
    assert not any(f"setp.{test}.{kind}64" in ptx for test in ("lt", "le", "gt", "ge") for kind in "su")


def test_the_general_version_assumes_nothing(launch, monkeypatch):
    monkeypatch.setenv("CUPOLA_SPECIALIZE", "0")
    kernel = cuda.jit(scale)
    launch(kernel, 2, 32, np.ones(1000, f32), np.zeros(1000, f32))
    assert "ld.global.nc" not in ptx_of(kernel)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_overlapping_and_separate_arguments_in_any_order(order):
    @cuda.jit
    def running_sum(source, target):
        for i in range(target.size):
            target[i] += source[i]

    views = [np.s_[:40], np.s_[50:90]], [np.s_[:40], np.s_[1:41]], [np.s_[39:79], np.s_[:40]]
    for source, target in (views[i] for i in order):
        host = np.arange(100)
        data = cuda.to_device(host)
        running_sum[1, 1](data[source], data[target])
        running_sum.py_func(host[source], host[target])
        np.testing.assert_array_equal(data.copy_to_host(), host)
    assert versions(running_sum) <= 3


def test_a_reversed_view_overlaps_what_lies_before_its_pointer():
    @cuda.jit
    def accumulate(source, target):
        for i in range(source.size):
            target[0] += source[i]

    host = np.ones(64, np.int64)
    data = cuda.to_device(host)
    accumulate[1, 1](cuda.to_device(host)[::-1], data[3:4])
    host[3] += 64
    accumulate[1, 1](data[::-1], data[3:4])
    accumulate.py_func(host[::-1], host[3:4])
    np.testing.assert_array_equal(data.copy_to_host(), host)


def test_a_captured_array_may_be_an_argument_too():
    shared = cuda.to_device(np.zeros(1, np.int64))

    @cuda.jit
    def kernel(a, out):
        for i in range(out.size):
            cuda.atomic.add(shared, 0, 1)
            out[i] = a[0]

    out = cuda.device_array(20, np.int64)
    kernel[1, 1](shared, out)
    np.testing.assert_array_equal(out.copy_to_host(), np.arange(1, 21))


def test_arrays_swapped_in_a_loop_are_both_written(version, launch):
    @cuda.jit
    def kernel(steps, a, b):
        for _ in range(steps):
            b[0] = a[0] + 1
            a, b = b, a

    assert launch(kernel, 1, 1, 7, np.zeros(1), np.zeros(1))[0] == 7


def test_a_kernel_with_a_fence_does_not_use_the_read_only_cache(launch):
    @cuda.jit
    def kernel(flag, data, out):
        while cuda.atomic.add(flag, 0, 0) == 0:
            pass
        cuda.threadfence()
        out[0] = data[0]

    assert launch(kernel, 1, 1, np.ones(1, np.int32), np.full(1, 5.0), np.zeros(1))[0] == 5
    assert "ld.global.nc" not in ptx_of(kernel)


def test_threads_talk_through_global_memory_across_a_barrier(version, launch):
    @cuda.jit
    def kernel(ring, out):
        t = cuda.threadIdx.x
        for _ in range(5):
            ring[t] += t
            cuda.syncthreads()
            out[t] += ring[t - 1]
            cuda.syncthreads()

    got = launch(kernel, 1, 64, np.zeros(64, np.int64), np.zeros(64, np.int64))
    np.testing.assert_array_equal(got, 15 * np.roll(np.arange(64), 1))


def test_wide_accesses_give_way_to_misaligned_and_odd_rows():
    @cuda.jit
    def row_sums(a, out):
        i = cuda.grid(1)
        if i < out.size:
            out[i] = a[i, 0] + a[i, 1] + a[i, 2] + a[i, 3]

    flat = np.arange(4000, dtype=f32)
    data, out = cuda.to_device(flat), cuda.device_array(256, f32)
    for start, width in (0, 4), (0, 8), (4, 4), (0, 6), (1, 4), (3, 5), (0, 4):
        row_sums[4, 64](data[start : start + 256 * width].reshape(256, width), out)
        expected = flat[start : start + 256 * width].reshape(256, width)[:, :4].sum(1)
        np.testing.assert_array_equal(out.copy_to_host(), expected)
        if versions(row_sums) == 1:
            assert "ld.global.nc.v" in ptx_of(row_sums)
    assert len(row_sums.signatures) == 1


def test_sizes_and_offsets_that_vary_cause_few_compiles():
    @cuda.jit
    def kernel(a, n, out):
        i = cuda.grid(1)
        if i < out.shape[0]:
            for j in range(a.shape[1]):
                out[i] += a[i, j] + n

    data = cuda.to_device(np.ones(20_000, f32))
    for rows, columns, offset, n in itertools.product((300, 7, 512), (3, 4, 17, 20), (0, 1), (4, 5, -1, 2**40)):
        out = cuda.to_device(np.zeros(rows))
        kernel[2, 256](data[offset : offset + rows * columns].reshape(rows, columns), n, out)
        assert (out.copy_to_host() == columns * (1 + n)).all()
    assert versions(kernel) <= 5


def test_a_declared_signature_serves_contiguous_and_strided_arrays():
    kernel = cuda.jit("void(float32[:], float32[:])")(scale)
    host = np.arange(60, dtype=f32)
    data, out = cuda.to_device(host), cuda.device_array(20, f32)
    for view, compiled in (np.s_[:20], 1), (np.s_[::3], 2), (np.s_[::-3], 3):
        kernel[1, 8](data[view], out)
        np.testing.assert_array_equal(out.copy_to_host(), host[view] * 2)
        assert versions(kernel) <= compiled


def test_more_arrays_than_the_overlap_test_covers():
    names = [f"a{i}" for i in range(70)]
    scope = {}
    exec(f"def kernel({', '.join(names)}):\n    a69[0] = 5\n    a0[0] = a68[0] + a1[0]", scope)
    arrays = [cuda.to_device(np.ones(1, np.int32)) for _ in names]
    kernel = cuda.jit(scope["kernel"])
    kernel[1, 1](*arrays)
    assert arrays[0][0] == 2
    kernel[1, 1](*arrays[:69], arrays[1])
    assert arrays[0][0] == 6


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


@pytest.mark.parametrize("step", [1, 3, 32, -1, -5])
def test_unrolled_loops_of_every_length(step, version):
    @cuda.jit
    def kernel(a, step, out):
        n = cuda.grid(1)
        total = 0
        for i in range(0 if step > 0 else n - 1, n if step > 0 else -1, step):
            total += a[i]
        out[n] = total

    a, out = np.arange(600) ** 2, cuda.device_array(600, np.int64)
    kernel[3, 200](cuda.to_device(a), step, out)
    assert out.copy_to_host().tolist() == [a[:n][::step].sum() for n in range(600)]


def test_all_versions_round_alike(launch, monkeypatch):
    def polynomial(x, weights, out):
        i = cuda.grid(1)
        total = f32(0)
        for j in range(weights.size):
            product = x[i] * weights[j]
            total = total * x[i] + product - math.exp(product) * weights[j]
        out[i] = total

    rng = np.random.default_rng(0)
    args = rng.random(256, f32), rng.random(7, f32), np.zeros(256, f32)
    specialized = launch(cuda.jit(polynomial), 1, 256, *args)
    monkeypatch.setenv("CUPOLA_SPECIALIZE", "0")
    np.testing.assert_array_equal(launch(cuda.jit(polynomial), 1, 256, *args), specialized)


@pytest.mark.gpu
def test_a_grid_of_more_than_2_to_the_32_threads():
    @cuda.jit
    def last_thread(out):
        if cuda.grid(1) == cuda.gridsize(1) - 1:
            out[0] = cuda.grid(1)

    out = cuda.device_array(1, np.int64)
    for blocks in 4, 2**22 + 1:
        last_thread[blocks, 1024](out)
        assert out[0] == blocks * 1024 - 1


def test_rows_past_2_to_the_31_bytes_and_items():
    @cuda.jit
    def corner(a, value):
        a[a.shape[0] - 1, -1] = value

    data = cuda.device_array(2**32 + 2**20, np.uint8)
    for value, (dtype, rows) in enumerate([(np.uint16, 4), (np.uint16, 2**14 + 1), (np.uint16, 2**15 + 1)], 1):
        a = data.view(dtype)[: rows * 2**16].reshape(rows, 2**16)
        corner[1, 1](a, value)
        assert a[rows - 1, 2**16 - 1] == value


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


def test_a_loop_that_waits_on_a_plain_load_sees_another_threads_store(version, launch):
    @cuda.jit
    def kernel(flag, spins, out):
        if cuda.threadIdx.x == 0:
            while flag[0] == 0:
                spins[0] += 1
            out[0] = flag[0]
        elif cuda.threadIdx.x == 32:
            flag[0] = 7

    assert launch(kernel, 1, 64, np.zeros(1, np.int32), np.zeros(1, np.int32), np.zeros(1))[0] == 7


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


def find_root(up, out):
    for i in range(cuda.grid(1), up.size, cuda.gridsize(1)):
        node = i
        while up[node] != node:
            node = up[node]
        out[i] = node


def test_a_loop_reuses_the_load_of_its_test(launch):
    up = np.array([0, 0, 1, 2, 4, 4, -3, 6], np.int32)
    kernel = cuda.jit(find_root)
    assert launch(kernel, 1, 8, up, np.zeros(8, np.int32)).tolist() == [0, 0, 0, 0, 4, 4, 4, 4]
    loop = ptx_of(kernel).split("Inner Loop Header")[-1].split("bra")[0]
    assert loop.count("ld.global") == 1


def test_a_load_is_not_reused_after_a_store(version):
    def walk(up, alias, out):
        node = 5
        while True:
            node = up[node]
            out[0] += node
            if up[node] == node:
                break
            alias[node] = node // 2

    up, expected = np.array([0, 0, 1, 2, 3, 4]), np.zeros(1, np.int64)
    on_device, out = cuda.to_device(up), cuda.to_device(expected)
    walk(up, up, expected)
    cuda.jit(walk)[1, 1](on_device, on_device, out)
    assert out[0] == expected[0]


def test_products_are_guessed_to_be_small_until_one_is_not(launch):
    def spread(step, shift, period, out):
        i = cuda.blockIdx.x * 4 + cuda.threadIdx.x
        out[i] = (i * step + 1) % period + (i << shift) // period

    def check(kernel, step, shift):
        got = launch(kernel, 2, 4, step, shift, 1001, np.zeros(8, np.int64))
        assert got.tolist() == [(i * step + 1) % 1001 + (i << shift) // 1001 for i in range(8)]

    kernel = cuda.jit(spread)
    check(kernel, 12_345, 9)
    assert versions(kernel) == 1 and not re.search(r"(div|rem)\.u64", ptx_of(kernel))
    for step, shift in (2**29 + 1, 9), (12_345, 31), (3, 1):
        check(kernel, step, shift)
    assert versions(kernel) == 2
    check(cuda.jit(spread), 2**29 + 1, 40)


def test_offsets_from_a_table_stay_small(launch):
    steps = np.array([0, 1, -1, 2])

    @cuda.jit
    def kernel(a, out):
        i = cuda.grid(1)
        out[i] = a[(i + steps[i % 4]) % a.size]

    a, i = np.arange(20.0), np.arange(20)
    np.testing.assert_array_equal(launch(kernel, 1, 20, a, np.zeros(20)), a[(i + steps[i % 4]) % 20])
    assert "rem.u64" not in ptx_of(kernel)


def test_a_loop_with_several_ways_round_is_unrolled(launch):
    @cuda.jit
    def kernel(a, out):
        y, x = cuda.grid(2)
        total = 0.0
        for dy, dx in (0, 1), (0, -1), (1, 0), (-1, 0):
            if 0 <= y + dy < a.shape[0] and 0 <= x + dx < a.shape[1]:
                total += a[y + dy, x + dx]
        out[y, x] = total

    a = np.arange(30.0).reshape(5, 6)
    padded = np.pad(a, 1)
    expected = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
    np.testing.assert_array_equal(launch(kernel, 1, (5, 6), a, np.zeros_like(a)), expected)
    assert "Loop Header" not in ptx_of(kernel)


@pytest.mark.parametrize("slack", [0, 1])
def test_an_index_wraps_unless_the_conditions_rule_that_out(slack, launch):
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


def test_windows_of_a_fixed_size_are_unrolled(launch):
    @cuda.jit
    def kernel(a, out):
        i = cuda.grid(1)
        if 1 <= i < a.size - 2:
            for item in a[i - 1 : i + 3]:
                out[i] += item
            for k in range(i + 2, i - 2, -2):
                out[i] -= a[k]

    a = np.arange(20.0) ** 2
    np.testing.assert_array_equal(launch(kernel, 1, 20, a, np.zeros(20))[1:-2], a[:-3] + a[2:-1])
    assert "Loop Header" not in ptx_of(kernel)
