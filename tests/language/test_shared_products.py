"""`a @ b` on shared arrays, by a whole block and by less, judged by NumPy."""

import ml_dtypes
import numpy as np
import pytest
from cupola import cuda


def factors(dtype, m, n, k):
    random = np.random.default_rng(0)
    return (random.integers(0 if dtype == "u1" else -3, 4, shape).astype(dtype) for shape in ((m, k), (k, n)))


@cuda.jit(device=True)
def fill(shared, source):
    first = cuda.threadIdx.y * cuda.blockDim.x + cuda.threadIdx.x
    for at in range(first, shared.size, cuda.blockDim.x * cuda.blockDim.y):
        shared.flat[at] = source.flat[at]
    cuda.syncthreads()


def run(kernel, block, *arguments):
    """Returns the PTX."""
    kernel[1, block](*arguments)
    return "".join(kernel.inspect_asm().values())


def make_product(m, n, k, **options):
    @cuda.jit(**options)
    def product(a, b, c):
        left, right = cuda.shared.array((m, k), a.dtype), cuda.shared.array((k, n), b.dtype)
        fill(left, a)
        fill(right, b)
        c[:] = left @ right

    return product


@pytest.mark.parametrize("dtype", ["f2", ml_dtypes.bfloat16, "f4", "f8", "i1", "u1", "i4", "c8", "?"], ids=str)
@pytest.mark.parametrize("sizes", [(64, 64, 8), (19, 5, 7)], ids=str)
def test_every_dtype(dtype, sizes):
    a, b = factors(dtype, *sizes)
    c = np.zeros(sizes[:2], dtype)
    ptx = run(make_product(*sizes), 128, a, b, c)
    np.testing.assert_array_equal(c, (a @ b).astype(dtype))
    assert ("mma.sync" in ptx) == (dtype not in ("f4", "i4", "c8", "?"))


@pytest.mark.parametrize("block", [1, 7, 32, 50, (16, 16), (3, 30)], ids=str)
def test_any_block(block):
    a, b = factors("f2", 48, 40, 32)
    c = np.zeros((48, 40), "f2")
    run(make_product(48, 40, 32), block, a, b, c)
    np.testing.assert_array_equal(c, a @ b)


@pytest.mark.parametrize("options", [{}, {"debug": True, "opt": False}], ids=str)
def test_sums_over_the_tiles_of_large_matrices(options):
    @cuda.jit(**options)
    def product(a, b, c, d):
        left, right = cuda.shared.array((2, 16, 17), np.float16), cuda.shared.array((16, 16), np.float16)
        (x, y), (column, row) = (cuda.threadIdx.x, cuda.threadIdx.y), cuda.grid(2)
        i, j = 16 * cuda.blockIdx.y, 16 * cuda.blockIdx.x
        own = np.float32(0)
        for k in range(0, a.shape[1], 16):
            half = left[k // 16 % 2, :, :16]
            half[y, x] = a[row, k + x] if row < a.shape[0] and k + x < a.shape[1] else 0
            right[x, y] = b[k + y, column] if column < b.shape[1] and k + y < b.shape[0] else 0
            cuda.syncthreads()
            own += (half @ right.T)[y, x]
            d[i : i + 16, j : j + 16] += np.matmul(half, right.T, dtype=np.float32)
            cuda.syncthreads()
        if row < c.shape[0] and column < c.shape[1]:
            c[row, column] = own

    a, b = factors("f2", 30, 40, 70)
    c, d = np.zeros((30, 40), "f4"), np.ones((32, 48), "f4")
    product[(3, 2), (16, 16)](a, b, c, d)
    np.testing.assert_array_equal(c, a @ b)
    np.testing.assert_array_equal(d[:30, :40], a @ b + 1)
    assert "mma.sync" in "".join(product.inspect_asm().values())


def test_a_product_that_is_too_large_for_shared_memory_is_still_added_once():
    @cuda.jit
    def product(a, b, c):
        left, right = cuda.shared.array((32, 2), a.dtype), cuda.shared.array((2, 32), b.dtype)
        ballast = cuda.shared.array(11500, np.float32)
        fill(ballast[:64], a)
        fill(left, ballast[:64])
        fill(right, b)
        c += left @ right

    a, b = factors("f4", 32, 32, 2)
    c = np.ones((32, 32), "f4")
    run(product, 64, a, b, c)
    np.testing.assert_array_equal(c, a @ b + 1)


def by_one_thread(left, right, out, t):
    if t == 5:
        out[5] = left @ right


def after_others_have_left(left, right, out, t):
    if t % 3 != 0:
        return
    out[t] = left @ right


def in_a_loop_of_its_own_length(left, right, out, t):
    for _ in range(t % 3):
        out[t] += left @ right


def of_its_own_rows(left, right, out, t):
    out[t, :2] = left[t % 8 : t % 8 + 2] @ right


def into_its_own_place(left, right, out, t):
    out[t] = left @ right


def changed_by_each(left, right, out, t):
    result = left @ right
    result[0, 0] += t
    out[t] = result


def kept_for_the_next_round(left, right, out, t):
    older = left @ right
    for k in range(3):
        newer = (left if k % 2 else left.T) @ right
        out[t] += older * (k + 1) - newer
        older = newer


@pytest.mark.parametrize(
    "use",
    [
        by_one_thread,
        after_others_have_left,
        in_a_loop_of_its_own_length,
        of_its_own_rows,
        into_its_own_place,
        changed_by_each,
        kept_for_the_next_round,
    ],
)
def test_threads_that_go_their_own_ways(use):
    @cuda.jit
    def kernel(a, b, out):
        left, right = cuda.shared.array((16, 16), np.float64), cuda.shared.array((16, 16), np.float64)
        fill(left, a)
        fill(right, b)
        use(left, right, out, cuda.threadIdx.x)

    a, b = factors("f8", 16, 16, 16)
    out, expected = np.zeros((2, 64, 16, 16))
    run(kernel, 64, a, b, out)
    for thread in range(64):
        use(a, b, expected, thread)
    np.testing.assert_array_equal(out, expected)


def test_a_dtype_that_would_lose_bits_is_refused():
    @cuda.jit
    def kernel(a, c):
        c[:] = np.matmul(a, a, dtype=np.float16)

    with pytest.raises(Exception, match="must hold that of its factors"):
        kernel[1, 1](np.ones((2, 2)), np.ones((2, 2)))


def test_an_exception_ahead_of_the_product_arrives():
    @cuda.jit(debug=True, opt=False)
    def kernel(a, c):
        left = cuda.shared.array((16, 16), a.dtype)
        fill(left, a)
        if cuda.threadIdx.x == 3:
            raise ValueError("the fourth")
        c[:] = left @ left

    with pytest.raises(ValueError, match="the fourth"):
        kernel[1, 64](np.ones((16, 16), "f2"), np.ones((16, 16), "f2"))
