"""Code that is specialised on a launch gives the results of the general version, and is compiled seldom."""

import itertools
import math
import re

import numpy as np
import pytest
from cupola import cuda

f32 = np.float32


def scale(a, out):
    for i in range(cuda.grid(1), out.size, cuda.gridsize(1)):
        out[i] = a[i] * f32(2)


def test_small_arrays_are_indexed_in_32_bits_and_read_through_the_read_only_cache(launch, ptx_of):
    kernel = cuda.jit(scale)
    launch(kernel, 2, 32, np.ones(1000, f32), np.zeros(1000, f32))
    ptx = ptx_of(kernel)
    assert ptx.count("ld.global.nc") > 2
    assert not any(f"setp.{test}.{kind}64" in ptx for test in ("lt", "le", "gt", "ge") for kind in "su")


def test_the_general_version_assumes_nothing(launch, monkeypatch, ptx_of):
    monkeypatch.setenv("CUPOLA_SPECIALIZE", "0")
    kernel = cuda.jit(scale)
    launch(kernel, 2, 32, np.ones(1000, f32), np.zeros(1000, f32))
    assert "ld.global.nc" not in ptx_of(kernel)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_overlapping_and_separate_arguments_in_any_order(order, versions):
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


def test_a_kernel_with_a_fence_does_not_use_the_read_only_cache(launch, ptx_of):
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


def test_wide_accesses_give_way_to_misaligned_and_odd_rows(versions, ptx_of):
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


def test_sizes_and_offsets_that_vary_cause_few_compiles(versions):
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


def test_a_declared_signature_serves_contiguous_and_strided_arrays(versions):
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


def test_products_are_guessed_to_be_small_until_one_is_not(launch, versions, ptx_of):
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
