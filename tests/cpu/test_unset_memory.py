"""Uses of memory that was never written."""

import numpy as np
import pytest
from cupola import core, cuda

pytestmark = [pytest.mark.cpu, pytest.mark.filterwarnings("ignore:Grid size", "ignore:Host array")]


@pytest.fixture(autouse=True)
def strict(monkeypatch):
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "strict")


def report(kernel, grid, block, *arguments):
    with pytest.raises(core.CUDAError, match="never written") as caught:
        kernel[grid, block](*arguments)
        cuda.synchronize()
    return str(caught.value)


@cuda.jit
def copy(a, out):
    i = cuda.grid(1)
    if i < a.size:
        out[i] = a[i]


@cuda.jit
def fill(a):
    a[cuda.grid(1)] = 0


@pytest.mark.usefixtures("each_tier")
@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float64])
def test_a_sum_in_shared_memory_must_be_zeroed(dtype):
    @cuda.jit
    def count(out, blocks_that_clear):
        total = cuda.shared.array(1, dtype)
        if cuda.threadIdx.x == 0 and cuda.blockIdx.x < blocks_that_clear:
            total[0] = 0
        cuda.syncthreads()
        cuda.atomic.add(total, 0, 1)
        cuda.syncthreads()
        out[cuda.blockIdx.x] = total[0]

    out = np.zeros(9, dtype)
    count[9, 64](out, 9)
    assert (out == 64).all()
    text = report(count, 9, 64, out, 8)
    assert "block (8, 0, 0)" in text
    assert "cuda.atomic.add(total, 0, 1)" in text
    assert "total = cuda.shared.array(1, dtype)" in text


@pytest.mark.parametrize("debug", [False, True])
def test_a_value_is_followed_from_its_read_to_its_use(debug):
    @cuda.jit(device=True)
    def add(s, i, j):
        return s[i] + s[j]

    @cuda.jit(debug=debug, opt=not debug)
    def total(a, out):
        s, t = cuda.shared.array(64, np.float32), cuda.threadIdx.x
        if t < a.size:
            s[t] = a[t]
        cuda.syncthreads()
        x = add(s, t % 32, t % 32 + 32)
        for step in (16, 8, 4, 2, 1):
            x += cuda.shfl_down_sync(-1, x, step)
        if t == 0:
            out[0] = x

    out = np.zeros(1, np.float32)
    total[1, 64](np.ones(64, np.float32), out)
    assert out[0] == 64
    text = report(total, 1, 64, np.ones(63, np.float32), out)
    assert all(code in text for code in ("out[0] = x", "return s[i] + s[j]", "x = add(s,", "252 bytes into"))


def test_a_value_that_is_discarded_does_no_harm():
    @cuda.jit
    def double(a, out):
        s, t = cuda.shared.array(64, np.float32), cuda.threadIdx.x
        if t < a.size:
            s[t] = a[t]
        cuda.syncthreads()
        x = 2 * s[t]
        cuda.syncthreads()
        s[63 - t] = x
        cuda.syncthreads()
        out[t] = s[63 - t] if t < a.size else -1

    out = np.zeros(64, np.float32)
    double[1, 64](np.ones(40, np.float32), out)
    assert out.tolist() == [2] * 40 + [-1] * 24


@pytest.mark.parametrize("use", ["decides a branch", "index", "printed", "atomic update"])
def test_each_use_is_named(use):
    @cuda.jit
    def uses(a, out):
        if use == "decides a branch":
            if a[0] > 0:
                out[0] = 1
        elif use == "index":
            out[a[0]] = 1
        elif use == "printed":
            print(a[0])
        else:
            cuda.atomic.add(out, 0, a[0])

    assert use in report(uses, 1, 1, cuda.device_array(1, np.int64), cuda.to_device(np.zeros(1, np.int64)))


