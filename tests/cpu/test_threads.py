"""Threads that work together: barriers, warps, locks, grids and clusters."""

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("each_tier")

SOURCE = r"""
#define KERNEL extern "C" __global__ void
#define ALL 0xffffffff

KERNEL indices(int* out) {
  int block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  int thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  int i = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[i] = i;
}

KERNEL reverse(int* data, int n) {
  extern __shared__ int cells[];
  if (threadIdx.x >= n) return;
  cells[threadIdx.x] = data[blockIdx.x * n + threadIdx.x];
  __syncthreads();
  data[blockIdx.x * n + threadIdx.x] = cells[n - 1 - threadIdx.x];
}

// The compiler makes one store of the two, which the early return then seems to go around the barrier to.
KERNEL reverse_and_pad(int* data, int n) {
  int t = threadIdx.x;
  if (t >= n) {
    data[t] = 0;
    return;
  }
  int value = data[n - 1 - t];
  __syncthreads();
  data[t] = value;
}

KERNEL leave_in_turn(int* out) {
#pragma unroll 1
  for (int turn = 0; turn < 40; ++turn) {
    if (threadIdx.x == turn) return;
    out[threadIdx.x] += __syncthreads_count(1);
  }
}

KERNEL in_step(int* data) {
  __shared__ volatile int s[64];
  int t = threadIdx.x;
  s[t] = data[t];
  __syncthreads();
  if (t < 32) {
    s[t] += s[t + 32]; s[t] += s[t + 16]; s[t] += s[t + 8]; s[t] += s[t + 4]; s[t] += s[t + 2]; s[t] += s[t + 1];
  }
  if (t == 0) data[0] = s[0];
}

__device__ __noinline__ unsigned lanes() { return __activemask(); }

KERNEL active(unsigned* out, int turns) {
  int t = threadIdx.x;
  out += 8 * t;
  out[0] = __activemask();
  if (t % 2) out[1] = __activemask();
  out[2] = __activemask();
#pragma unroll 1
  for (int i = 0; i < turns; ++i) {
    if (t % 3 == i) out[3] = __activemask();
  }
  if (t < 5) out[4] = lanes();
  out[5] = lanes();
}

KERNEL halves(int* out) {
  unsigned mask = threadIdx.x % 32 < 16 ? 0xffff : 0xffff0000;
  if (threadIdx.x % 32 < 16) out[threadIdx.x] = __reduce_add_sync(mask, threadIdx.x);
  else out[threadIdx.x] = __shfl_sync(mask, threadIdx.x, 3, 16);
}

KERNEL ballot_after_exit(unsigned* out) {
  if (threadIdx.x % 4 == 3) return;
  out[threadIdx.x] = __ballot_sync(ALL, true);
}

KERNEL lock(int* state) {
  while (atomicCAS(state, 0, 1) != 0) {}
  __threadfence();
  *(volatile int*)(state + 1) += 1;
  __threadfence();
  atomicExch(state, 0);
}

// Each thread waits for the one after it, so the last must run first.
KERNEL relay(volatile int* turn, int* order) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int wanted = gridDim.x * blockDim.x - 1 - i;
  while (*turn != wanted) {}
  order[wanted] = i;
  *turn = wanted + 1;
}

KERNEL producer_and_consumer(int* out) {
  __shared__ int cells[32];
  for (int turn = 0; turn < 5; ++turn) {
    if (threadIdx.x < 32) {
      cells[threadIdx.x] = turn * threadIdx.x;
      asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory");
    } else if (threadIdx.x < 64) {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      out[threadIdx.x - 32] += cells[63 - threadIdx.x];
      asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
}

__device__ __noinline__ void leave_if(bool condition) {
  if (condition) asm volatile("exit;");
}

KERNEL exit_from_callee(int* out) {
  leave_if(threadIdx.x % 2);
  out[threadIdx.x] = __syncthreads_count(1);
}

KERNEL nap(unsigned long long* out) {
  unsigned long long start, end;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do {
    __nanosleep(20000);
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(end));
  } while (end - start < 100000);
  out[blockIdx.x * blockDim.x + threadIdx.x] = end - start;
}
"""

