"""Races in global memory, and all that orders accesses to it."""

import numpy as np
import pytest
from cupola import compute, core, cuda

pytestmark = [pytest.mark.cpu, pytest.mark.filterwarnings("ignore:Grid size", "ignore:Host array")]


@pytest.fixture(autouse=True)
def races(monkeypatch):
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "race")


def report(kernel, grid, block, *arguments):
    with pytest.raises(core.CUDAError, match="data race in global memory") as caught:
        kernel[grid, block](*arguments)
    return str(caught.value)


@cuda.jit
def histogram(values, counts):
    counts[values[cuda.grid(1)]] += 1


@pytest.mark.usefixtures("each_tier")
@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float64])
@pytest.mark.parametrize("other", [1, 40, 64, 6399], ids=["warp", "block", "next block", "last block"])
def test_a_histogram_needs_atomics(other, dtype):
    values = np.arange(6400)
    histogram[100, 64](values, np.zeros(6400, dtype))
    values[other] = 0
    text = report(histogram, 100, 64, values, np.zeros(6400, dtype))
    assert text.count("counts[values[cuda.grid(1)]] += 1") == 2
    assert "thread (0, 0, 0)" in text
    assert f"thread ({other % 64}, 0, 0)" in text
    assert f"block ({other // 64}, 0, 0)" in text


def test_the_level_is_read_at_each_launch(monkeypatch):
    report(histogram, 1, 8, np.zeros(8, int), np.zeros(1))
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "memory")
    histogram[1, 8](np.zeros(8, int), np.zeros(1))


def test_a_shift_in_place_races():
    @cuda.jit
    def shift(a):
        i = cuda.grid(1)
        if i + 1 < a.size:
            a[i] = a[i + 1]

    report(shift, 1, 32, np.arange(32))


def test_a_barrier_orders_a_block_and_no_more():
    @cuda.jit
    def swap(a, out, distance):
        i = cuda.grid(1)
        a[i] = i
        cuda.syncthreads()
        out[i] = a[i ^ distance]

    out = np.zeros(128, int)
    swap[2, 64](np.zeros(128, int), out, 32)
    np.testing.assert_array_equal(out, np.arange(128) ^ 32)
    text = report(swap, 2, 64, np.zeros(128, int), out, 64)
    assert "a[i] = i" in text
    assert "out[i] = a[i ^ distance]" in text


def test_syncwarp_orders_a_warp_and_no_more():
    @cuda.jit
    def swap(a, out, distance):
        i = cuda.grid(1)
        a[i] = i
        cuda.syncwarp()
        out[i] = a[i ^ distance]

    swap[1, 64](np.zeros(64, int), np.zeros(64, int), 16)
    report(swap, 1, 64, np.zeros(64, int), np.zeros(64, int), 32)


def test_a_sync_of_the_grid_orders_all():
    @cuda.jit
    def rotate(a, b, turns, syncs):
        i, grid = cuda.grid(1), cuda.cg.this_grid()
        for _ in range(turns):
            b[i] = a[(i + 70) % a.size]
            grid.sync()
            a[i] = b[(i + 1) % a.size]
            if syncs:
                grid.sync()

    a = np.arange(256)
    rotate[4, 64](a, np.zeros_like(a), 5, True)
    np.testing.assert_array_equal(a, np.roll(np.arange(256), -5 * 71))
    report(rotate, 4, 64, a, np.zeros_like(a), 5, False)


def test_threads_may_store_the_same_value():
    @cuda.jit
    def mark(flag, step):
        flag[0] = 1 + cuda.grid(1) // step

    flag = np.zeros(1, np.int32)
    mark[200, 64](flag, 200 * 64)
    assert flag[0] == 1
    report(mark, 200, 64, flag, 199 * 64)


def test_a_thread_may_store_its_value_again_while_others_read():
    @cuda.jit
    def spread(a, waits, again):
        i = cuda.grid(1)
        if i == 5:
            a[5] = 42
        if waits:
            cuda.syncthreads()
        a[i] = a[5] + again * (i == 5)

    spread[1, 32](a := np.zeros(32), True, 0)
    assert (a == 42).all()
    report(spread, 1, 32, np.zeros(32), False, 0)
    report(spread, 1, 32, np.zeros(32), True, 1)


def test_atomics_race_only_with_plain_accesses():
    @cuda.jit
    def count(total, clears):
        if clears and cuda.grid(1) == 0:
            total[0] = 0
        cuda.syncthreads()
        cuda.atomic.add(total, 0, 1)

    total = np.zeros(1, np.int32)
    count[9, 32](total, False)
    assert total[0] == 9 * 32
    assert "total[0] = 0" in report(count, 9, 32, total, True)


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float32, np.float64])
def test_a_thread_may_look_before_it_updates_atomically(dtype):
    @cuda.jit
    def largest(a, best):
        x = a[cuda.grid(1)]
        if x > best[0]:
            cuda.atomic.max(best, 0, x)

    best = np.zeros(2, dtype)
    largest[8, 32](np.arange(256, dtype=dtype), best)
    assert best[0] == 255


@pytest.mark.parametrize("unlocks_atomically", [True, False])
def test_a_lock_needs_a_fence(unlocks_atomically):
    @cuda.jit
    def add(lock, total, fences):
        while cuda.atomic.cas(lock, 0, 0, 1) != 0:
            pass
        total[0] += 1
        if fences:
            cuda.threadfence()
        if unlocks_atomically:
            cuda.atomic.exch(lock, 0, 0)
        else:
            lock[0] = 0

    total = np.zeros(1, int)
    add[30, 8](np.zeros(1, np.int32), total, True)
    assert total[0] == 240
    report(add, 30, 1, np.zeros(1, np.int32), total, False)


