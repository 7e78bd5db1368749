"""Atomics, warps, barriers, the memory spaces and inline PTX."""

import numpy as np
import pytest
from cupola import cuda
from cupola.cuda import intrin

ALL = 0xFFFFFFFF
WEIGHTS = np.linspace(1, 2, 8, dtype=np.float32)


@pytest.mark.parametrize(
    ("name", "reference", "dtypes"),
    [
        ("add", np.add, "i1 u2 i4 u8 f2 f4 f8 c8 c16"),
        ("sub", np.subtract, "i4 i8 f8"),
        ("max", np.maximum, "i2 i4 u8 f4 f8"),
        ("min", np.minimum, "u4 i8 f2 f8"),
        ("xor", np.bitwise_xor, "u1 i4 u8"),
        ("or_", np.bitwise_or, "u4"),
    ],
)
def test_atomics(name, reference, dtypes):
    operation = getattr(cuda.atomic, name)

    @cuda.jit
    def kernel(values, out):
        i = cuda.grid(1)
        operation(out, (i % 2, -1), values[i])

    for dtype in map(np.dtype, dtypes.split()):
        values = (np.arange(96) * 7 % 11).astype(dtype) * (1 + 2j if dtype.kind == "c" else 1)
        got = np.full((2, 2), 3, dtype)
        expected = got.copy()
        reference.at(expected[:, 1], np.arange(96) % 2, values.astype(dtype))
        kernel[3, 32](values.astype(dtype), got)
        np.testing.assert_array_equal(got, expected, err_msg=str(dtype))


def test_warp_operations():
    @cuda.jit
    def kernel(out):
        lane = cuda.laneid
        pair = cuda.shfl_xor_sync(ALL, (lane * 2**40, np.int8(-lane), complex(0, lane)), 1)
        out[lane, :3] = pair[0], pair[1], pair[2].imag
        out[lane, 3] = cuda.shfl_up_sync(ALL, lane, 2)
        out[lane, 4] = cuda.ballot_sync(ALL, lane % 4 == 0) & cuda.lanemask_lt()
        out[lane, 5] = np.uint32(cuda.match_any_sync(ALL, lane // 8))
        out[lane, 6] = cuda.any_sync(ALL, lane == 3) + 2 * cuda.all_sync(ALL, lane > 0)
        out[lane, 7] = cuda.syncthreads_count(lane < 5) + 100 * cuda.syncthreads_or(lane == 1)

    out = np.zeros((32, 8), np.int64)
    kernel[1, 32](out)
    for lane, row in enumerate(out.tolist()):
        other, below = lane ^ 1, lane - 2 if lane >= 2 else lane
        assert row == [other * 2**40, -other, other, below, 0x11111111 & (1 << lane) - 1, 255 << lane // 8 * 8, 1, 105]


def test_the_grid_synchronises():
    @cuda.jit
    def kernel(rows):
        i = cuda.grid(1)
        grid = cuda.cg.this_grid()
        for row in range(1, rows.shape[0]):
            rows[row, i] = rows[row - 1, -1 - i] + row
            grid.sync()

    rows = np.zeros((5, 128), np.int64)
    rows[0] = np.arange(128)
    kernel[4, 32](rows)
    np.testing.assert_array_equal(rows[-1], np.arange(128) + 10)


def test_memory_spaces_and_cache_hints():
    @cuda.jit
    def kernel(x, out):
        t = cuda.threadIdx.x
        fixed, dynamic = cuda.shared.array(8, "float32"), cuda.shared.array(0, x.dtype)
        own = cuda.local.array(fixed.shape, np.float32, alignment=16)
        fixed[t] = cuda.ldcg(x, t)
        dynamic[t] = cuda.const.array_like(WEIGHTS)[t]
        cuda.syncthreads()
        own[:] = fixed
        cuda.stcs(out, t, own[-1 - t] * dynamic[-1 - t] + dynamic.size)

    x, out = np.arange(8, dtype=np.float32), np.zeros(8, np.float32)
    kernel[1, 8, 0, 32](x, out)
    np.testing.assert_allclose(out, (x * WEIGHTS)[::-1] + 8, rtol=1e-6)


def test_inline_ptx(evaluate):
    def function(x):
        low, high = cuda.inline_ptx("mov.b64 {%1, %2}, %0;", "l", x, "=r", np.uint32, "=r", np.int32)
        blocks = cuda.inline_ptx("mov.u32 %0, %%nctaid.x;", "=r", np.int32)
        return low, high, cuda.inline_ptx("mad.lo.s32 %0, %0, %1, %2;", "+r", 5, "n", 3, "r", blocks)

    assert evaluate(function, -(2**32) - 1) == (2**32 - 1, -2, 16)


@pytest.mark.gpu
def test_bulk_copies_through_an_mbarrier():
    @cuda.jit
    def kernel(x, out):
        tile, barrier = cuda.shared.array(64, np.float32, alignment=16), cuda.shared.array(1, np.int64)
        leader = intrin.elect_sync()
        if leader:
            intrin.mbarrier_init(barrier, 1)
            intrin.fence_mbarrier_init()
            intrin.mbarrier_arrive_expect_tx(barrier, tile.nbytes)
            intrin.cp_async_bulk_load(tile, x[64:], barrier, tile.nbytes)
        intrin.barrier()
        intrin.mbarrier_try_wait(barrier, 0)
        tile[cuda.threadIdx.x] *= 2
        intrin.fence_proxy_async()
        intrin.barrier()
        if leader:
            intrin.cp_async_bulk_store(out, tile, tile.nbytes)

    x, out = np.arange(128, dtype=np.float32), np.zeros(64, np.float32)
    kernel[1, 32](x, out)
    np.testing.assert_array_equal(out, x[64:] * np.repeat([2, 1], 32))


@pytest.mark.gpu
def test_blocks_of_a_cluster_share_memory():
    @cuda.jit
    def kernel(out):
        cell = cuda.shared.array(1, np.int32)
        cell[0] = cuda.blockIdx.x
        intrin.cluster_arrive()
        intrin.cluster_wait()
        out[cuda.blockIdx.x] = intrin.mapa(cell, 1 - intrin.cluster_ctarank())[0]
        intrin.cluster_arrive_relaxed()
        intrin.cluster_wait()

    out = np.zeros(4, np.int32)
    kernel[4, 1, 0, 0, 2](out)
    assert out.tolist() == [1, 0, 3, 2]


def test_print(run_python):
    script = """
from cupola import cuda
@cuda.jit
def kernel(n):
    print("100%s %n", n, n > 0, (1.5, (n,)), 2j, None if n else 1, "odd" if n % 2 else "even", cuda.blockDim, sep="|")
    print(*range(40))
    print(end="!")
kernel[1, 1](3)
cuda.synchronize()
"""
    first, second, third = run_python(script=script).stdout.splitlines()
    assert first == "100%s %n|3|True|(1.500000, (3,))|(0.000000+2.000000j)|None|odd|(1, 1, 1)"
    assert second == " ".join(map(str, range(40))) and third == "!"
