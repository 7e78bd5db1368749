"""Small vectors and matrices. NumPy runs the same expressions on arrays."""

import pickle

import numpy as np
import pytest
from cupola import cuda, errors, types

EXPRESSIONS = (
    """
v + w; v - 2; 3 * v; v / w; -v; abs(v); v ** 2; m + m; m * v; m - 1.5
m @ v; v @ m; m @ m.T; v @ w; np.dot(v, w); m.dot(w); np.matmul(m, m); np.dot(v, 2.0); np.outer(v, w); np.inner(v, w)
np.linalg.norm(v); np.linalg.norm(m); np.linalg.det(m); np.linalg.inv(m); np.linalg.solve(m, v); np.linalg.solve(m, m.T)
np.transpose(m); np.trace(m); np.diag(m); np.diag(v); m[1]; m[1, 0]; m[k][k]; m[:, k]; m[:2, 1:]; v[::-1]; v[-k]; v[k]
v.sum(); m.sum(axis=0); np.max(v); v.argmin(); np.mean(m); (v < w).any(); np.all(v > 0); sum(v); min(v); len(m); m.shape
np.sqrt(abs(v)); np.minimum(v, w); np.where(v < w, v, 0.0); np.clip(v, -0.5, 0.5); np.floor(m); np.zeros_like(v) + w
np.linalg.norm(v, 1); np.linalg.norm(w, np.inf)
v + row; row - v; m @ row; np.dot(row, v); block - v; block * m; v.astype(np.int32); np.array(v); np.sort(v)
""".replace("\n", ";")
    .strip(";")
    .split(";")
)


@pytest.mark.parametrize("size", [2, 3, 4])
def test_expressions_give_what_numpy_gives(size):
    random = np.random.default_rng(size)
    given = {"v": random.normal(size=size), "w": random.normal(size=size), "m": random.normal(size=(size, size))}
    given |= {"row": random.normal(size=size), "block": random.normal(size=(size, size)), "k": 1}
    expressions = [each.strip() for each in EXPRESSIONS] + ["np.cross(v, w)", "np.cross(row, (1, 2, 3))"] * (size == 3)
    wanted = [np.array(eval(each, {"np": np}, given)) for each in expressions]
    outs = tuple(np.zeros(each.shape or 1) for each in wanted)
    scope = {"np": np, "vector": getattr(cuda, f"float64x{size}"), "matrix": getattr(cuda, f"float64x{size}x{size}")}
    body = "".join(f"\n    outs[{i}][:] = {each}" for i, each in enumerate(expressions))
    exec(f"def kernel(outs, v, w, m, row, block, k):\n    v, m = vector(v), matrix(m){body}", scope)
    cuda.jit(scope["kernel"])[1, 1](outs, *(given | {"w": scope["vector"](given["w"])}).values())
    for expression, out, each in zip(expressions, outs, wanted, strict=True):
        np.testing.assert_allclose(out, each, rtol=1e-11, err_msg=expression)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_systems_that_need_pivots_or_have_large_determinants(scale):
    @cuda.jit
    def kernel(a, b, x, inverse):
        i = cuda.grid(1)
        m = cuda.float32x4x4(a[i])
        x[i], inverse[i] = np.linalg.solve(m, b[i]), np.linalg.inv(m)

    random = np.random.default_rng(0)
    a = np.array(
        [(np.eye(4) + random.normal(size=(4, 4)) * 1e-6)[random.permutation(4)] * scale for _ in range(32)], "f4"
    )
    b = random.normal(size=(32, 4)).astype("f4")
    x, inverse = np.zeros_like(b), np.zeros_like(a)
    kernel[1, 32](a, b, x, inverse)
    np.testing.assert_allclose(x, np.linalg.solve(a, b[..., None])[..., 0], rtol=1e-4)
    np.testing.assert_allclose(inverse * scale, np.linalg.inv(a) * scale, atol=1e-5)


def test_small_arrays_have_the_same_algebra(agrees):
    def function(t):
        a = np.array([[2.0, t], [1.0, 3.0]])
        return np.linalg.det(a), np.linalg.inv(a), np.linalg.solve(a, np.array([1.0, t]))

    agrees(function, 0.5)


def test_elements_can_be_assigned():
    def function(k, rows):
        v, m = cuda.float64x3(1, 2, 3), cuda.float64x2x2(0)
        kept = v
        v.x = 5
        for i in range(k):
            v[i] += 10 if i else 20
            m[i, 1 - i] = i + 1
        m[0][0] = v.z
        m[1] *= 2
        rows[0] += v
        rows[1, :] = kept.zyx
        return m[0, 0], m[0, 1], m[1, 0], m[1, 1]

    @cuda.jit
    def kernel(k, rows, out):
        out[:] = cuda.float64x4(function(k, rows))

    rows, out = np.ones((2, 3)), np.zeros(4)
    kernel[1, 1](2, rows, out)
    assert rows.tolist() == [[26, 13, 4], [3, 2, 1]] and out.tolist() == [3, 1, 4, 0]
    assert "local" not in kernel.inspect_asm(kernel.signatures[0])