@pytest.mark.parametrize("size", [4, 1000], ids=["in registers", "in memory"])
def test_a_local_array_starts_unset_each_time(size):
    @cuda.jit
    def sums(a, out, rounds_that_clear):
        for turn in range(out.size):
            total = cuda.local.array(size, np.float32)
            if turn < rounds_that_clear:
                total[:] = 0
            for k in range(size):
                total[k] += a[k]
            out[turn] = total[0] + total[size - 1]

    a, out = np.ones(size, np.float32), np.zeros(3, np.float32)
    sums[1, 1](a, out, 3)
    assert (out == 2).all()
    for rounds in (0, 2):
        text = report(sums, 1, 1, a, out, rounds)
        assert "total = cuda.local.array(size, np.float32)" in text
        assert "out[turn] = " in text


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.complex128])
def test_a_device_array_starts_unset(dtype):
    out = cuda.device_array(64, dtype)
    for _ in range(3):  # Also where it takes the place of one that was written.
        a = cuda.device_array(64, dtype)
        assert "out[i] = a[i]" in report(copy, 1, 64, a, out)
        fill[1, 32](a)
        copy[1, 64](a[:32], out)
        assert "thread (32, 0, 0)" in report(copy, 1, 64, a, out)
        fill[1, 64](a)
        copy[1, 64](a, out)
        del a
        cuda.synchronize()


@pytest.mark.parametrize("dtype", [np.uint8, np.int32])
def test_a_single_item_that_was_left_out(dtype):
    a = cuda.device_array(32, dtype)
    fill[1, 31](a)
    assert "thread (31, 0, 0)" in report(copy, 1, 32, a, cuda.device_array_like(a))


def test_a_temporary_on_the_heap_names_its_line():
    @cuda.jit
    def last(out, n):
        items = np.empty(n)
        items[0] = 1
        out[0] = items[n - 1]

    assert "items = np.empty(n)" in report(last, 1, 1, np.zeros(1), 1000)


def test_an_atomic_sum_in_a_device_array_must_be_zeroed():
    @cuda.jit
    def count(total):
        cuda.atomic.add(total, 0, 1)

    assert "atomically" in report(count, 4, 32, cuda.device_array(1, np.int32))


def test_copies_write_and_pass_on_what_is_unset():
    a, b, out = (cuda.device_array(64) for _ in range(3))
    a[:63].copy_to_device(np.zeros(63))
    b.copy_to_device(a)
    copy[1, 64](b[:63], out)
    assert "504 bytes into an allocation of 512 bytes" in report(copy, 1, 64, b, out)
    b[63] = 0
    copy[1, 64](b, out)
    assert not out.copy_to_host().any()


def test_views_of_unset_memory_may_be_copied():
    a = cuda.device_array((8, 8))
    a[:, ::2] = 0
    assert not a[:, ::2].copy_to_host().any()
    assert a[::2, 1:6].copy_to_host().shape == (4, 5)
    copy[1, 8](a[:, 2], cuda.device_array(8))
    report(copy, 1, 8, a[:, 3], cuda.device_array(8))


def test_a_transposing_copy_passes_on_what_is_unset():
    a, b = cuda.device_array((4, 5, 6)), cuda.device_array((4, 5, 6), order="F")
    a[1].copy_to_device(np.ones((5, 6)))
    b.copy_to_device(a)
    copy[1, 6](b[1, 2], cuda.device_array(6))
    report(copy, 1, 6, b[2, 2], cuda.device_array(6))


def test_a_gufunc_may_convert_an_output_that_is_unset():
    @cuda.guvectorize(["void(f8[:], f8[:])"], "(n)->(n)")
    def double(a, out):
        for i in range(a.size):
            out[i] = 2 * a[i]

    out = cuda.device_array((2, 3), np.float32)
    double(np.ones((2, 3)), out)
    assert (out.copy_to_host() == 2).all()


def test_a_pool_gives_unset_memory_and_a_fill_writes_it():
    device = core.Device()
    device.set_current()
    stream = device.create_stream()
    buffer = device.allocate(64, stream=stream)
    stream.sync()
    a = cuda.from_cuda_array_interface(
        {"shape": (16,), "typestr": "<i4", "data": (int(buffer.handle), False), "version": 3}, owner=buffer
    )
    report(copy, 1, 16, a, cuda.device_array_like(a))
    buffer.fill(0, stream=stream)
    stream.sync()
    out = np.ones(16, np.int32)
    copy[1, 16](a, out)
    assert not out.any()


