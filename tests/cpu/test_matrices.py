"""The matrix instructions of a warp, against NumPy. The numbers are small and whole, so every sum is exact."""

import ml_dtypes
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("each_tier")

# Factors, sums, M, N, K, and the layouts of A, B and C.
WMMA = [
    ("half", "float", 16, 16, 16, "row", "col", "row"),
    ("half", "half", 32, 8, 16, "col", "row", "col"),
    ("__nv_bfloat16", "float", 8, 32, 16, "row", "row", "col"),
    ("signed char", "int", 16, 16, 16, "col", "col", "row"),
    ("precision::tf32", "float", 16, 16, 8, "row", "row", "row"),
    ("double", "double", 8, 8, 4, "row", "col", "col"),
]
DTYPES = {"half": "f2", "float": "f4", "__nv_bfloat16": ml_dtypes.bfloat16, "signed char": "i1", "int": "i4"}
DTYPES |= {"precision::tf32": "f4", "double": "f8"}
STRIDE = 48

SOURCE = r"""
#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;
#define KERNEL extern "C" __global__ void

template <class In, class Out, int m, int n, int k, class A, class B>
__device__ void twice(void* a, void* b, void* c, layout_t layout) {
  fragment<matrix_a, m, n, k, In, A> left;
  fragment<matrix_b, m, n, k, In, B> right;
  fragment<accumulator, m, n, k, Out> sum;
  using Stored = typename helper_traits<In>::fill_argument_type;
  load_matrix_sync(left, (Stored*)a, 48);
  load_matrix_sync(right, (Stored*)b, 48);
  load_matrix_sync(sum, (Out*)c, 48, layout);
  mma_sync(sum, left, right, sum);
  for (Out& x : sum.x) x += x;
  store_matrix_sync((Out*)c, sum, 48, layout);
}

// A goes through ldmatrix as it is, B transposed, and the product back through stmatrix.
KERNEL staged(half* a, half* b, half* d, unsigned* transposed) {
  __shared__ alignas(16) half left[16][16], right[16][8], out[16][8];
  int lane = threadIdx.x;
  for (int i = lane; i < 256; i += 32) left[i / 16][i % 16] = a[i];
  for (int i = lane; i < 128; i += 32) right[i / 8][i % 8] = b[i];
  __syncwarp();
  auto shared = [](void* p) { return (unsigned)__cvta_generic_to_shared(p); };
  asm volatile("{ .reg .b32 a<4>, b<2>, d<2>, zero; mov.b32 zero, 0;"
               "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {a0, a1, a2, a3}, [%1];"
               "ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {b0, b1}, [%2];"
               "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {d0, d1}, {a0, a1, a2, a3}, {b0, b1}, {zero, zero};"
               "movmatrix.sync.aligned.m8n8.trans.b16 %0, d0;"
               "stmatrix.sync.aligned.m8n8.x2.shared.b16 [%3], {d0, d1}; }"
               : "=r"(transposed[lane])
               : "r"(shared(&left[lane % 16][lane / 16 * 8])), "r"(shared(right[lane % 16])),
                 "r"(shared(out[lane % 16]))
               : "memory");
  __syncwarp();
  for (int i = lane; i < 128; i += 32) d[i] = out[i / 8][i % 8];
}
""" + "".join(
    f"KERNEL wmma{i}(void* a, void* b, void* c) {{ twice<{factor}, {total}, {m}, {n}, {k}, {a}_major, {b}_major>"
    f"(a, b, c, mem_{c}_major); }}\n"
    for i, (factor, total, m, n, k, a, b, c) in enumerate(WMMA)
)


@pytest.fixture(scope="module")
def compiled(load_cuda):
    return load_cuda(SOURCE)


@pytest.fixture
def module(compiled, monkeypatch):
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "race")
    return compiled.reloaded()


def numbers(*shape):
    return np.random.default_rng(shape).integers(-4, 5, shape)


