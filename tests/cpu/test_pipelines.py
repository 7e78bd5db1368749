"""Asynchronous copies that feed products, against NumPy, and what the CPU device makes of a missing wait."""

import numpy as np
import pytest
from cupola import core, cuda
from cupola.core.utils import StridedMemoryView

COMMON = r"""
#define KERNEL extern "C" __global__ void
struct alignas(64) Map { char bytes[128]; };
extern __shared__ __align__(1024) char room[];
__device__ unsigned shared(const void* p) { return __cvta_generic_to_shared(p); }
#define PTX(text, ...) asm volatile(text :: __VA_ARGS__ : "memory")
__device__ void await(unsigned barrier, unsigned parity) {
  PTX("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }",
      "r"(barrier), "r"(parity));
}
"""

# A warpgroup fetches, and two multiply 64 rows each. B has N as its contiguous axis. The result leaves by a tensor map.
PRODUCT = r"""
enum { none, frees_early, skips_full, expects_more };
KERNEL k(const __grid_constant__ Map a, const __grid_constant__ Map b, const __grid_constant__ Map c,
         int steps, int bug) {
  constexpr unsigned slots = 2, a_bytes = 128 * 64 * 2, bytes = a_bytes + 64 * 16 * 2;
  const unsigned out = shared(room) + slots * bytes, full = out + 128 * 16 * 4, empty = full + 8 * slots;
  const unsigned group = threadIdx.x / 128, t = threadIdx.x % 128, row = 128 * blockIdx.x, column = 16 * blockIdx.y;
  if (threadIdx.x < slots) {
    PTX("mbarrier.init.shared::cta.b64 [%0], 1;", "r"(full + 8 * t));
    PTX("mbarrier.init.shared::cta.b64 [%0], 2; fence.mbarrier_init.release.cluster;", "r"(empty + 8 * t));
    PTX("prefetch.tensormap [%0];", "l"(&a));
  }
  __syncthreads();
  if (group == 2) {
    unsigned elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
    for (int step = 0; step < steps && t < 32 && elected; ++step) {
      const unsigned slot = step % slots, to = shared(room) + slot * bytes;
      await(empty + 8 * slot, step / slots + 1 & 1);
      PTX("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;",
          "r"(full + 8 * slot), "r"(bytes + 16 * (bug == expects_more)));
#define FETCH "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
      PTX(FETCH, "r"(to), "l"(&a), "r"(64 * step), "r"(row), "r"(full + 8 * slot));
      PTX(FETCH, "r"(to + a_bytes), "l"(&b), "r"(column), "r"(64 * step), "r"(full + 8 * slot));
    }
    return;
  }
  float d[8] = {};
  const auto release = [&](int step) {
    if (t == 0) PTX("mbarrier.arrive.shared::cta.b64 _, [%0];", "r"(empty + step % slots * 8));
  };
#define SUMS "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]), "+f"(d[6]), "+f"(d[7])
  for (int step = 0; step < steps; ++step) {
    const unsigned slot = step % slots, from = shared(room) + slot * bytes;
    if (bug != skips_full) await(full + 8 * slot, step / slots & 1);
    asm volatile("wgmma.fence.sync.aligned;" : SUMS :: "memory");
    for (int k = 0; k < 4; ++k) {
      const unsigned long long left = (from + group * 8192 + 32 * k & 0x3ffff) >> 4 | 64ULL << 32 | 1ULL << 62;
      const unsigned long long right = (from + a_bytes + 512 * k & 0x3ffff) >> 4 | 16ULL << 32 | 3ULL << 62;
      asm volatile("wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7}, %8, %9, "
                   "1, 1, 1, 0, 1;" : SUMS : "l"(left), "l"(right) : "memory");
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    if (bug == frees_early) release(step);
    asm volatile("wgmma.wait_group.sync.aligned 1;" : SUMS :: "memory");
    if (bug != frees_early && step > 0) release(step - 1);
  }
  asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS :: "memory");
  for (int i = 0; i < 8; ++i) {
    const unsigned at = (64 * group + t / 32 * 16 + t % 32 / 4 + i / 2 % 2 * 8) * 16 + i / 4 * 8 + t % 4 * 2 + i % 2;
    PTX("st.shared.f32 [%0], %1;", "r"(out + 4 * at), "f"(d[i]));
  }
  PTX("fence.proxy.async; bar.sync %0, 256;", "n"(1));
  if (threadIdx.x == 0) {
    PTX("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3]; cp.async.bulk.commit_group;"
        "cp.async.bulk.wait_group.read 0;", "l"(&c), "r"(column), "r"(row), "r"(out));
  }
}
"""

