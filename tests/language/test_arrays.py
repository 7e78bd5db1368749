"""Array expressions in a kernel, each against the same expression in NumPy."""

import numpy as np
import pytest
from cupola import cuda

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

LAYOUTS = {
    "C": lambda a: a,
    "F": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
}


def on_device(array):
    if array.flags.forc:
        return cuda.to_device(array)
    return cuda.to_device(array.base)[..., ::2]


def function_of(body):
    scope = {"np": np, "cuda": cuda}
    exec("def function(a, n):\n    " + body.replace("\n", "\n    "), scope)
    return scope["function"]


def check_expressions(expressions, a, n=2):
    """Evaluates them all in one kernel. Each result is written out with its shape."""
    lines = [f"record(out[{row}], np.asarray({expression}))" for row, expression in enumerate(expressions)]

    def record(row, value):
        for axis, extent in enumerate(value.shape):
            row[axis] = extent
        for position, item in enumerate(value.flat):
            row[4 + position] = item

    results = []
    for compile_ in (lambda function: function, cuda.jit):
        scope = {"np": np, "record": compile_(record)}
        exec("def function(a, n, out):\n    " + "\n    ".join(lines), scope)
        out = np.zeros((len(lines), 4 + 2 * a.size))
        if compile_ is cuda.jit:
            cuda.jit(scope["function"])[1, 1](on_device(a), n, out)
        else:
            scope["function"](a, n, out)
        results.append(out)
    for expression, expected, got in zip(expressions, *results, strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-12, err_msg=expression)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_subscripts(layout):
    expressions = """a[1] a[-1,n] a[n,-n,-1] a[:,n] a[...,1] a[1,...,::-1] a[n:] a[:-n,1:,n] a[::-n,::n] a[-9:9,5:1]
        a[n:0:-1,-9::-1] a[None,1,:,None] a[:,:,1:n] a[1][n][-n] a[1:,:][0] a[np.uint8(1),np.int16(-1)] a[()]"""
    check_expressions(expressions.split(), LAYOUTS[layout](np.arange(60.0).reshape(3, 4, 5)))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_views_and_attributes(layout):
    expressions = """a.T a.transpose(1,0) a.reshape(n,-1) a.reshape((3,n,2)) a.ravel() a.flatten() a.copy() a.shape
        a.strides (a.ndim,a.size,a.itemsize,a.nbytes,len(a)) a.astype(np.int8) a.flat[-n] a.item(5) a.item(1,n)
        a.dtype.type(2.7) a.real a.imag a.copy().view(np.uint32) a.take((1,n)) a.flags.c_contiguous
        a[:,n:].flags.f_contiguous a[1:].ctypes.data-a.ctypes.data"""
    check_expressions(expressions.split(), LAYOUTS[layout](np.arange(12.0).reshape(3, 4) * 1.5))


@pytest.mark.parametrize("dtype", [np.int8, np.float64])
def test_reductions(dtype):
    expressions = """a.sum() a[1].prod() a.min() a.max() a.mean() a.var() a.std() a.argmax() a.argmin() a.any() a.all()
        np.count_nonzero(a) sum(a[1]) max(a[:,n]) (5)in(a) any(a[0]) np.dot(a[1],a[1]) a@a.T np.dot(a,a[0])"""
    a = np.array([[3, 0, 100, 100], [-2, 5, 1, 4], [-2, 1, 1, 1]], dtype)
    check_expressions(expressions.split(), a)


def test_reductions_with_nan():
    expressions = """a.sum() a.max() a.argmin() np.nansum(a) np.nanprod(a) np.nanmin(a) np.nanmax(a) np.nanmean(a)
        np.nanvar(a) np.nanstd(a) np.maximum(a,2) np.fmin(a,2) np.nanmax(a[0,:1])"""
    check_expressions(expressions.split(), np.array([[np.nan, 3, -1], [4, np.nan, 0.5]]))


