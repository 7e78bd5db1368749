import math
import pickle

import numpy as np
import pytest
from cupola import cuda, errors, types
from cupola.extending import intrinsic, overload, overload_attribute, overload_method


def test_an_overload_chooses_by_type_and_may_decline(evaluate, refusal):
    def describe(x, bonus=0):
        raise NotImplementedError

    @overload(describe)
    def for_floats(x, bonus=0):
        return (lambda x, bonus=0: 1 + bonus) if isinstance(x, types.Float) else None

    @overload(describe)
    def for_literals(x, bonus=0):
        if isinstance(x, types.StringLiteral):
            length = len(x.literal_value)
            return lambda x, bonus=0: length
        return None

    assert evaluate(lambda x: (describe(x), describe(x, bonus=5), describe("abc")), 1.0) == (1, 6, 3)
    assert "no implementation of describe() takes (int64)" in refusal(lambda x: describe(x), types.int64)


def test_an_overload_extends_a_builtin(evaluate):
    @overload(math.factorial)
    def choose(n):
        def factorial(n):
            return 1 if n < 2 else n * math.factorial(n - 1)

        return factorial

    assert evaluate(lambda n: math.factorial(n), 10) == math.factorial(10)


def test_methods_and_attributes(evaluate):
    @overload_method(types.Array, "last_times")
    def method(a, factor):
        return lambda a, factor: a[-1] * factor

    @overload_attribute(types.Integer, "doubled")
    def attribute(n):
        return lambda n: 2 * n

    assert evaluate(lambda a: (a.last_times(3), a.size.doubled), np.arange(4)) == (9, 8)


def test_an_error_in_a_chooser_is_shown_at_the_call(refusal):
    def broken(x):
        pass

    overload(broken)(lambda x: x.no_such_thing)
    text = refusal(lambda x: broken(x), types.int64)
    assert "AttributeError" in text and "broken(x)" in text


def test_an_intrinsic_is_mlir_for_the_argument_types(evaluate):
    @intrinsic
    def wide_product(a, b):
        bits = f"i{a.bitwidth}"
        return types.UniTuple(a, 2)(a, a), (
            f"func.func @product(%a: {bits}, %b: {bits}) -> ({bits}, {bits}) {{\n"
            f"  %low, %high = arith.mului_extended %a, %b : {bits}\n"
            f"  return %low, %high : {bits}, {bits}\n}}"
        )

    results = evaluate(lambda a, b: wide_product(a, a) + wide_product(b, 4), np.uint64(2**63 + 1), np.uint32(2**31))
    assert results == (1, 2**62 + 1, 0, 2)
    with pytest.raises(NotImplementedError):
        wide_product(1, 2)


def test_invalid_mlir_is_an_error():
    @intrinsic
    def broken():
        return types.int32(), "func.func @f() -> i32 { return %nothing : i32 }"

    @cuda.jit
    def kernel(out):
        out[0] = broken()

    with pytest.raises(Exception, match="nothing"):
        kernel[1, 1](np.zeros(1))


def test_overloads_registered_with_numba_itself(evaluate):
    numba = pytest.importorskip("numba")

    def width(x):
        raise NotImplementedError

    @numba.extending.overload(width)
    def choose(x):
        return (lambda x: x.shape[0]) if isinstance(x, numba.types.Array) else (lambda x: 1)

    @numba.extending.register_jitable
    def doubled(x):
        return 2 * width(x)

    assert evaluate(lambda a: (doubled(a), doubled(a[0])), np.zeros(3)) == (6, 2)


def test_a_function_is_defined_by_its_mlir(evaluate):
    divide = cuda.intrin.define("""
    // Not this: func.func @other(%a: index) {
    module attributes {note = "}"} {
      func.func private @divide(%a: i32 {llvm.noundef}, %b: i32 loc("b")) -> (i32, i32, i1) attributes {always_inline} {
        %quotient = llvm.call @helper(%a, %b) : (i32, i32) -> i32
        %rest = arith.remsi %a, %b : i32
        %less = arith.cmpi slt, %a, %b : i32
        return %quotient, %rest, %less : i32, i32, i1
      }
      llvm.func internal @helper(%a: i32, %b: i32) -> i32 {
        %quotient = llvm.sdiv %a, %b : i32
        llvm.return %quotient : i32
      }
    }""")
    root = cuda.intrin.define("func.func @f(%x: f32) -> f32 { %y = math.sqrt %x : f32\n return %y : f32 }")
    assert evaluate(lambda a: (*divide(a, 7), root(a)), 45) == (*divmod(45, 7), False, np.sqrt(np.float32(45)))


def test_a_defined_function_stores_through_a_pointer(refusal):
    store = cuda.intrin.define("""func.func @store(%p: !llvm.ptr, %x: f64) {
      llvm.store %x, %p : f64, !llvm.ptr
      return
    }""")

    @cuda.jit
    def kernel(a):
        store(types.ptr(a[1:]), a[0] + 1)
        store(a, a[1] * 2)

    a = np.array([2.0, 0])
    pickle.loads(pickle.dumps(kernel))[1, 1](a)
    assert a.tolist() == [6, 3]
    assert cuda.compile_cubin(kernel, "void(f64[::1])", cc=(9, 0)).startswith(b"\x7fELF")
    assert "takes (void*, float64), not (int64)" in refusal(lambda x: store(x), types.int64)


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("// func.func @f() { return }", ValueError, "no func.func"),
        ("func.func @f() { return } func.func @g() { return }", errors.MultipleIntrinsicFunctionsError, "f, g"),
        ("func.func private @f(i32) -> i32", ValueError, "f has no body"),
        ("func.func @f(%a: i32 { return }", ValueError, "never closed"),
        ("\nfunc.func @f() { return", ValueError, "line 2"),
        ("func.func @f(%a: memref<4xf32, 3>) { return }", errors.UnsupportedIntrinsicTypeError, "memref<4xf32, 3>"),
        ("func.func @f() -> !llvm.struct<(i8, i8)> { }", errors.UnsupportedIntrinsicTypeError, "llvm.struct"),
        (math.sin, TypeError, "MLIR as text"),
    ],
)
def test_what_defines_no_function_is_refused(text, error, message):
    with pytest.raises(error, match=message):
        cuda.intrin.define(text)


@pytest.mark.parametrize(
    ("body", "message"),
    [("return %nothing : i32", "nothing"), ("%a = no.such : i32", "no.such"), ("return", "returns 1")],
)
def test_a_fault_in_a_defined_function_is_named(body, message):
    broken = cuda.intrin.define(f"func.func @f() -> i32 {{ {body} }}")

    @cuda.jit
    def kernel(out):
        out[0] = broken()

    with pytest.raises(errors.LoweringError, match=message):
        kernel[1, 1](np.zeros(1))
