"""What tile kernels cannot hold, and how that is reported."""

import linecache
import pickle

import cupola.tile as ct
import numpy as np
import pytest
from cupola import cuda, types
from cupola.tile._lowering import lower

HEAD = """def kernel(a, counts, n):
    x = ct.load(a, (0, 0), (4, 8))
    i = ct.arange(8, dtype=ct.int32)
    """
ARGUMENTS = [types.float32[:, ::1], types.Array(types.int32, 1, "C", readonly=True), types.int32]


def endless(n):
    return endless(n + 1)


def compile_line(statement, **options):
    source = HEAD + statement + "\n"
    linecache.cache["kernel.py"] = (len(source), None, source.splitlines(keepends=True), "kernel.py")
    names = {"ct": ct, "cuda": cuda, "endless": endless, "table": np.arange(4)}
    exec(compile(source, "kernel.py", "exec"), names)
    return lower(names["kernel"], ARGUMENTS, **options)


REFUSALS = {
    ct.TileTypeError: [
        ("ct.load(a, (0, 0), (24, 16))", "24 in the shape (24, 16) is not a power of two"),
        ("ct.zeros((0,), ct.int32)", "not a power of two"),
        ("ct.zeros((n,), ct.int32)", "must be a constant"),
        ("ct.zeros(4, float)", "expected a numeric dtype"),
        ("ct.load(a, (0,), (4, 4))", "rank 2 needs as many indices"),
        ("ct.load(a, (0, 0), (4,))", "does not fit an array of rank 2"),
        ("ct.load(a, (0, 0.5), (4, 4))", "must be an integer scalar, not float32"),
        ("ct.load(a, (0, 0), (4, 4), order=(0, 0))", "each of 2 axes once"),
        ("ct.load(x, (0, 0), (4, 4))", "expected an array, not Tile[float32, (4, 8)]"),
        ("ct.load(counts, 0, 4, padding_mode=ct.PaddingMode.NAN)", "cannot be padded with NAN"),
        ("ct.load(counts, 0, 4, memory_order=ct.MemoryOrder.ACQUIRE)", "needs the memory scope"),
        ("ct.store(a, (0, 0), x.astype(ct.float64))", "from float64 to float32"),
        ("ct.store(counts, 0, i)", "read-only"),
        ("ct.gather(a, (i, i), mask=i)", "mask must be boolean"),
        ("ct.scatter(a, (i, i), x)", "(4, 8) is not broadcastable to (8,)"),
        ("ct.atomic_max(a, (i, i), 1)", "not supported for arrays of float32"),
        ("a.slice(0, 3, 2)", "start <= stop"),
        ("a[0, 0]", "use load() or gather()"),
        ("x[0]", "extract()"),
        ("x[0] = 1", "immutable"),
        ("x + x.transpose()", "(4, 8) and (8, 4) are not broadcastable"),
        ("x + a", "unsupported operand types"),
        ("i + i.astype(ct.uint32)", "no implicit promotion of int32 and uint32"),
        ("x.astype(ct.float16) * x.astype(ct.bfloat16)", "no implicit promotion"),
        ("x.astype(ct.tfloat32) * 2", "a dtype for arithmetic"),
        ("(x > 0) + (x < 0)", "a dtype for arithmetic"),
        ("x & 1", "integers or booleans"),
        ("i**2", "convert the base to a float"),
        ("ct.add(i, i, flush_to_zero=True)", "only for float32"),
        ("ct.add(x, x, rounding_mode=ct.RoundingMode.APPROX)", "APPROX is not supported"),
        ("x @ x", "(4, 8) and (4, 8)"),
        ("ct.mma(x, x.transpose(), x)", "shape (4, 4), not (4, 8)"),
        ("i @ i", "matrices of int32"),
        ("x.reshape((2, 8))", "cannot reshape (4, 8) to (2, 8)"),
        ("x.extract((0, 2), (4, 4))", "out of bounds"),
        ("ct.cat((x, i), 0)", "one dtype and shape"),
        ("ct.sum(x, 2)", "axis 2 is out of range"),
        ("ct.reduce(i, 0, lambda p, q: p / q, 0)", "from float32 to int32"),
        ("ct.printf('%d', x)", "cannot show float32"),
        ("ct.bid(3)", "0, 1 or 2"),
        ("if x > 0: return", "must be a scalar"),
        ("print(x if n else i, n, n)", "depends on the path taken"),
        ("for k in range(n): n = n * 0.5", "'n' depends on the path taken: it is int32 or float32"),
        ("for k in range(n, 0, -1): pass", "must be positive"),
        ("float(n)", "astype()"),
        ("cuda.syncthreads()", "not supported in tile kernels"),
        ("cuda.threadIdx.x", "not supported in tile kernels"),
        ("table[0]", "pass it as an argument"),
        ("ct.static_assert(n > 0)", "must be a constant boolean"),
    ],
    ct.TileValueError: [
        ("i.astype(ct.int8) + 128", "128 is out of range of int8"),
        ("i + 2**64", "out of range of every dtype"),
        ("x.ndim // 0", "ZeroDivisionError"),
        ("ct.gather(counts, i, latency=11)", "between 1 and 10"),
    ],
    ct.TileSyntaxError: [
        ("y = nowhere", "'nowhere' is not defined"),
        ("y = {n, 1}", "sets are"),
        ("with a: pass", "contextmanager"),
        ("ct.reduce(i, 0, lambda p, q: p + ct.gather(counts, q), 0)", "only compute with scalars"),
    ],
    ct.TileUnsupportedFeatureError: [
        ("ct.zeros((1024, 1024), ct.float32)", "too large"),
        ("ct.zeros((1024, 1), ct.int8) + ct.zeros(1024, ct.int8)", "(1024, 1024) is too large"),
        ("x.astype(ct.float4_e2m1fn)", "Blackwell"),
        ("ct.mma_scaled(x, x, x, x, x)", "Blackwell"),
        ("ct.multicast_store(a, (0, 0), x)", "several GPUs"),
    ],
    ct.TileRecursionError: [("endless(0)", "more than 200 deep"), ("endless(n)", "calls itself")],
    ct.TileStaticAssertionError: [
        ("ct.static_assert(x.ndim == 1, f'rank {x.ndim}')", "Static assertion failed: rank 2"),
        ("ct.ensure_constant(n)", "not a constant"),
    ],
    ct.TileStaticEvalError: [
        ("ct.static_eval(ct.sum(x))", "sum() cannot be called inside static_eval()"),
        ("for k in ct.static_iter(range(n)): pass", "has no value at compile time"),
        ("for k in ct.static_iter(range(10**9)): pass", "at most 1000"),
    ],
    ct.StaticException: [
        ("ct.static_eval([][0])", "IndexError"),
        ("raise ct.static_exception(KeyError(x.shape))", "KeyError: (4, 8)"),
    ],
}