def test_whole_array_arithmetic_and_construction():
    expressions = """a+1 -a*a a[0]/(a+n) a[:,:1]**n-a a>3 np.where(a>3,a,-1) np.sqrt(a) np.hypot(a,a[1]) abs(a-5)
        np.zeros((n,3)) np.ones(n,np.int8) np.full((2,2),n) np.zeros_like(a) np.array(((1,n),(3,4.5))) np.arange(n,7)
        np.clip(a,2,5) np.sin(1.0) np.sign(a-2) np.round(a/4) np.round(a/7,n)"""
    check_expressions(expressions.split(), np.arange(6.0).reshape(2, 3))


@pytest.mark.parametrize("size", [6, 40])
@pytest.mark.parametrize(
    "body",
    [
        "a[1] = n\na[:, -1] = a[0, 0]\na[2, :3] = (7, 8, n)",
        "a[1:] = a[:-1]\na[:, :] = a[::-1, ::-1]",
        "a[0] += a[1]\na[:, :n] *= 2\na += a[0]",
        "np.add(a[0], a[1], a[2])\nnp.negative(a, out=a)\na[1].fill(3)",
        "for row in a:\n    x, y = row[:2]\n    row[0] = x * y",
        "for (i, j), item in np.ndenumerate(a):\n    a[i, j] = item + i * j",
        "b, c = a[0], a[:, 1]\nfor _ in range(n + 1):\n    b, c = c, b\nb[1] = -1",
        "last = np.ones(3)\nfor i in range(n + 2):\n    new = np.zeros(3)\n    new[i % 3] = last.sum() + 1\n"
        "    last = new\na[0, :3] = last",
        "for i in range(20000):\n    a[0, 0] += np.ones(a.size)[-1]",
    ],
)
def test_assignments(body, size):
    function = function_of(body)
    expected = np.arange(3.0 * size).reshape(3, size)
    got = expected.copy()
    function(expected, 2)
    cuda.jit(function)[1, 1](got, 2)
    np.testing.assert_array_equal(got, expected)


def test_a_device_function_returns_arrays_of_its_own(evaluate):
    @cuda.jit(device=True)
    def made(n):
        fixed = cuda.local.array(3, np.int64)
        fixed[:] = n
        return fixed, np.full(n, n)

    def function(n):
        (a, b), (c, d) = made(n), made(n + 1)
        return a.sum(), b.sum(), c.sum(), d.sum()

    assert evaluate(function, 2) == (6, 4, 9, 9)


@pytest.mark.parametrize("align", [True, False])
def test_records(align):
    inner = np.dtype([("u", np.float32), ("v", np.complex128)], align=align)
    dtype = np.dtype([("tag", np.int8), ("at", inner), ("hits", np.int64, (2, 2)), ("name", "U4")], align=align)

    def function(a):
        a[0]["at"]["v"] = a[1]["at"]["u"] + 2j
        a["tag"][1:] = 7
        a[1]["hits"][1] = a[0]["hits"][:, 0] + 5
        a[0]["name"] = "añbcd"
        a[2] = a[0]
        a[1]["tag"] = (a[2]["name"] == "añbc") + len(a[2]["name"])

    expected = np.zeros(3, dtype)
    expected["at"]["u"] = [1, 2, 3]
    got = expected.copy()
    function(expected)
    cuda.jit(function)[1, 1](got)
    assert (got == expected).all()


def test_pointers_and_vectors():
    @cuda.jit("void(CPointer(float32), float32[::1])")
    def kernel(pointer, out):
        matrix = cuda.carray(pointer, (2, 4))
        loaded = cuda.vector.load(matrix, (1, 0), 4, alignment=16)
        made = cuda.float4(cuda.float32x2(loaded.w, pointer[1]), loaded[0], cuda.farray(pointer, (2, 4))[1, 2])
        cuda.vector.store(out, 0, made, alignment=16)

    data, out = cuda.to_device(np.arange(8, dtype=np.float32)), np.zeros(4, np.float32)
    kernel[1, 1](data.__cuda_array_interface__["data"][0], out)
    assert out.tolist() == [7, 1, 4, 5]
