"""Optimised kernels run in phases, from one wait to the next. Each kernel here keeps something across a wait."""

import numpy as np
import pytest

SOURCE = r"""
#define KERNEL extern "C" __global__ void
#define ALL 0xffffffff
#define SIZE (blockDim.x * blockDim.y * blockDim.z)
#define RANK (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z))

__device__ __noinline__ long long twice(const long long* p) { return 2 * *p; }

// Registers of each width, a local array and a call, around barriers of which some are skipped by all.
KERNEL widths(long long* data, int turns) {
  __shared__ long long cells[1024];
  data += blockIdx.x * SIZE;
  long long wide = data[RANK], history[4] = {};
  short narrow = wide;
  bool odd = wide & 1;
  for (int turn = 0; turn < turns; ++turn) {
    history[turn % 4] += wide;
    if (turn % 3 == 2) continue;
    cells[RANK] = wide;
    __syncthreads();
    if (odd) wide += cells[SIZE - 1 - RANK]; else narrow += 3;
    odd ^= __syncthreads_count(wide % 5 == 0) & 1;
  }
  data[RANK] = wide + narrow + twice(history + turns % 4);
}

// Whole warps, halves of one, and then only the first warp.
KERNEL shuffles(long long* data, int) {
  __shared__ long long sums[32];
  data += blockIdx.x * SIZE;
  long long sum = data[RANK];
  for (int step = 1; step < 16; step *= 2) sum += __shfl_xor_sync(0xffffu << (RANK & 16), sum, step);
  data[RANK] = sum;
  sum += __shfl_xor_sync(ALL, sum, 16);
  if (RANK % 32 == 0) sums[RANK / 32] = sum;
  __syncthreads();
  if (RANK >= 32) return;
  sum = RANK < SIZE / 32 ? sums[RANK] : 0;
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(ALL, sum, step);
  if (RANK == 0) data[0] = sum;
}

KERNEL strided(long long* data, int n) {
  long long sum = 0;
  for (int i = blockIdx.x * SIZE + RANK; i < n; i += gridDim.x * SIZE) {
    if (data[i] % 7 == 0) break;
    data[i] = sum += data[i];
  }
}

// Some threads end halfway, and the others go on without them.
KERNEL dwindling(long long* data, int turns) {
  data += blockIdx.x * SIZE;
  long long value = data[RANK];
#pragma unroll 1
  for (int turn = 0; turn < turns; ++turn) {
    if (turn > 1 && RANK % 5 == turn) return;
    value += __syncthreads_count(1) + __popc(__ballot_sync(ALL, 1));
    data[RANK] = value;
  }
}

// Each thread waits for the one after it, the last for the next block. Some have a warp operation to finish first.
KERNEL relay(volatile long long* data, int lanes) {
  int i = blockIdx.x * SIZE + RANK;
  __syncthreads();
  if (RANK % 32 >= lanes) {
    data[i] = 0;
    return;
  }
  int step = __popc(__ballot_sync(ALL, 1));
  while (data[i + 1] < 0) {}
  data[i] = data[i + 1] + step;
}

// One load goes to different allocations, and what is stored depends on what was there.
KERNEL either(long long* data, long long* other) {
  int i = blockIdx.x * SIZE + RANK;
  data[i] += (i % 3 ? data : other)[i];
}
"""

SHAPES = [(96, 1, 1), (12, 4, 2)]
BLOCKS = 3


@pytest.fixture(scope="module")
def compiled(load_cuda):
    return load_cuda(SOURCE)


@pytest.fixture(params=["off", "memory"])
def run(request, compiled, monkeypatch):
    monkeypatch.setenv("CUPOLA_CPU_OPTIMIZE", "always")
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", request.param)
    module = compiled.reloaded()

    def check(kernel, data, argument, expected):
        for shape in SHAPES:
            result = data.copy()
            module.launch(BLOCKS, shape, result, argument, kernel=kernel)
            np.testing.assert_array_equal(result, expected)

    return check


def numbers(*shape):
    return np.random.default_rng(0).integers(0, 1000, shape)


def test_registers_and_local_memory_outlast_barriers(run):
    data = numbers(BLOCKS, 96)
    wide, narrow, odd, history = data.copy(), data.copy(), data % 2 == 1, np.zeros((4, *data.shape), int)
    for turn in range(7):
        history[turn % 4] += wide
        if turn % 3 != 2:
            wide, narrow = np.where(odd, wide + wide[:, ::-1], wide), np.where(odd, narrow, narrow + 3)
            odd ^= (wide % 5 == 0).sum(1, keepdims=True) % 2 == 1
    run("widths", data, np.int32(7), wide + narrow + 2 * history[7 % 4])


def test_warp_operations_among_some_threads(run):
    data = numbers(BLOCKS, 96)
    expected = data.reshape(BLOCKS, -1, 16).sum(2).repeat(16, 1)
    expected[:, 0] = data.sum(1)
    run("shuffles", data, np.int32(0), expected)


def test_threads_leave_a_strided_loop_at_different_turns(run):
    data = numbers(6, BLOCKS * 96)
    reached = np.logical_and.accumulate(data % 7 != 0) & (np.arange(data.size).reshape(data.shape) < 1500)
    run("strided", data, np.int32(1500), np.where(reached, data.cumsum(0), data))


def test_threads_go_on_after_others_have_ended(run):
    data = numbers(BLOCKS, 96)
    expected, live = data.copy(), np.ones(96, bool)
    for turn in range(5):
        live &= (turn <= 1) | (np.arange(96) % 5 != turn)
        expected += live * (live.sum() + live.reshape(-1, 32).sum(1).repeat(32))
    run("dwindling", data, np.int32(5), expected)


@pytest.mark.parametrize("lanes", [32, 20])
def test_threads_spin_until_others_have_written(run, lanes):
    expected = np.zeros(BLOCKS * 96 + 1, int)
    for i in reversed(range(BLOCKS * 96)):
        expected[i] = (i % 32 < lanes) * (expected[i + 1] + lanes)
    run("relay", np.append(np.full(BLOCKS * 96, -1), 0), np.int32(lanes), expected)


def test_a_thread_whose_access_needs_a_closer_look_runs_once(run):
    data = numbers(BLOCKS * 96)
    other = data[::-1].copy()
    run("either", data, other, data + np.where(np.arange(data.size) % 3, data, other))
