"""Small programs whose result is whatever Numba-CUDA's own code gives."""

import cmath
import itertools
import textwrap

import numpy as np
import pytest
from cupola import cuda, types
from judges import numba_judge
from judges.samples import FLOATS, INTEGERS, edges
from judges.verdict import define


def check(body, threads=1, before="", **arrays):
    arguments = {**arrays, "whole": np.zeros(8 * threads, np.int64), "real": np.zeros(8 * threads)}
    lines = textwrap.indent(f"t = cuda.threadIdx.x\n{textwrap.dedent(body)}", "    ")
    source = f"{textwrap.dedent(before)}\ndef kernel({', '.join(arguments)}):\n{lines}"
    program = numba_judge.Program(source, arguments, threads)
    theirs = numba_judge.run_with_numba(program)
    assert theirs["whole"].any() or theirs["real"].any()
    assert not numba_judge.difference(program, numba_judge.run_with_cupola(program), theirs)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_operations_on_bits_keep_their_width(dtype, on_gpu):
    values = edges(dtype)
    if on_gpu and dtype == "int16":
        # In Numba-CUDA's code the assembler negates the least wrongly. NumPy judges that one, in test_miscompiles.py.
        values = values[1:]
    body = "for k, x in enumerate((np.int64(-a[t]), np.int64(~a[t]), np.int64(cuda.brev(a[t])))): whole[8 * t + k] = x"
    check(f"{body}\nreal[t] = ~a[t] / 3 - -np.uint8(a[t])", len(values), a=values)


@pytest.mark.parametrize("dtype", FLOATS)
def test_intrinsics_on_integers_take_a_float(dtype):
    values = np.array([0, 1, 2.7, -3, 127, 128, 300, -200, 70000], dtype)
    body = """
    cuda.nanosleep(abs(a[t]))
    whole[8 * t], whole[8 * t + 1], whole[8 * t + 2] = cuda.popc(a[t]), cuda.clz(a[t]), cuda.brev(a[t])
    """
    check(body, len(values), a=values)


@pytest.mark.parametrize(("source", "target"), list(itertools.product(FLOATS, INTEGERS)))
def test_a_float_stored_in_an_integer(source, target):
    values = edges(source)
    check("out[t] = a[t]\nwhole[t] = 1", len(values), a=values, out=np.zeros(len(values), target))


@pytest.mark.parametrize(("source", "target"), list(itertools.product(FLOATS, ["int8", "uint8"])))
def test_a_float_cast_to_a_byte_is_true_unless_it_is_stored_as_zero(source, target):
    values = np.append(edges(source), 256).astype(source)
    code = f"def kernel(a, out, true):\n t = cuda.threadIdx.x\n out[t] = x = np.{target}(a[t])\n true[t] = bool(x)"
    arguments = {"a": values, "out": np.zeros(len(values), np.int64), "true": np.zeros(len(values), np.int64)}
    program = numba_judge.Program(code, arguments, len(values))
    stored, ours = numba_judge.run_with_numba(program, optimise=False)["out"], numba_judge.run_with_cupola(program)
    np.testing.assert_array_equal(ours["out"], stored)
    np.testing.assert_array_equal(ours["true"], stored != 0)


@pytest.mark.parametrize("function", ["min", "max"])
@pytest.mark.parametrize("operands", ["x, y", "x, 0", "0, x", "x, y, z", "x, 1, z", "(x, y)", "own"])
def test_where_a_nan_is_skipped(function, operands):
    a = np.array(list(itertools.product([np.nan, -1.0, 2.0], repeat=3))).ravel()
    body = f"""
    own = cuda.local.array(3, np.float64)
    own[0], own[1], own[2] = x, y, z = a[3 * t], a[3 * t + 1], a[3 * t + 2]
    real[t] = {function}({operands})
    """
    check(body, 27, a=a)


@pytest.mark.parametrize(
    "call",
    [
        *(f"math.{name}(a, b)" for name in ("copysign", "fmod", "remainder", "pow", "ldexp")),
        *("math.frexp(a)[0]", "cmath.sqrt(a)", "cmath.log(a, b)", "divmod(a, b)[0]"),
        *("complex(np.float32(a), np.int8(b))", "complex(np.complex64(a))", "complex(np.float32(a), np.float32(b))"),
    ],
)
def test_narrow_integers_choose_the_precision(call):
    function = define(f"def function(a, b): return {call}", cmath=cmath)["function"]
    how = {"device": True, "cc": (9, 0)}
    for pair in ("int8 int16", "uint8 uint16", "uint16 boolean", "int16 int32", "int16 int64"):
        ours, theirs = (
            str(stack.compile_ptx(function, tuple(getattr(kinds, name) for name in pair.split()), **how)[1])
            for stack, kinds in ((cuda, types), (numba_judge.numba.cuda, numba_judge.numba.cuda.types))
        )
        assert ours == theirs, pair


@pytest.mark.parametrize("dtype", ["int8", "uint16", "float32", "float64"])
@pytest.mark.parametrize(
    "call",
    [
        "np.sinc(x)",
        "np.angle(x, True)",
        "np.divide(x, np.float32(7))",
        "np.count_nonzero(x)",
        "round(x, -1.75)",
        "math.ldexp(x, 2.75)",
    ],
)
def test_functions_of_one_number(dtype, call):
    check(f"x = a[t]\nreal[t], whole[t] = {call}, 1", 4, a=np.array([0, 3, 117, -52]).astype(dtype))


