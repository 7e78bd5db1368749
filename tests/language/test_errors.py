"""Compile errors, and exceptions that kernels raise."""

import math

import numpy as np
import pytest
from cupola import cuda, errors, types
from cupola.cuda.experimental import consteval
from cupola.extending import register_jitable

VECTOR = types.float32[:]


class Plain:
    pass


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("x = [1, n]; x.append(2)", "a list cannot grow"),
        ("x = [1, n]; x += [2]", "a list cannot grow"),
        ("x = [1, n]; x[0] = 2", "fill a cuda.local.array"),
        ("x = [i for i in a]", "the length of this loop must be known at compile time"),
        ("x = [i for i in range(3) if a[i]]", "the length of a list or a tuple must be known"),
        ("x = (i for i in a); a[0] = sum(x) + sum(x)", "must be used once"),
        ("x = {i for i in range(3)}", "sets are"),
        ("x = {n: 1}", "dictionaries"),
        ("x = len(f'{n}')", "len() does not take (a formatted string)"),
        ("print(f'{n:,}')", "cannot show int64 in the format ','"),
        ("x = a[a[0] / 2]", "use int()"),
        ("x = next(zip(a, a))", "what iter() gives"),
        ("x = consteval(n == 0)", "must be known at compile time"),
        ("x = 1 if consteval(n) else 2", "the type int64 is neither true nor false"),
        ("x = consteval(consteval(n) == 0)", "stands for its type"),
        ("try: a[0] = 1\n    except IndexError: pass", "'try' statements"),
        ("with a: pass", "'with' statement"),
        ("import os", "import statements"),
        ("yield n", "generators"),
        ("x = nowhere", "NameError: name 'nowhere' is not defined"),
        ("x = y; y = 1", "'y' is used before it is assigned"),
        ("x = a.lenght", "Unknown attribute 'lenght' of array(float32, 1d, A)"),
        ("x = a[0, 0]", "too many indices"),
        ("x = a[0.5]", "must be an integer, not float64"),
        ("x = a[0] & 1", "unsupported operand types for &: float32 and int64"),
        ("x = a.shape[1]", "tuple index out of range"),
        ("x = (1, 2.0)[n]", "must be known at compile time"),
        ("x, y = a.shape", "cannot unpack 1 values into 2"),
        ("a[0] = 1j", "cannot convert complex128 to float32"),
        ("TABLE[0] = 1", "read-only"),
        ("x = cuda.local.array(n, np.int8)", "the shape of cuda.local.array() must be known at compile time"),
        ("x = cuda.shared.array(70000, np.float64)", "take 560000 bytes"),
        ("x = cuda.grid(4)", "takes 1, 2 or 3"),
        ("x = math.sqrt(1j)", "use cmath"),
        ("x = math.sqrt()", "missing the argument 'x'"),
        ("x = Plain(n)", "make it a @dataclass"),
        ("x = np.fft.fft(a)", "cannot be called in a kernel"),
        ("x = a.sum(axis=n)", "an axis must be known at compile time"),
        ("x = a.sum(axis=1)", "there is no axis 1 among 1"),
        ("x = a.sum(where=a)", "with the keywords where"),
        ("x = sorted(a)", "sorted is not supported in kernels"),
        ("x = 1 if TABLE else 0", "ambiguous"),
        ("x = (n := 1 for _ in a)", "nonlocal variables must be defined once"),
        ("a[0] = (a if n else n) + 1; a[1] = a[2] = a[3] = 0; print(n)", "Cannot unify"),
        ("x = 2**64 + n", "an integer of 65 bits"),
        ("cuda.atomic.inc(a, 0, 1)", "unsigned integers"),
    ],
)
def test_what_cannot_be_compiled_is_an_error_at_its_line(refusal, statement, message):
    scope = {"cuda": cuda, "np": np, "math": math, "Plain": Plain, "TABLE": np.zeros(2)}
    scope["consteval"] = consteval
    exec(f"def function(a, n):\n    a[0] = 0\n    {statement}", scope)
    text = refusal(scope["function"], VECTOR, types.int64)
    assert message in text, text
    assert "line 3, in function" in text, text