COPIES = r"""
// Each thread copies a part of 16 bytes twice, in two groups, and reads its neighbour's.
template <int pending>
__device__ void stage(const int4* in, int4* out) {
  const unsigned t = threadIdx.x;
  for (int i = 0; i < 2; ++i) {
    PTX("cp.async.cg.shared.global [%0], [%1], 16, %2; cp.async.commit_group;",
        "r"(shared(room) + 16 * (64 * i + t)), "l"(in + 64 * i + t), "r"(t % 5 * 4));
  }
  PTX("cp.async.wait_group %0;", "n"(pending));
  __syncthreads();
  for (int i = 0; i < 2; ++i) out[64 * i + (t ^ 33)] = reinterpret_cast<int4*>(room)[64 * i + (t ^ 33)];
  asm volatile("cp.async.wait_all;");
}
KERNEL awaits_both(const int4* in, int4* out) { stage<0>(in, out); }
KERNEL awaits_one(const int4* in, int4* out) { stage<1>(in, out); }

// The same memory is stored twice, and changed in between.
KERNEL stores(int* out, int waits) {
  for (int i = 0; i < 2; ++i) {
    for (int j = 0; j < 4; ++j) reinterpret_cast<int*>(room)[j] = 4 * i + j;
    PTX("fence.proxy.async; cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 16; cp.async.bulk.commit_group;",
        "l"(out + 4 * i), "r"(shared(room)));
    if (waits) asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
  }
}

// Each block fetches one half of a tile for both, and then tells the other that it has read it.
KERNEL __cluster_dims__(2) multicast(const __grid_constant__ Map map, int* out) {
  const unsigned full = shared(room) + 2048, done = full + 8, rank = blockIdx.x, t = threadIdx.x;
  if (t == 0) {
    PTX("mbarrier.init.shared::cta.b64 [%0], 1; mbarrier.init.shared::cta.b64 [%1], 32;"
        "fence.mbarrier_init.release.cluster;", "r"(full), "r"(done));
  }
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
  if (t == 0) {
    PTX("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 2048;"
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
        "[%1], [%2, {%3, %4}], [%0], %5;",
        "r"(full), "r"(shared(room) + 1024 * rank), "l"(&map), "r"(0), "r"(8 * rank), "h"((short)3));
  }
  await(full, 0);
  for (int i = t; i < 512; i += 32) out[512 * rank + i] = reinterpret_cast<int*>(room)[i];
  PTX("{ .reg .b32 far; mapa.shared::cluster.u32 far, %0, %1; "
      "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [far]; }", "r"(done), "r"(rank ^ 1));
  await(done, 0);
}

KERNEL five_axes(const __grid_constant__ Map map, short* out, int x) {
  const unsigned full = shared(room) + 1024;
  PTX("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async;"
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 512;"
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%1], [%2, {%3, %4, %5, %4, %5}], [%0];",
      "r"(full), "r"(shared(room)), "l"(&map), "r"(x), "r"(1), "r"(-1));
  await(full, 0);
  for (int i = 0; i < 256; ++i) out[i] = reinterpret_cast<short*>(room)[i];
}
"""


@pytest.fixture(scope="module")
def module(load_cuda):
    if core.Device().compute_capability != (9, 0):
        pytest.skip("needs compute capability 9.0")
    return load_cuda(COMMON + PRODUCT + COPIES, arch="sm_90a")


@pytest.fixture(params=["off", "memory", "strict"])
def each_level(request, monkeypatch):
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", request.param)


def tensor_map(array, box, swizzle=None):
    cuda.synchronize()
    options = {"swizzle": core.TensorMapSwizzle[f"SWIZZLE_{swizzle}B"]} if swizzle else {}
    return StridedMemoryView.from_any_interface(array, -1).as_tensor_map(box, **options)