GROUPS = r"""
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/barrier>
namespace cg = cooperative_groups;
#define KERNEL extern "C" __global__ void

KERNEL rotate(int* data, int turns) {
  cg::grid_group grid = cg::this_grid();
  int i = grid.thread_rank();
  for (int turn = 0; turn < turns; ++turn) {
    int next = data[(i + 1) % grid.size()];
    grid.sync();
    data[i] = next;
    grid.sync();
  }
}

KERNEL tiles(int* out) {
  cg::thread_block block = cg::this_thread_block();
  int t = threadIdx.x;
  out[3 * t] = cg::inclusive_scan(cg::tiled_partition<8>(block), t);
  out[3 * t + 1] = cg::reduce(cg::tiled_partition<64>(block), t, cg::plus<int>());
  out[3 * t + 1] += cg::inclusive_scan(cg::tiled_partition<128>(block), 1) - t - 1;
  if (t % 3 == 0) out[3 * t + 2] = cg::coalesced_threads().thread_rank();
}

KERNEL staged(int* data) {
  __shared__ alignas(16) int cells[128];
  cg::thread_block block = cg::this_thread_block();
  cg::memcpy_async(block, cells, data, cuda::aligned_size_t<16>(sizeof cells));
  cg::wait(block);
  data[threadIdx.x] = cells[127 - threadIdx.x];
}

KERNEL bulk(int* data) {
  __shared__ alignas(16) int cells[128];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (threadIdx.x == 0) init(&barrier, blockDim.x);
  __syncthreads();
  cuda::memcpy_async(cg::this_thread_block(), cells, data, cuda::aligned_size_t<16>(sizeof cells), barrier);
  barrier.arrive_and_wait();
  data[threadIdx.x] = cells[127 - threadIdx.x];
}

KERNEL neighbours(int* out) {
  __shared__ int cells[32];
  cg::cluster_group cluster = cg::this_cluster();
  cells[threadIdx.x] = 100 * blockIdx.x + threadIdx.x;
  cluster.sync();
  out[32 * blockIdx.x + threadIdx.x] = cluster.map_shared_rank(cells, (cluster.block_rank() + 1) % 4)[threadIdx.x];
  cluster.sync();
}
"""

CUB = r"""
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

extern "C" __global__ void k(float* keys, long long* sums) {
  using Sort = cub::BlockRadixSort<float, 128, 2>;
  using Scan = cub::BlockScan<long long, 128>;
  using Reduce = cub::BlockReduce<long long, 128>;
  __shared__ union { Sort::TempStorage sort; Scan::TempStorage scan; Reduce::TempStorage reduce; } storage;
  float mine[2] = {keys[2 * threadIdx.x], keys[2 * threadIdx.x + 1]};
  Sort(storage.sort).Sort(mine);
  keys[2 * threadIdx.x] = mine[0], keys[2 * threadIdx.x + 1] = mine[1];
  __syncthreads();
  Scan(storage.scan).InclusiveSum(sums[threadIdx.x], sums[threadIdx.x]);
  __syncthreads();
  long long total = Reduce(storage.reduce).Sum(threadIdx.x);
  if (threadIdx.x == 0) sums[128] = total;
}
"""


@pytest.fixture(scope="module")
def compiled(load_cuda):
    return load_cuda(SOURCE), load_cuda(GROUPS), load_cuda(CUB)


@pytest.fixture(params=["memory", "race"])
def modules(request, compiled, monkeypatch):
    """None of these kernels may give the checks anything to report."""
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", request.param)
    return [module.reloaded() for module in compiled]


@pytest.fixture
def plain(modules):
    return modules[0]


@pytest.fixture
def groups(modules):
    return modules[1]


def run(module, kernel, grid, block, data, *rest, **options):
    module.launch(grid, block, data, *rest, kernel=kernel, **options)
    return data.tolist()


def ints(count):
    return np.zeros(count, np.int32)


def ramp(count):
    return np.arange(count, dtype=np.int32)


def test_every_thread_of_a_grid_runs_once(plain):
    assert run(plain, "indices", (5, 3, 2), (19, 2, 3), ints(30 * 114)) == list(range(30 * 114))


@pytest.mark.parametrize("n", [1, 45, 1024])
def test_threads_that_returned_early_count_as_arrived(plain, n):
    got = run(plain, "reverse", 3, 1024, ramp(3 * n), np.int32(n), shmem_size=4 * n)
    assert got == ramp(3 * n).reshape(3, n)[:, ::-1].ravel().tolist()


def test_an_early_return_may_end_as_the_kernel_does(plain):
    assert run(plain, "reverse_and_pad", 1, 64, ramp(64), np.int32(40)) == [*range(39, -1, -1), *[0] * 24]


def test_threads_may_leave_a_loop_of_barriers(plain):
    assert run(plain, "leave_in_turn", 1, 64, ints(64)) == [sum(63 - i for i in range(min(t, 40))) for t in range(64)]