def test_the_last_block_may_read_what_the_others_have_fenced():
    @cuda.jit
    def total(parts, done, out, fence):
        parts[cuda.grid(1)] = cuda.grid(1)
        if fence == 1:
            cuda.threadfence_block()
        if fence == 2:
            cuda.threadfence()
        cuda.syncthreads()
        ticket = cuda.atomic.add(done, 0, 1) if cuda.threadIdx.x == 0 else 0
        if cuda.syncthreads_or(ticket == cuda.gridDim.x - 1):
            for i in range(cuda.threadIdx.x, parts.size, cuda.blockDim.x):
                cuda.atomic.add(out, 0, parts[i])

    out = np.zeros(1, int)
    total[300, 4](np.zeros(1200, int), np.zeros(1, np.int32), out, 2)
    assert out[0] == sum(range(1200))
    for fence in (0, 1):
        report(total, 300, 4, np.zeros(1200, int), np.zeros(1, np.int32), out, fence)


def test_blocks_may_hand_on_a_value_behind_a_plain_flag():
    @cuda.jit
    def chain(values, ready):
        b = cuda.blockIdx.x
        if cuda.threadIdx.x == 0 and b > 0:
            while ready[b - 1] == 0:
                pass
        cuda.syncthreads()
        values[b, cuda.threadIdx.x] = 1 + (values[b - 1, 3 - cuda.threadIdx.x] if b > 0 else 0)
        cuda.syncthreads()
        if cuda.threadIdx.x == 0:
            cuda.threadfence()
            ready[b] = 1

    values = np.zeros((200, 4), int)
    chain[200, 4](values, np.zeros(200, np.int32))
    np.testing.assert_array_equal(values[:, 0], 1 + np.arange(200))


def test_neighbouring_fields_and_bytes_do_not_race():
    @cuda.jit
    def fill(records, out):
        i = cuda.grid(1)
        if i % 2:
            records[i // 2].b = 7
        else:
            out[i // 2] = records[i // 2].a + records[i // 2].c + records[i // 2].d

    records = np.ones(32, np.dtype([(name, np.int32) for name in "abcd"], align=True))
    out = np.zeros(32, np.int32)
    fill[1, 64](records, out)
    assert (out == 3).all()


@pytest.mark.parametrize("inlined", [True, False])
def test_both_accesses_come_with_their_calls(inlined):
    @cuda.jit(device=True)
    def put(a, i):
        a[0] = i

    @cuda.jit(device=True)
    def get(a):
        return a[0]

    @cuda.jit(opt=inlined)
    def talk(a, out):
        if cuda.grid(1) == 0:
            put(a, 5)
        else:
            out[0] = get(a)

    text = report(talk, 1, 2, np.zeros(1), np.zeros(1))
    assert all(code in text for code in ("a[0] = i", "put(a, 5)", "return a[0]", "out[0] = get(a)"))


@pytest.mark.parametrize("level", ["race", "strict"])
def test_our_algorithms_get_no_report(level, monkeypatch):
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", level)
    host = np.random.default_rng(0).integers(0, 1000, 20_001).astype(np.int32)
    a = cuda.to_device(host)
    out = cuda.device_array_like(a)
    compute.inclusive_scan(a, out, compute.OpKind.PLUS, None, host.size)
    np.testing.assert_array_equal(out.copy_to_host(), np.cumsum(host))
    total = cuda.device_array(1, np.int32)
    compute.reduce_into(d_in=a, d_out=total, op=compute.OpKind.PLUS, num_items=host.size, h_init=np.zeros(1, np.int32))
    assert total[0] == host.sum()


SOURCE = """
#include <cooperative_groups.h>
#include <cuda/atomic>
#define KERNEL extern "C" __global__ void
KERNEL handed(int* a, int ordered) {
  cuda::atomic_ref<int, cuda::thread_scope_device> flag(a[0]);
  if (blockIdx.x == 0) {
    a[1] = 7;
    ordered ? flag.store(1, cuda::memory_order_release) : flag.store(1, cuda::memory_order_relaxed);
  } else {
    while (flag.load(cuda::memory_order_acquire) == 0) {}
    a[2] = a[1];
  }
}
KERNEL clustered(int* a, int ordered) {
  a[blockIdx.x] = 7;
  if (ordered) cooperative_groups::this_cluster().sync();
  a[2 + blockIdx.x] = a[1 - blockIdx.x];
}
KERNEL announced(volatile int* a, int ordered) {
  if (blockIdx.x == 0) {
    const_cast<int*>(a)[1] = 7;
    if (ordered) __threadfence();
    a[0] = 1;
  } else {
    while (a[0] == 0) {}
    a[2] = const_cast<int*>(a)[1];
  }
}
"""


@pytest.fixture(scope="module")
def module(load_cuda):
    return load_cuda(SOURCE)


@pytest.mark.parametrize(("kernel", "options"), [("handed", {}), ("announced", {}), ("clustered", {"cluster": 2})])
def test_what_orders_blocks_in_cuda_cpp(module, kernel, options):
    a = np.zeros(4, np.int32)
    module.launch(2 if not options else 1, 1, a, np.int32(1), kernel=kernel, **options)
    assert a[2] == 7
    with pytest.raises(core.CUDAError, match="data race in global memory"):
        module.launch(2 if not options else 1, 1, np.zeros(4, np.int32), np.int32(0), kernel=kernel, **options)