def test_the_greater_of_a_uint64_and_a_constant_is_a_float():
    check("whole[t] = np.maximum(a[t], 5)", a=np.array([2**53 + 1], np.uint64))


def test_isinstance_goes_by_width():
    values = "a[0], np.float32(a[0]), np.int64(a[0]), np.int32(a[0]), np.uint64(a[0]), np.complex64(a[0])".split(", ")
    tests = [f"whole[{i}] = isinstance({x}, int) + 2 * isinstance({x}, (float, complex))" for i, x in enumerate(values)]
    check("\n".join(tests), a=np.ones(1))


COUNTERS = """
@cuda.jit(device=True, {})
def count(first):
    slot = cuda.shared.array(1, np.int64)
    slot[0] = 1 if first else slot[0] + 1
    return slot[0]

@cuda.jit(device=True, inline="always")
def count_twice(first):
    return count(first) + 10 * count(first)
"""


@pytest.mark.parametrize("options", ["", "inline='always'", "forceinline=True"])
def test_which_calls_share_a_shared_array(options):
    body = """
    def nested():
        return cuda.shared.array(1, np.int64)

    for k in range(3):
        whole[0], whole[1], whole[2] = count(k == 0), count_twice(k == 0), count_twice(k == 0)
        a, b = nested(), nested()
        a[0], b[0] = (1, 5) if k == 0 else (a[0] + 1, b[0] + 1)
        whole[3], whole[4] = a[0], b[0]
    """
    check(body, before=COUNTERS.format(options))


def test_a_call_takes_the_first_of_equal_signatures():
    before = "zeros = cuda.jit(['i8(i8)', 'i8(i2)'], device=True)(lambda x: cuda.clz(x))"
    check("whole[0] = zeros(np.int8(a[0]))", before=before, a=np.ones(1))


NUMBERS = ["boolean", *INTEGERS, *FLOATS, "complex64", "complex128"]


@pytest.mark.parametrize("given", NUMBERS)
def test_launches_rank_signatures_as_numba_does(given):
    import numba.cuda
    from numba.cuda.descriptor import cuda_target

    theirs = numba.cuda.types
    for pair in itertools.combinations(NUMBERS, 2):
        signatures = [theirs.void(getattr(theirs, name)) for name in pair]
        try:
            best = cuda_target.typing_context.resolve_overload(
                "f", signatures, (getattr(theirs, given),), {}, allow_ambiguous=False
            )
        except TypeError:
            best = None
        function = cuda.jit([types.void(getattr(types, name)) for name in pair], device=True)(lambda x: None)
        if best is None:
            with pytest.raises(TypeError, match="Ambiguous|No matching"):
                function.specialize(getattr(types, given))
        else:
            assert function.specialize(getattr(types, given)).signatures == [best.args], pair


def test_functions_that_take_a_float16_as_a_float32():
    calls = "math.degrees(x); math.ldexp(x, 9); math.fmod(x, y); cuda.fma(x, y, y); math.nextafter(x, y)".split("; ")
    lines = [f"real[8 * t + {position}] = {call}" for position, call in enumerate(calls)]
    check("\n".join(["x, y = np.float16(a[t]), np.float16(0.1)", *lines]), 3, a=np.array([0.3, -77.7, 40_000]))


@pytest.mark.parametrize("items", ["range(0)", "range(N)", "range(np.uint8(200) & 7)", "enumerate(range(3, 3))"])
def test_a_loop_that_never_runs_widens_its_variables(items):
    body = f"""
    x, u = a[t], np.uint32(2)
    for k in {items}:
        x, u = x / 3.0, np.uint64(t)
    real[t], whole[t] = x * np.float32(0.7), np.int64(-u)
    """
    check(body, 2, before="N = 0", a=np.array([0.1, 3e38], np.float32))


@pytest.mark.parametrize("items", ["range(3)", "(4, 5)"])
def test_a_loop_that_always_breaks_widens_its_variables(items):
    body = f"""
    x = 1.0
    for k in {items}:
        x = a[t]
        break
    real[t] = x * np.float32(0.7)
    """
    check(body, 2, a=np.array([0.1, 3e38], np.float32))


def test_a_loop_that_never_runs_need_not_compile():
    def fill(out):
        size = 2
        for axis in range(out.ndim - 1):
            size *= out.shape[1] + out[axis, 0]
        scratch = cuda.local.array(size, np.int64)
        out[0] = len(scratch)

    out = np.zeros(1, np.int64)
    cuda.jit(fill)[1, 1](out)
    assert out[0] == 2


@pytest.mark.parametrize(
    "loop",
    [
        "x = divided(x)",
        "for i, j in zip(range(4), range(5, 2)): x = x / 3.0",
        "k = 0\nwhile k < N: x, k = x / 3.0, k + 1",
    ],
)
def test_other_loops_that_never_run_widen_too(loop):
    before = """
    N = 0
    @cuda.jit(device=True)
    def divided(x):
        for i in range(2):
            for k in range(N):
                x = x / 3.0
        return x
    """
    check(f"x = a[t]\n{loop}\nreal[t] = x * np.float32(0.7)", 2, before=before, a=np.array([0.1, 3e38], np.float32))