@pytest.mark.parametrize("make", [cuda.managed_array, cuda.mapped_array])
def test_the_host_writes_its_memory_unseen(make):
    a, out = make(8), np.ones(8)
    a[:] = 0
    copy[1, 8](a, out)
    assert not out.any()


def test_a_launch_at_a_lower_level_may_have_written_anything(monkeypatch):
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "memory")
    a, out = cuda.device_array(8), np.ones(8)
    fill[1, 8](a)
    cuda.synchronize()
    later = cuda.device_array(9)
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "strict")
    copy[1, 8](a, out)
    assert not out.any()
    report(copy, 1, 8, later, out)


@pytest.mark.parametrize("length", [1, 40])
@pytest.mark.parametrize("start", ["global", "shared", "local"])
def test_padding_may_be_copied(start, length):
    record = np.dtype([("a", np.int8), ("b", np.float64, (length,)), ("c", np.int16)], align=True)

    @cuda.jit
    def build(scratch, out):
        if start == "global":
            made = scratch[0]
        elif start == "shared":
            made = cuda.shared.array(1, record)[0]
        else:
            made = cuda.local.array(1, record)[0]
        made.a, made.c = 1, 3
        made.b[:] = 2
        cuda.syncthreads()
        out[0] = made

    first, second = cuda.device_array(1, record), cuda.device_array(1, record)
    build[1, 1](cuda.device_array(1, record), first)
    copy[1, 1](first, second)
    got = second.copy_to_host()[0]
    assert (got["a"], got["b"].tolist(), got["c"]) == (1, [2] * length, 3)


SOURCE = """
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_load.cuh>
#define KERNEL extern "C" __global__ void
KERNEL heap(int* out, int n) {
  int* cells = static_cast<int*>(malloc(64));
  for (int i = 0; i < n; ++i) cells[i] = i;
  out[threadIdx.x] = cells[out[threadIdx.x] + 15];
  free(cells);
}
KERNEL local(int* out, int n) {
  int cells[16];
  for (int i = 0; i < n; ++i) cells[i] = i;
  out[threadIdx.x] = cells[out[threadIdx.x] + 15];
}
struct Packed { char tag; unsigned low : 3, high : 4; double x; };
KERNEL packed(int* out, int n) {
  __shared__ Packed made[32], copied[32];
  Packed& own = made[threadIdx.x];
  own.tag = 10, own.low = 5;
  if (n == 16) own.x = 0;
  __syncthreads();
  copied[threadIdx.x] = made[31 - threadIdx.x];
  __syncthreads();
  const Packed other = copied[31 - threadIdx.x];
  out[threadIdx.x] = other.tag + other.low + other.x;
}
KERNEL partial(int* out, int n) {
  __shared__ int cells[32];
  __shared__ cub::BlockReduce<int, 32>::TempStorage storage;
  if (threadIdx.x < n - 1) cells[threadIdx.x] = 1;
  __syncthreads();
  const int sum = cub::BlockReduce<int, 32>(storage).Sum(cells[threadIdx.x], 15);
  out[threadIdx.x] = __shfl_sync(-1, sum, 0);
}
"""


@pytest.fixture(scope="module")
def module(load_cuda):
    return load_cuda(SOURCE)


@pytest.mark.parametrize(("kernel", "lines"), [("heap", [6, 8]), ("local", [14]), ("packed", [26]), ("partial", [33])])
def test_in_cuda_cpp(module, kernel, lines):
    out = np.zeros(32, np.int32)
    module.launch(1, 32, out, np.int32(16), kernel=kernel)
    assert (out == 15).all()
    with pytest.raises(core.CUDAError, match="never written") as caught:
        module.launch(1, 32, np.zeros(32, np.int32), np.int32(15), kernel=kernel)
    assert all(f"source.cu:{line}\n" in f"{caught.value}\n" for line in lines), caught.value
