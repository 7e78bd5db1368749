"""Operators, math and cmath on edge values, against NumPy and Python."""

import cmath
import math
import operator

import ml_dtypes
import numpy as np
import pytest
from cupola import cuda, types
from cupola.cuda import bf16, libdevice

INT64 = np.array([0, 1, -1, 2, -2, 7, -7, 63, 64, 65, 2**31, -(2**31), 2**63 - 1, -(2**63)])
UINT64 = np.array([0, 1, 2, 7, 64, 2**32, 2**63, 2**64 - 1], np.uint64)
FLOATS = [0.0, -0.0, 0.1, 1.0, -1.0, 2.5, -7.25, 1e10, 1e-30, math.inf, -math.inf, math.nan]
PARTS = [0.0, -0.0, 0.3, -0.9, 1.0, -1.0, 2.5, -12.0, 1e-20]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def assert_identical(got, expected):
    np.testing.assert_array_equal(got, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(got[numbers]), np.signbit(expected[numbers]))


@pytest.mark.parametrize("values", [INT64, UINT64], ids=["int64", "uint64"])
@pytest.mark.parametrize("name", "add sub mul floordiv mod and_ or_ xor lshift rshift".split())
def test_integer_operators(tabulate, name, values):
    apply = getattr(operator, name)
    got, a, b = tabulate(lambda a, b: apply(a, b), values, values)
    np.testing.assert_array_equal(got, apply(a, b))


