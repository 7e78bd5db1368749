"""Code that NVIDIA's assembler gets wrong if it is spelt the plain way. Only a GPU's values can show that, so the
machine code is checked too."""

import re
import shutil

import numpy as np
import pytest
from cupola import cuda
from cupola import tile as ct
from cupola.cuda import libdevice

CLAMPS = {
    "builtins": lambda x, zero, one: max(min(x, one), zero),
    "limits first": lambda x, zero, one: max(zero, min(one, x)),
    "ufuncs": lambda x, zero, one: np.fmax(np.fmin(x, one), zero),
    "three limits": lambda x, zero, one: min(max(min(x, one + one), zero), one),
    "choice with the limit first": lambda x, zero, one: max(x if one > x else one, zero),
    "choices": lambda x, zero, one: y if (y := x if x < one else one) > zero else zero,
}
COMPARISONS = {
    "above": lambda x: abs(x) > np.float32(-1),
    "at least": lambda x: abs(x) >= np.float32(0),
    "below": lambda x: -abs(x) < np.float32(2),
}
ROUTES = {
    "plain": {},
    "unoptimized": {"opt": False},
    "lto": {"lto": True, "link": [cuda.CUSource("__device__ int unused;")]},
}


def machine_code(kernel):
    if not shutil.which("nvdisasm"):
        pytest.skip("needs nvdisasm")
    (listing,) = kernel.inspect_sass().values()
    return listing


def around_the_limits(dtype):
    return np.array([np.nan, -np.inf, -1, 0, 0.5, np.nextafter(dtype(1), dtype(0)), 1, 2, np.inf], dtype)


def extremes(dtype):
    limits = np.iinfo(dtype)
    return np.array([limits.min, limits.min + 1, -1, 0, 1, 77, limits.max - 1, limits.max], dtype)


def mapping(function, **options):
    each = cuda.jit(function, device=True)

    @cuda.jit(**options)
    def kernel(a, out):
        out[cuda.grid(1)] = each(a[cuda.grid(1)])

    return kernel


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("form", CLAMPS)
def test_a_clamp_that_begins_at_the_top_makes_a_nan_one(form, route, dtype, launch):
    clamp = cuda.jit(CLAMPS[form], device=True)
    kernel, a = mapping(lambda x: clamp(x, dtype(0), dtype(1)), **ROUTES[route]), around_the_limits(dtype)
    np.testing.assert_array_equal(launch(kernel, 1, len(a), a, np.zeros_like(a)), np.fmax(np.fmin(a, 1), 0))
    assert not re.search(r"\.SAT|DSETP\.MIN.*, 1,", machine_code(kernel))


def test_a_clamp_that_begins_at_the_bottom_is_one_instruction(launch):
    kernel, a = mapping(lambda x: min(max(x, np.float32(0)), np.float32(1))), around_the_limits(np.float32)
    np.testing.assert_array_equal(launch(kernel, 1, len(a), a, np.zeros_like(a)), np.fmin(np.fmax(a, 0), 1))
    assert "FADD.SAT" in machine_code(kernel)


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64])
def test_the_magnitude_of_the_least_integer_keeps_its_top_bit(dtype, launch, ptx_of):
    a, unsigned = extremes(dtype), np.dtype(dtype).str.replace("i", "u")
    cast = np.dtype(unsigned).type
    for function, expected in [
        (lambda x: np.float32(cast(abs(x))), np.abs(a).astype(unsigned).astype(np.float32)),
        (lambda x: dtype(abs(x)) < 0, np.abs(a) < 0),
    ]:
        kernel = mapping(function)
        np.testing.assert_array_equal(launch(kernel, 1, len(a), a, np.zeros_like(expected)), expected)
        assert "\tabs." not in ptx_of(kernel)
    assert "IABS" not in machine_code(kernel)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("form", COMPARISONS)
def test_a_nan_fails_a_comparison_that_every_number_passes(form, route, launch):
    kernel, a = mapping(COMPARISONS[form], **ROUTES[route]), around_the_limits(np.float32)
    np.testing.assert_array_equal(launch(kernel, 1, len(a), a, np.zeros(len(a), np.int32)), COMPARISONS[form](a))
    assert "FSET" in machine_code(kernel)


@pytest.mark.parametrize("route", ROUTES)
def test_a_search_for_the_largest_magnitude_passes_over_a_nan(route, launch):
    @cuda.jit(**ROUTES[route])
    def kernel(a, out):
        best, place = np.float32(-1), -1
        for i in range(3):
            if abs(a[i]) > best:
                best, place = abs(a[i]), i
        out[0] = place

    a = np.array([np.nan, -7, 2], np.float32)
    assert launch(kernel, 1, 1, a, np.zeros(1, np.int32))[0] == np.nanargmax(abs(a))


@pytest.mark.parametrize("route", ROUTES)
def test_libdevice_clamps_and_magnitudes_are_right_too(route, launch):
    def both(x):
        clamped = libdevice.fmaxf(libdevice.fminf(x, np.float32(1)), np.float32(0))
        return clamped + np.float32(np.uint32(libdevice.abs(x.view(np.int32))))

    kernel, a = mapping(both, **ROUTES[route]), np.array([-0.0, np.nan, 0.5], np.float32)
    expected = np.fmax(np.fmin(a, 1), 0) + np.abs(a.view(np.int32)).astype(np.uint32).astype(np.float32)
    np.testing.assert_array_equal(launch(kernel, 1, len(a), a, np.zeros_like(a)), expected)
    assert not re.search(r"\.SAT|IABS", machine_code(kernel))


def test_the_least_int16_is_its_own_negative(launch, ptx_of):
    kernel, a = mapping(lambda x: np.int16(-x)), extremes(np.int16)
    np.testing.assert_array_equal(launch(kernel, 1, len(a), a, np.zeros(len(a), np.int32)), -a)
    assert not re.search(r"(neg|sub)\.s16", ptx_of(kernel))


def test_differences_of_int16_wrap(launch):
    kernel, a = mapping(lambda x: np.int16(np.int16(5 - x) * np.int16(x - (x >> 1)))), extremes(np.int16)
    np.testing.assert_array_equal(launch(kernel, 1, len(a), a, np.zeros(len(a), np.int32)), (5 - a) * (a - (a >> 1)))


def test_tiles_avoid_them_too():
    @ct.kernel
    def kernel(numbers, floats, out):
        n, x = ct.load(numbers, 0, 8), ct.load(floats, 0, 8)
        capped = ct.where(x < 1, x, 1)
        ct.store(floats, 0, ct.where(capped > 0, capped, 0))
        ct.store(out, 0, ct.astype(-n, ct.int32) + ct.astype(ct.abs(n), ct.int32))

    n, x = extremes(np.int16), around_the_limits(np.float32)[:8]
    arrays = [cuda.to_device(each) for each in (n, x, np.zeros(8, np.int32))]
    ct.launch(0, (1,), kernel, arrays)
    np.testing.assert_array_equal(arrays[1].copy_to_host(), np.fmax(np.fmin(x, 1), 0))
    np.testing.assert_array_equal(arrays[2].copy_to_host(), (-n).astype(np.int32) + np.abs(n))
    assert not re.search(r"\.SAT|IABS", machine_code(kernel))