def test_threads_store_into_their_own_elements_of_one_item():
    @cuda.jit
    def kernel(vectors, matrices):
        t = cuda.threadIdx.x
        vectors[0][t] = t + 1
        matrices[0][t, 1] = t + 1
        cuda.syncthreads()
        if t == 0:
            vectors[1] = matrices[0] @ (0, 2)
            vectors[1].y = vectors.z[0]
            cuda.atomic.add(vectors["x"], 1, 0.5)

    vectors, matrices = (np.zeros(2, cuda.dtype_of(each)) for each in (cuda.float32x3, cuda.float32x3x2))
    kernel[1, 3](vectors, matrices)
    assert vectors.tolist() == [(1, 2, 3), (2.5, 3, 6)] and matrices["items"][0, :, 1].tolist() == [1, 2, 3]


def test_a_row_of_another_length_raises():
    @cuda.jit
    def kernel(rows):
        rows[0] = cuda.float32x3(rows[1])

    with pytest.raises(ValueError, match="the extent 4 does not match float32x3"):
        kernel[1, 1](np.zeros((2, 4), "f4"))


def test_values_on_the_host():
    v, m = cuda.float32x3(1, 2, 3), cuda.float32x3x3(np.eye(3) * 2)
    w = v
    w += m @ v
    assert (w, v.z, np.cross(v, w).x, np.dot(v, v), m.T[1, 1]) == ((3, 6, 9), 3, 0, 14, 2)
    assert pickle.loads(pickle.dumps(m)) == m and cuda.typeof(v * np.float64(2)) is cuda.float64x3
    with pytest.raises(ValueError, match="float32x3 cannot be made of 2 numbers"):
        cuda.float32x3(1, 2)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("v + cuda.float32x2(0)", "do not match"),
        ("cuda.float32x2x2(0) @ v", "their shapes do not match"),
        ("np.linalg.inv(cuda.float32x2x3(0))", "square matrix"),
        ("v[3]", "out of range"),
        ("v.x = 1", "nothing reads it after this change"),
        ("(v + v).x = 1", "a value that cannot change"),
        ("cuda.float32x2x2(1, 2, 3)", "cannot convert"),
    ],
)
def test_mistakes_are_named(statement, message):
    scope = dict(globals())
    exec(f"def kernel(v):\n    {statement}", scope)
    with pytest.raises(errors.TypingError, match=message):
        cuda.jit(scope["kernel"])[1, 1](cuda.float32x3(0))


def test_a_pair_and_a_complex_number_convert_to_each_other(return_type):
    from cupola.cuda.vector_types import double2, float16x2, float32x2, int2

    @cuda.jit
    def kernel(numbers, pairs):
        pairs[0] = numbers[0]
        numbers[1:] = 0
        numbers[1] = pairs[0]
        numbers[2] = complex(int2(-3, 4)) * np.complex64(float16x2(numbers[0]))

    numbers, pairs = np.array([1.5 - 2j, 0, 0]), np.zeros(1, cuda.dtype_of(float32x2))
    kernel[1, 1](numbers, pairs)
    assert pairs.view(np.complex64) == numbers[1] == 1.5 - 2j and numbers[2] == (-3 + 4j) * (1.5 - 2j)
    for pair in float16x2, float32x2, double2, int2:
        assert types.as_dtype(return_type(lambda v: complex(v), pair)) == np.result_type(pair(1, 2).x, np.complex64)
    with pytest.raises(errors.TypingError, match="cannot convert float32x3 to complex64"):
        return_type(lambda v: complex(v), cuda.float32x3)


@pytest.mark.parametrize("order", "CF")
def test_a_wide_access_moves_a_block(order):
    @cuda.jit(boundscheck=True)
    def kernel(a, out, row):
        block = cuda.vector.load(a, (1, row, 4), (2, 3))
        cuda.vector.store(out, (1, 0), block.T)

    a, out = np.arange(80.0).reshape(2, 5, 8).copy(order), np.zeros((4, 3), order=order)
    kernel[1, 1](a, out, 3)
    np.testing.assert_array_equal(out, np.pad(a[1, 3:5, 4:7].T, ((1, 0), (0, 1))))
    with pytest.raises(IndexError):
        kernel[1, 1](a, out, 4)


def test_one_index_of_a_wide_access_counts_through_all_items(evaluate, refusal):
    def load(a):
        return tuple(cuda.vector.load(a, 4, 4, alignment=16))

    a = np.arange(15, dtype=np.float32).reshape(3, 5)
    assert evaluate(load, a) == tuple(a.flat[4:8])
    assert "an index for each axis" in refusal(load, types.float32[::1, :])
    assert "one axis or two" in refusal(lambda a: cuda.vector.load(a, 0, (2, 2)), types.float32[::1])