def test_a_warp_stays_in_step_through_volatile_shared_memory(plain):
    assert run(plain, "in_step", 1, 64, ramp(64))[0] == sum(range(64))


def test_activemask_follows_divergence_and_reconvergence(plain):
    def mask(t, belongs):
        return sum(1 << lane for lane in range(30) if belongs(lane) == belongs(t))

    everyone = 2**30 - 1
    got = np.reshape(run(plain, "active", 1, 30, ints(8 * 30), np.int32(3)), (30, 8))
    for t in range(30):
        odd, third = mask(t, lambda lane: lane % 2), mask(t, lambda lane: lane % 3)
        assert got[t, :6].tolist() == [everyone, odd * (t % 2), everyone, third, 31 * (t < 5), everyone]


def test_parts_of_a_warp_operate_on_their_own(plain):
    assert run(plain, "halves", 1, 64, ints(64)) == [120] * 16 + [19] * 16 + [632] * 16 + [51] * 16


def test_a_warp_operation_leaves_out_lanes_that_have_ended(plain):
    assert run(plain, "ballot_after_exit", 1, 32, ints(32)) == [0x7777_7777, 0x7777_7777, 0x7777_7777, 0] * 8


def test_ptx_from_before_sm_70_shuffles_and_votes_among_active_lanes(load_ptx):
    module = load_ptx(
        """.entry k(.param .u64 out) { .reg .b64 p; .reg .b32 t, next, votes; .reg .pred leaves;
        mov.u32 t, %tid.x; ld.param.u64 p, [out]; mad.wide.u32 p, t, 8, p;
        setp.ge.u32 leaves, t, 20; @leaves ret;
        shfl.bfly.b32 next, t, 1, 31; vote.ballot.b32 votes, !leaves; st.v2.b32 [p], {next, votes}; }""",
        ".version 6.0\n.target sm_60\n.address_size 64\n",
    )
    assert run(module, "k", 1, 32, ints((20, 2))) == [[t ^ 1, 2**20 - 1] for t in range(20)]


def test_threads_take_turns_at_a_lock(plain):
    assert run(plain, "lock", 8, 96, ints(2)) == [0, 8 * 96]


def test_a_thread_may_wait_for_one_of_a_later_block(plain):
    order = ints(6 * 34)
    plain.launch(6, 34, ints(1), order, kernel="relay")
    assert order.tolist() == list(range(6 * 34))[::-1]


def test_named_barriers_join_some_warps(plain):
    assert run(plain, "producer_and_consumer", 1, 96, ints(32)) == [10 * (31 - t) for t in range(32)]


def test_exit_ends_a_thread_from_inside_a_function(plain):
    assert run(plain, "exit_from_callee", 1, 70, ints(70)) == [35, 0] * 35


def test_time_passes_while_threads_sleep(plain):
    assert min(run(plain, "nap", 3, 40, np.zeros(120, np.uint64))) >= 100_000


def test_a_cooperative_grid_synchronises(groups):
    got = run(groups, "rotate", 2, 70, ramp(140), np.int32(9), is_cooperative=True)
    assert got == np.roll(ramp(140), -9).tolist()


def test_tiles_and_coalesced_groups(groups):
    got = np.reshape(run(groups, "tiles", 1, 128, ints(3 * 128)), (128, 3))
    t = ramp(128)
    assert (got[:, 0] == t.reshape(-1, 8).cumsum(1).ravel()).all()
    assert (got[:, 1] == t.reshape(-1, 64).sum(1).repeat(64)).all()
    assert got[::3, 2].tolist() == [i % 32 // 3 for i in range(0, 128, 3)]


@pytest.mark.parametrize("kernel", ["staged", "bulk"])
def test_asynchronous_copies(groups, kernel):
    assert run(groups, kernel, 1, 128, ramp(128)) == list(range(128))[::-1]


def test_blocks_of_a_cluster_share_memory(groups):
    got = run(groups, "neighbours", 2, 32, ints(8 * 32), cluster=4)
    assert got == [100 * (b // 4 * 4 + (b + 1) % 4) + t for b in range(8) for t in range(32)]


def test_cub_block_algorithms(modules):
    keys = np.random.default_rng(0).normal(size=256).astype(np.float32)
    sums = np.arange(129) << 33
    expected = np.sort(keys).tolist(), [*sums[:128].cumsum(), sum(range(128))]
    modules[2].launch(1, 128, keys, sums)
    assert (keys.tolist(), sums.tolist()) == expected
