"""Loops are unrolled and their loads are reused, with no change to their results."""

import numpy as np
import pytest
from cupola import cuda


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


def find_root(up, out):
    for i in range(cuda.grid(1), up.size, cuda.gridsize(1)):
        node = i
        while up[node] != node:
            node = up[node]
        out[i] = node


def test_a_loop_reuses_the_load_of_its_test(launch, ptx_of):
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


def test_a_loop_with_several_ways_round_is_unrolled(launch, ptx_of):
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


def test_windows_of_a_fixed_size_are_unrolled(launch, ptx_of):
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


def skip_small(a, out):
    i = 0
    while i < a.size:
        i += 1
        if a[i - 1] < 3:
            continue
        out[0] += a[i - 1]


def skip_with_a_long_test(a, out):
    i = 0
    while (i < 2 or 0 < out[0] < 40) and not (item := a[i]) == 9:
        i += 1
        if item % 2 and i > 1:
            continue
        elif item == 4:
            out[0] += 1
            continue
        out[0] += item
    else:
        out[0] += 100 * i


@pytest.mark.parametrize("function", [skip_small, skip_with_a_long_test])
def test_continue_leaves_a_while_loop_one_loop(function, launch):
    a, expected = np.array([5, 2, 4, 7, 1, 6, 9, 8]), np.zeros(1, np.int64)
    function(a, expected)
    kernel = cuda.jit(function)
    assert launch(kernel, 1, 1, a, np.zeros(1, np.int64)) == expected
    assert "Depth=2" not in kernel.inspect_asm(kernel.signatures[0])