@pytest.mark.parametrize("divisor", [1, -1, 2, 3, -3, 8, 1000003])
def test_division_by_a_constant(tabulate, divisor):
    got, a = tabulate(lambda a: (a // divisor) ^ (a % divisor), INT64)
    np.testing.assert_array_equal(got, (a // divisor) ^ (a % divisor))


@pytest.mark.parametrize("name", "lt le eq ne gt ge".split())
def test_signed_and_unsigned_compare_exactly(tabulate, name):
    apply = getattr(operator, name)
    got, a, b = tabulate(lambda a, b: apply(a, b) + 2 * apply(b, a), INT64, UINT64)
    assert got.tolist() == [apply(x, y) + 2 * apply(y, x) for x, y in zip(a.tolist(), b.tolist(), strict=True)]


def test_integer_powers(tabulate):
    got, a, b = tabulate(lambda a, b: a**b, np.array([-3, -1, 1, 2, 10]), np.array([-3, -2, 0, 1, 5, 18]))
    assert got.tolist() == [int(x**y) for x, y in zip(a.tolist(), b.tolist(), strict=True)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", "add mul truediv floordiv mod".split())
def test_float_operators(tabulate, name, dtype):
    apply, values = getattr(operator, name), np.array(FLOATS[:7] + FLOATS[8:], dtype)
    got, a, b = tabulate(lambda a, b: apply(a, b), values, values)
    assert_identical(got, apply(a, b))


@pytest.mark.parametrize("exponent", [0.5, 1.0, 2.0, 3.0, -1.0, 2.5, 0.0])
def test_float_powers_of_constants(tabulate, exponent):
    got, a = tabulate(lambda a: a**exponent, np.array(FLOATS))
    np.testing.assert_allclose(got, np.power(a, np.full_like(a, exponent)), rtol=1e-15)


def test_float32_compares_with_literals_as_float64(tabulate):
    got, a = tabulate(lambda a: (a > 0.1) + 2 * (a <= 2.5) + 4 * (a == 1), np.array(FLOATS, np.float32))
    wide = a.astype(np.float64)
    np.testing.assert_array_equal(got, (wide > 0.1) + 2 * (wide <= 2.5) + 4 * (wide == 1))


@pytest.mark.parametrize("source", [np.float16, np.float32, np.float64])
def test_floats_truncate_to_integers(tabulate, source):
    got, a = tabulate(lambda a: np.int8(a) + np.int32(a) + int(a), np.array([0.5, 1.5, 2.7, -2.7, -100.9], source))
    np.testing.assert_array_equal(got, 3 * a.astype(np.int64))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_math_functions(dtype):
    names = """acos asin atan asinh atanh cos sin tan cosh sinh tanh erf erfc exp exp2 expm1 fabs gamma lgamma log log2
        log10 log1p sqrt ceil floor trunc degrees radians cbrt""".split()
    functions = tuple(getattr(math, name) for name in names)

    @cuda.jit
    def kernel(x, out):
        i = cuda.grid(1)
        for column, function in enumerate(functions):
            out[i, column] = function(x[i])

    x = np.array([0.01, 0.3, 0.5, 0.97], dtype)
    out = np.zeros((x.size, len(names)), dtype)
    kernel[1, x.size](x, out)
    expected = [[function(float(value)) for function in functions] for value in x]
    np.testing.assert_allclose(out, expected, rtol=100 * np.finfo(dtype).eps)


def test_math_functions_of_several_values(evaluate):
    def function(x, y):
        several = math.frexp(x) + math.modf(-x) + divmod(x, y)
        return several + (
            math.atan2(x, y),
            math.hypot(x, y, 2),
            math.ldexp(x, 3),
            math.log(x, 2),
            math.pow(x, y),
            math.isclose(x, 10, rel_tol=0.1),
        )

    np.testing.assert_allclose(evaluate(function, 10.75, -1.5), function(10.75, -1.5), rtol=1e-14)


def test_round(tabulate):
    values = np.array([0.5, 1.5, -2.5, 0.3425, 0.5425, 2.675, 1234.5678, 25.0, 35.0, 1e300, -1e-7])
    got, a, b = tabulate(lambda a, b: round(a, b), values, np.array([-400, -1, 0, 2, 3, 20, 400]))
    assert got.tolist() == [round(x, n) for x, n in zip(a.tolist(), b.tolist(), strict=True)]
    got, a, b = tabulate(lambda a, b: round(a, b), np.array([15, 25, -15, 149, 7]), np.array([-2, -1, 1]))
    assert got.tolist() == [round(x, n) for x, n in zip(a.tolist(), b.tolist(), strict=True)]


def complex_values(dtype):
    return np.array([complex(x, y) for x in PARTS for y in PARTS], dtype)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize(
    "name", "acos acosh asin asinh atan atanh cos cosh sin sinh tan tanh exp log log10 sqrt phase".split()
)
def test_cmath(tabulate, name, dtype):
    function = getattr(cmath, name)
    got, inputs = tabulate(lambda z: function(z), complex_values(dtype))
    for z, result in zip(inputs.tolist(), got.tolist(), strict=True):
        try:
            expected = function(z)
        except ValueError:
            assert not cmath.isfinite(result), z
            continue
        assert cmath.isclose(result, expected, rel_tol=20 * np.finfo(dtype).eps, abs_tol=1e-37), z
        for ours, theirs in ((result.real, expected.real), (result.imag, expected.imag)):
            assert theirs != 0 or math.copysign(1, ours) == math.copysign(1, theirs), (z, result, expected)


@pytest.mark.parametrize("name", "add sub mul truediv pow".split())
def test_complex_operators(tabulate, name):
    apply, values = getattr(operator, name), np.array([1 + 2j, -0.5j, 3, 2, -1.5 + 0.25j, 1e-3 + 4j])
    got, a, b = tabulate(lambda a, b: apply(a, b), values, values)
    np.testing.assert_allclose(got, apply(a, b), rtol=1e-13, atol=1e-15)


def test_complex_members(evaluate):
    def function(z):
        return z.real, z.conjugate(), abs(z), complex(z, z), cmath.rect(2.0, z.imag), cmath.isfinite(1.0), z == 3 + 4j

    np.testing.assert_allclose(np.array(evaluate(function, 3 + 4j)), function(3 + 4j))


def test_bits(evaluate):
    def function(x):
        counts = cuda.popc(x), cuda.clz(x), cuda.ffs(x), cuda.brev(x), x.bit_length()
        return *counts, np.float32(1).view(np.uint32), cuda.ffs(0)

    assert evaluate(function, np.uint32(0b101100)) == (3, 26, 3, 0b001101 << 26, 6, 0x3F800000, 0)


def test_dates_and_durations(evaluate):
    def function(day, hours, missing):
        later = day + hours
        return later, later - day, hours * 2, hours / hours, later > day, missing + hours, missing == missing

    args = np.datetime64("2024-02-28"), np.timedelta64(36, "h"), np.datetime64("NaT", "s")
    assert list(map(str, evaluate(function, *args))) == list(map(str, function(*args)))


def test_dates_in_months_beside_dates_in_days(tabulate):
    months = np.array(["1969-12", "1900-03", "2000-03", "2024-02", "NaT"], "M8[M]")
    got, a, b = tabulate(lambda a, b: b if np.isnat(a) else b + (a - b), months, np.array(["2020-01-03T05"], "M8[h]"))
    np.testing.assert_array_equal(got, np.where(np.isnat(a), b, a))


NARROW = (
    "f4E2M1FN f6E2M3FN f6E3M2FN f8E3M4 f8E4M3 f8E4M3B11FNUZ f8E4M3FN f8E4M3FNUZ f8E5M2 f8E5M2FNUZ f8E8M0FNU".split()
)


@pytest.mark.parametrize("name", NARROW)
def test_narrow_floats_have_the_bits_of_ml_dtypes(name):
    narrow, dtype = getattr(types, name), getattr(ml_dtypes, f"float{name[1]}_{name[2:].lower()}")

    @cuda.jit
    def convert(wide, packed, codes, unpacked, one):
        if (i := cuda.grid(1)) < wide.size:
            packed[i] = narrow(wide[i])
        if i < codes.size:
            unpacked[i] = codes[i], codes[i] * one, -codes[i]

    # Every float32 whose low half is 0, and its neighbours: so each tie, and both sides of it.
    wide = ((np.arange(2**16, dtype=np.uint32) << 16)[:, None] + np.uint32([0, 1, 2**32 - 1])).ravel().view(np.float32)
    codes = np.arange(2 ** int(name[1]), dtype=np.uint8).view(dtype)
    packed, unpacked = np.zeros(wide.size, dtype), np.zeros((codes.size, 3), np.float32)
    convert.forall(wide.size)(wide, packed, codes, unpacked, dtype(1))
    with np.errstate(all="ignore"):
        assert_identical(packed.astype(np.float32), wide.astype(dtype).astype(np.float32))
        assert_identical(unpacked, codes.astype(np.float32)[:, None] * np.float32([1, 1, -1]))
    assert cuda.compile_cubin(convert, convert.signatures[0], cc=(9, 0)).startswith(b"\x7fELF")


def test_bfloat16_conversions_under_their_names_from_cuda_cpp(evaluate):
    def function(x, n):
        narrowed = bf16.float2bfloat16(x), bf16.double2bfloat16(x), bf16.ull2bfloat16_rn(n)
        return *map(bf16.bfloat162float, narrowed), bf16.bfloat162short_ru(x), bf16.bfloat162int_rd(x)

    x, n = ml_dtypes.bfloat16(3.14), ml_dtypes.bfloat16(1001)
    assert evaluate(function, 3.14, 1001) == (x, x, n, math.ceil(x), math.floor(x))


def test_short_names_from_16_on_count_bits():
    for name in "i16 i32 i64 u16 u32 u64 f16 f32 f64".split():
        assert types.as_dtype(getattr(types, name)) == types.as_dtype(name) == f"{name[0]}{int(name[1:]) // 8}"


def test_bfloat16_roundings(evaluate):
    def function(n):
        rounded = bf16.int32_to_bfloat16_rn(n), bf16.int32_to_bfloat16_rz(n), bf16.int32_to_bfloat16_rd(n)
        return float(rounded[0]) * 1.0, rounded[1] * 1.0, rounded[2] * 1.0, bf16.bfloat16_to_uint8_rz(n)

    assert evaluate(function, -(2**30 + 2**22 + 1)) == (-(2**30 + 2**23), -(2**30), -(2**30 + 2**23), 0)


def test_libdevice(evaluate):
    def function(x):
        return *libdevice.sincos(x), *libdevice.remquo(x, 0.25), libdevice.rsqrtf(4), libdevice.umulhi(2**31, 6)

    np.testing.assert_allclose(evaluate(function, 1.0), (math.sin(1), math.cos(1), 0, 4, 0.5, 3))


def test_every_libdevice_function_links():
    calls = []
    for name in libdevice.__all__:
        count = sum(letter.islower() for letter in libdevice._LETTERS[name][1:])
        calls.append(f"    out[0] += first(libdevice.{name}({', '.join(['x'] * count)}))")
    first = cuda.jit(lambda value: value[0] if isinstance(value, tuple) else value, device=True)
    scope = {"libdevice": libdevice, "first": first}
    exec("def kernel(out, x):\n" + "\n".join(calls), scope)
    ptx, _ = cuda.compile_ptx(scope["kernel"], "void(f8[::1], f8)", opt=False, cc=(9, 0))
    assert ".extern .func" not in ptx


def test_weak_scalars_keep_float32():
    def kernel(x, out):
        total = 0.0
        for i in range(x.size):
            total += x[i] * 0.1 + 1
        out[0] = total

    x = np.linspace(0, 1, 9, dtype=np.float32)
    weak, default = cuda.jit(kernel, weak_scalars=True), cuda.jit(kernel)
    results = np.zeros((2, 1))
    weak[1, 1](x, results[0])
    default[1, 1](x, results[1])
    assert results[0] == np.float32(results[0]) and results[1] != np.float32(results[1])
    np.testing.assert_allclose(results, 9.45, rtol=1e-6)
    assert "mul.f64" not in str(weak.inspect_asm()) and "fma.rn.f64" not in str(weak.inspect_asm())


def test_a_loop_that_makes_a_variable_signed_sums_it_exactly(evaluate):
    def total(large, small):
        result = large
        for _ in range(6):
            large, small = small, large
            result += -large
        return result

    assert evaluate(total, np.int64(2**53 + 1), np.uint8(7)) == total(2**53 + 1, 7)


def test_the_least_int16_negates_to_itself_in_a_comparison(evaluate):
    least = np.int16(-32768)
    assert evaluate(lambda x: np.int64(-x) < 100, least) == (np.negative([least])[0] < 100)


def test_a_shift_that_is_guarded_by_its_count():
    @cuda.jit
    def shift(counts, out):
        n, x = counts[cuda.threadIdx.x], out[0, cuda.threadIdx.x]
        out[1, cuda.threadIdx.x] = x << n if n < np.uint64(64) else np.uint64(0)
        out[2, cuda.threadIdx.x] = x >> n if n < np.uint64(64) else np.uint64(0)

    out = np.full((3, UINT64.size), 500, np.uint64)
    shift[1, UINT64.size](UINT64, out)
    np.testing.assert_array_equal(out[1:], [out[0] << UINT64, out[0] >> UINT64])