@pytest.mark.parametrize("index", range(len(WMMA)), ids=[f"{row[0]}-{row[1]}" for row in WMMA])
def test_wmma(module, index):
    factor, total, m, n, k, *layouts = WMMA[index]
    stored = [numbers(32 + i, STRIDE).astype(DTYPES[name]) for i, name in enumerate((factor, factor, total))]
    a, b, c = (x if layout == "row" else x.T for x, layout in zip(stored, layouts, strict=True))
    expected = c.astype(float)
    expected[:m, :n] = 2 * (expected[:m, :n] + a[:m, :k].astype(float) @ b[:k, :n].astype(float))
    module.launch(1, 32, *stored, kernel=f"wmma{index}")
    np.testing.assert_array_equal(c, expected)


def test_matrices_move_between_shared_memory_and_registers(module):
    a, b = numbers(16, 16).astype("f2"), numbers(16, 8).astype("f2")
    d, transposed = np.zeros((16, 8), "f2"), np.zeros((8, 8), "f2")
    module.launch(1, 32, a, b, d, transposed, kernel="staged")
    np.testing.assert_array_equal(d, a @ b)
    np.testing.assert_array_equal(transposed, d[:8].T)


def spread(matrix, run):
    """For each lane, its elements: `run` neighbours from each tile of 8 rows, the tiles counted downwards first."""
    rows, columns = matrix.shape
    tiles = matrix.reshape(rows // 8, 8, columns // (4 * run), 4, run)
    return np.ascontiguousarray(tiles.transpose(1, 3, 2, 0, 4)).reshape(32, -1)


@pytest.mark.parametrize(
    ("form", "k", "factor", "total"),
    [
        ("f32.f16.f16.f32", 8, "f2", "f4"),
        ("f32.bf16.bf16.f32", 16, ml_dtypes.bfloat16, "f4"),
        ("f32.tf32.tf32.f32", 8, "f4", "f4"),
        ("s32.s8.s8.s32", 32, "i1", "i4"),
        ("s32.u8.u8.s32", 32, "u1", "i4"),
        ("f32.e4m3.e4m3.f32", 32, ml_dtypes.float8_e4m3fn, "f4"),
        ("f32.e5m2.e5m2.f32", 32, ml_dtypes.float8_e5m2, "f4"),
        ("f64.f64.f64.f64", 4, "f8", "f8"),
    ],
)
def test_mma(load_ptx, form, k, factor, total):
    a, b, c = numbers(16, k), numbers(k, 8), numbers(16, 8)
    a, b = (abs(a), abs(b)) if factor == "u1" else (a, b)
    run = max(4 // np.dtype(factor).itemsize, 1)
    held = [spread(a.astype(factor), run), spread(b.T.astype(factor), run), spread(c.astype(total), 2)]
    size = np.dtype(total).itemsize
    body, vectors = "", []
    for name, values in zip("abc", held, strict=True):
        count = values[0].nbytes // size
        body += f".reg .b{8 * size} {name}<{count}>; ld.param.u64 p, [{name}_in];"
        body += f"mad.wide.u32 p, lane, {count * size}, p;"
        body += "".join(f"ld.b{8 * size} {name}{i}, [p+{i * size}];" for i in range(count))
        vectors.append("{" + ", ".join(f"{name}{i}" for i in range(count)) + "}")
    body += f"mma.sync.aligned.m16n8k{k}.row.col.{form} {vectors[2]}, {', '.join(vectors)};"
    body += "".join(f"st.b{8 * size} [p+{i * size}], c{i};" for i in range(4))
    load_ptx(
        ".entry k(.param .u64 a_in, .param .u64 b_in, .param .u64 c_in) {"
        f".reg .b64 p; .reg .b32 lane; mov.u32 lane, %laneid; {body} }}"
    ).launch(1, 32, *held)
    np.testing.assert_array_equal(held[2], spread(a @ b + c, 2))


@pytest.mark.cpu
@pytest.mark.parametrize(
    ("threads", "rows", "message"), [(31, 16, "all 32 lanes .* lane 31 is missing"), (32, 15, "out-of-bounds read")]
)
def test_misuse_is_reported(module, threads, rows, message):
    factors = np.zeros((rows, STRIDE), "f2")
    with pytest.raises(Exception, match=message):
        module.launch(1, threads, factors, factors, np.zeros((16, STRIDE), "f4"), kernel="wmma0")