def multiply(module, bug=0):
    """What the kernel leaves in a larger array, and what it should."""
    m, n, k = 150, 28, 300  # A row ends at a multiple of 16 bytes, as a GPU's tensor store needs.
    random = np.random.default_rng(0)
    a, b = random.integers(-4, 5, (m, 304)).astype("f2"), random.integers(-4, 5, (k, 32)).astype("f2")
    expected = np.full((m + 1, 32), 0.5, "f4")
    on_device = [cuda.to_device(each) for each in (a, b, expected)]
    expected[:m, :n] = a[:, :k].astype("f4") @ b[:, :n].astype("f4")
    maps = [
        tensor_map(on_device[0][:, :k], (128, 64), 128),
        tensor_map(on_device[1][:, :n], (64, 16), 32),
        tensor_map(on_device[2][:m, :n], (128, 16)),
    ]
    module.launch((2, 2), 384, *maps, np.int32(-(-k // 64)), np.int32(bug), shmem_size=46080)
    return on_device[2].copy_to_host(), expected


@pytest.mark.usefixtures("each_level", "each_tier")
def test_a_product_with_specialised_warps(module):
    np.testing.assert_array_equal(*multiply(module))


@pytest.mark.cpu
@pytest.mark.parametrize(
    ("bug", "level", "message"),
    [
        (1, "memory", "a factor of a running wgmma was overwritten"),
        (2, "race", "data race in shared memory"),
        (3, "memory", "deadlock: an mbarrier still lacks 0 arrivals and 16 bytes"),
    ],
)
def test_a_broken_pipeline_is_reported(module, monkeypatch, bug, level, message):
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", level)
    with pytest.raises(Exception, match=message):
        multiply(module, bug)


def stage(module, kernel):
    values = np.arange(512, dtype="i4").reshape(2, 64, 4)
    out = np.zeros_like(values)
    module.launch(1, 64, values, out, kernel=kernel, shmem_size=2048)
    return out, np.where(np.arange(4) < np.arange(64)[:, None] % 5, values, 0)


@pytest.mark.usefixtures("each_level", "each_tier")
def test_groups_of_copies_are_padded_with_zeros(module):
    np.testing.assert_array_equal(*stage(module, "awaits_both"))


@pytest.mark.cpu
def test_a_group_that_is_not_awaited_has_not_arrived(module, monkeypatch):
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "memory")
    out, expected = stage(module, "awaits_one")
    assert (out[0] == expected[0]).all() and (out[1] == -1).any()
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "race")
    with pytest.raises(Exception, match="data race in shared memory"):
        stage(module, "awaits_one")


@pytest.mark.parametrize("waits", [1, pytest.param(0, marks=pytest.mark.cpu)])
def test_a_store_reads_its_source_until_it_is_awaited(module, monkeypatch, waits):
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "memory")
    out = np.zeros(8, "i4")
    module.launch(1, 1, out, np.int32(waits), kernel="stores", shmem_size=16)
    assert out.tolist() == ([*range(8)] if waits else [4, 5, 6, 7] * 2)


@pytest.mark.usefixtures("each_level")
def test_a_tile_goes_to_both_blocks_of_a_cluster(module):
    values, out = np.arange(512, dtype="i4").reshape(16, 32), np.zeros((2, 16, 32), "i4")
    tile = tensor_map(cuda.to_device(values), (8, 32))
    module.launch(2, 32, tile, out, kernel="multicast", shmem_size=2064)
    np.testing.assert_array_equal(out, [values, values])


def load_five_axes(module, x):
    values, out = np.arange(1, 385, dtype="u2").reshape(2, 2, 2, 2, 24), np.zeros((2, 2, 2, 2, 16), "u2")
    tile = tensor_map(cuda.to_device(values)[..., :19], out.shape)
    module.launch(1, 1, tile, out, np.int32(x), kernel="five_axes", shmem_size=1032)
    return out, np.pad(values[..., :19], [(1, 1)] * 4 + [(8, 16)])[:2, 2:, :2, 2:, x + 8 : x + 24]


@pytest.mark.parametrize("x", [-8, 8, 16])
def test_a_tile_of_five_axes_is_padded_on_every_side(module, x):
    np.testing.assert_array_equal(*load_five_axes(module, x))


@pytest.mark.cpu
def test_a_tile_starts_at_a_multiple_of_16_bytes(module):
    with pytest.raises(Exception, match="starts at element 3 of a row"):
        load_five_axes(module, 3)