@pytest.mark.parametrize(("cls", "statement", "text"), [(cls, *row) for cls, rows in REFUSALS.items() for row in rows])
def test_refusal_names_the_cause_and_the_line(cls, statement, text):
    with pytest.raises(cls) as caught:
        compile_line(statement)
    assert text in caught.value.message
    place = caught.value.loc
    while place.call_site:
        place = place.call_site
    assert (place.filename, place.line) == ("kernel.py", 4)
    assert statement in str(caught.value) or cls is ct.TileRecursionError


@pytest.mark.parametrize("other", ["pass", "y = i"])
def test_a_variable_needs_one_type_only_where_it_is_read(other):
    branches = f"if n: y = x\n    else: {other}\n    if x.ndim == {{}}: print(y)"
    compile_line(branches.format(1))
    with pytest.raises(ct.TileTypeError, match="'y' (is not assigned|depends on the path)"):
        compile_line(branches.format(2))


def test_dtypes_that_the_gpu_lacks():
    compile_line("x.astype(ct.float8_e5m2)", cc=(8, 9))
    with pytest.raises(ct.TileUnsupportedFeatureError, match="compute capability 8.9"):
        compile_line("x.astype(ct.float8_e5m2)", cc=(8, 0))


def test_errors_and_dtypes_survive_pickling():
    with pytest.raises(ct.TileTypeError) as caught:
        compile_line("x @ x")
    error, dtype = pickle.loads(pickle.dumps((caught.value, ct.tfloat32)))
    assert (type(error), str(error), dtype) == (ct.TileTypeError, str(caught.value), ct.tfloat32)


def test_the_host_can_call_only_what_is_marked_for_it():
    assert (ct.cdiv(7, 2), ct.function(host=True)(lambda: 1)()) == (4, 1)
    for function in ct.bid, ct.function(lambda axis: axis):
        with pytest.raises(RuntimeError, match="only in a tile kernel"):
            function(0)