def test_an_error_shows_a_caret_and_the_calls_that_led_to_it(refusal):
    @register_jitable
    def inner(μ):
        return 1 + (μ << 2)

    lines = refusal(lambda a: inner(a[0]), VECTOR).splitlines()
    assert lines[0] == "unsupported operand types for <<: float32 and int64", lines
    assert lines[2:5] == ["    return 1 + (μ << 2)", "                ^^^^^^", "called from"], lines
    assert lines[-1] == "while compiling <lambda>(array(float32, 1d, A))", lines


def test_recursion_that_cannot_be_typed(refusal):
    @register_jitable
    def endless(x):
        return endless(x)

    @register_jitable
    def deeper(x):
        return deeper((x,))

    @register_jitable
    def wider(x):
        return wider((x, x))

    assert "runaway recursion" in refusal(endless, types.int64)
    assert "nested more than 64 levels" in refusal(deeper, types.int64)
    assert "more than 16384 members" in refusal(wider, types.int64)


def test_unsupported_constructs_have_their_own_class():
    with pytest.raises(errors.UnsupportedError):
        cuda.jit("void()")(lambda: {})


def test_kernel_only_names_raise_on_the_host():
    with pytest.raises(NotImplementedError, match="only in a kernel"):
        cuda.syncthreads()


def rewritten_by_pytest(a):
    assert a.size > 0 and a[cuda.grid(1)] > 0, "not positive"


def as_python_compiles_it():
    scope = {"cuda": cuda}
    exec("def kernel(a):\n    assert a[cuda.grid(1)] > 0, 'not positive'", scope)
    return scope["kernel"]


@pytest.mark.parametrize("function", [rewritten_by_pytest, as_python_compiles_it()])
def test_assert_names_its_line_and_thread_without_a_debug_build(function):
    kernel, line = cuda.jit(function), function.__code__.co_firstlineno + 1
    values = np.ones(8)
    kernel[2, 4](values)
    values[6] = 0
    with pytest.raises(AssertionError, match=rf"line {line}.*tid=\[2, 0, 0\] ctaid=\[1, 0, 0\].*not positive"):
        kernel[2, 4](values)
    kernel[1, 4](values)


def test_a_message_can_hold_run_time_integers():
    @cuda.jit
    def kernel(a):
        if a[0] < 0:
            raise KeyError(f"item {int(a[0])} of {a.size} is {a[0]}")

    values = cuda.to_device(np.ones(3))
    kernel[1, 1](values)
    values[0] = -7
    with pytest.raises(KeyError, match="item -7 of 3 is <float64>"):
        kernel[1, 1](values)


def test_boundscheck_reports_the_index():
    read = cuda.jit(lambda a, i: a[0, i], device=True)

    @cuda.jit(boundscheck=True)
    def kernel(a, i):
        a[1, 0] = read(a, i)

    kernel[1, 1](np.zeros((2, 3)), -3)
    for index in (3, -4):
        with pytest.raises(IndexError, match=f"index {index} is out of bounds for axis 1 with size 3"):
            kernel[1, 1](np.zeros((2, 3)), index)


@pytest.mark.parametrize("order", "CF")
def test_a_loop_over_rows_stays_within_bounds(order):
    @cuda.jit(boundscheck=True)
    def kernel(a):
        for number, row in enumerate(a):
            row[-1] = number

    values = np.zeros((3, 2), order=order)
    kernel[1, 1](values)
    assert values.tolist() == [[0, 0], [0, 1], [0, 2]]


def test_shapes_that_do_not_fit_raise():
    @cuda.jit
    def kernel(a, b):
        a[:] = b
        a.reshape(2, 2)[0, 0] = 1

    kernel[1, 1](np.zeros(4), np.zeros(1))
    with pytest.raises(ValueError, match="axis of size 3 to size 4"):
        kernel[1, 1](np.zeros(4), np.zeros(3))
    with pytest.raises(ValueError, match="array of size 5"):
        kernel[1, 1](np.zeros(5), np.zeros(5))


def test_division_by_zero_raises_only_in_a_debug_build():
    def kernel(a):
        a[0] = 7 // a[1]

    values = np.array([1, 0])
    cuda.jit(kernel)[1, 1](values)
    assert values[0] == 0
    with pytest.raises(ZeroDivisionError):
        cuda.jit(kernel, debug=True, opt=False)[1, 1](values)
