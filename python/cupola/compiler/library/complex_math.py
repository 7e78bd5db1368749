"""`cmath`, and NumPy's further functions of a complex number. The inverse functions use Kahan's formulas."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cupola import types
from cupola.compiler.library import implements

_KERNEL_LIBRARY = True


def _limits(x: Any) -> Any:
    return np.finfo(x.dtype)


def _make(z: Any, real: Any, imag: Any) -> Any:
    return type(z)(real, imag)


def _times_i(z: Any) -> Any:
    return _make(z, -z.imag, z.real)


def _over_i(z: Any) -> Any:
    return _make(z, z.imag, -z.real)


def _is_huge(z: Any) -> Any:
    return max(abs(z.real), abs(z.imag)) > _limits(z.real).max / 4


def _log_size(z: Any) -> Any:
    x, y = abs(z.real), abs(z.imag)
    if _is_huge(z):
        return math.log(math.hypot(x / 2, y / 2)) + math.log(2.0)
    if max(x, y) < _limits(x).tiny:
        return math.log(math.hypot(x * 2.0**60, y * 2.0**60)) - 60 * math.log(2.0)
    size = math.hypot(x, y)
    if 0.7 <= size <= 1.7:
        large, small = max(x, y), min(x, y)
        return math.log1p((large - 1) * (large + 1) + small * small) / 2
    return math.log(size)


def sqrt(z: Any) -> Any:
    x, y = abs(z.real), abs(z.imag)
    if math.isinf(y):
        return _make(z, y, z.imag)
    if x == 0 and y == 0:
        return _make(z, 0, z.imag)
    if max(x, y) < _limits(x).tiny * 16:
        x *= 2.0**60
        root = math.sqrt((x + math.hypot(x, y * 2.0**60)) / 2) / 2.0**30
    else:
        root = 2 * math.sqrt(x / 8 + math.hypot(x / 8, y / 8))
    other = y / (2 * root)
    if z.real < 0:
        return _make(z, other, math.copysign(root, z.imag))
    return _make(z, root, math.copysign(other, z.imag))


def exp(z: Any) -> Any:
    x, y = z.real, z.imag
    if y == 0:
        return _make(z, math.exp(x), y)
    if math.isinf(x) and not math.isfinite(y):
        return _make(z, 0, 0) if x < 0 else _make(z, x, math.nan)
    size = math.exp(x)
    if math.isinf(size):  # The products may still be finite.
        half = math.exp(x / 2)
        return _make(z, half * math.cos(y) * half, half * math.sin(y) * half)
    return _make(z, size * math.cos(y), size * math.sin(y))


def phase(z: Any) -> Any:
    return math.atan2(z.imag, z.real)


def polar(z: Any) -> Any:
    return abs(z), phase(z)


def log(z: Any) -> Any:
    return _make(z, _log_size(z), phase(z))


def _scaled(z: Any, factor: Any) -> Any:
    return _make(z, z.real * factor, z.imag * factor)


def log10(z: Any) -> Any:
    return _scaled(log(z), 1 / math.log(10.0))


def log2(z: Any) -> Any:
    return _scaled(log(z), 1 / math.log(2.0))


def log1p(z: Any) -> Any:
    return log(_make(z, z.real + 1, z.imag))


def exp2(z: Any) -> Any:
    return exp(_scaled(z, math.log(2.0)))


def expm1(z: Any) -> Any:
    half_sine = math.sin(z.imag / 2)
    real = math.expm1(z.real) * math.cos(z.imag) - 2 * half_sine * half_sine
    return _make(z, real, math.exp(z.real) * math.sin(z.imag))


def _product(growing: Any, bounded: Any) -> Any:
    """A product in which an exact zero wins over an infinity or a NaN."""
    if growing == 0 and math.isnan(bounded):
        return growing
    return math.copysign(1.0, growing) * bounded if bounded == 0 else growing * bounded


def cosh(z: Any) -> Any:
    x, y = z.real, z.imag
    if math.isinf(x) and not math.isfinite(y):
        return _make(z, math.inf, math.nan)
    return _make(z, math.cosh(x) * math.cos(y), _product(math.sinh(x), math.sin(y)))


def sinh(z: Any) -> Any:
    x, y = z.real, z.imag
    if math.isinf(x) and not math.isfinite(y):
        return _make(z, math.inf, math.nan)
    return _make(z, _product(math.sinh(x), math.cos(y)), _product(math.cosh(x), math.sin(y)))


def tanh(z: Any) -> Any:
    x, y = z.real, z.imag
    if abs(x) > 20:
        tail = 2 * math.sin(2 * y) * math.exp(-2 * abs(x)) if math.isfinite(y) or math.isfinite(x) else 0
        return _make(z, math.copysign(1.0, x) if not math.isnan(tail) else tail, tail)
    if y == 0:
        return _make(z, math.tanh(x), y)
    a, b, secant = math.tanh(x), math.tan(y), 1 / math.cosh(x)
    scale = 1 + (a * b) * (a * b)
    return _make(z, a * (1 + b * b) / scale, b / scale * secant * secant)


def cos(z: Any) -> Any:
    return cosh(_times_i(z))


def sin(z: Any) -> Any:
    return _over_i(sinh(_times_i(z)))


def tan(z: Any) -> Any:
    return _over_i(tanh(_times_i(z)))


def acos(z: Any) -> Any:
    if _is_huge(z):
        return _make(z, math.atan2(abs(z.imag), z.real), -math.copysign(_log_size(z) + math.log(2.0), z.imag))
    a, b = sqrt(_make(z, 1 - z.real, -z.imag)), sqrt(_make(z, 1 + z.real, z.imag))
    real = math.pi / 2 if z.real == 0 else 2 * math.atan2(a.real, b.real)
    return _make(z, real, math.asinh(b.real * a.imag - b.imag * a.real))


def acosh(z: Any) -> Any:
    if _is_huge(z):
        return _make(z, _log_size(z) + math.log(2.0), phase(z))
    a, b = sqrt(_make(z, z.real - 1, z.imag)), sqrt(_make(z, z.real + 1, z.imag))
    return _make(z, math.asinh(a.real * b.real + a.imag * b.imag), 2 * math.atan2(a.imag, b.real))


def asinh(z: Any) -> Any:
    if _is_huge(z):
        return _make(z, math.copysign(_log_size(z) + math.log(2.0), z.real), math.atan2(z.imag, abs(z.real)))
    if z.imag == 0:
        return _make(z, math.asinh(z.real), z.imag)
    a, b = sqrt(_make(z, 1 + z.imag, -z.real)), sqrt(_make(z, 1 - z.imag, z.real))
    real = math.asinh(a.real * b.imag - b.real * a.imag)
    return _make(z, real, math.atan2(z.imag, a.real * b.real - a.imag * b.imag))


def atanh(z: Any) -> Any:
    x, y = abs(z.real), z.imag
    if max(x, abs(y)) > math.sqrt(_limits(x).max) / 4:
        size = math.hypot(x / 2, y / 2)
        real = 0 if math.isinf(size) else x / 4 / size / size
        imag = y if math.isnan(y) else math.copysign(math.pi / 2, y)
    elif x == 1 and abs(y) < math.sqrt(_limits(x).tiny):
        real = (math.log(2.0) - math.log(abs(y))) / 2
        imag = y if y == 0 else math.copysign(math.pi / 4, y)
    else:
        real = 0 if x == 0 else math.log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4
        imag = math.atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2
    return _make(z, math.copysign(real, z.real), imag)


def asin(z: Any) -> Any:
    return _over_i(asinh(_times_i(z)))


def atan(z: Any) -> Any:
    return _over_i(atanh(_times_i(z)))


def isnan(z: Any) -> Any:
    return math.isnan(z.real) | math.isnan(z.imag)


def isinf(z: Any) -> Any:
    return math.isinf(z.real) | math.isinf(z.imag)


def isfinite(z: Any) -> Any:
    return math.isfinite(z.real) & math.isfinite(z.imag)


def _complex_type(*given: types.Type) -> Any:
    """complex64 if that holds all the numbers, else complex128; None if one is no number."""
    if not all(isinstance(each, types.Number | types.Boolean) for each in given):
        return None
    whole = (types.boolean, types.int8, types.uint8, types.int16)
    narrow = (*whole, types.float16, types.bfloat16, types.float32, types.complex32, types.complex64)
    return types.complex64 if all(each in narrow for each in given) else types.complex128


def _register(function: Callable[[Any], Any]) -> None:
    @implements("cmath." + function.__name__)
    def choose(z: types.Type) -> Any:
        wide = _complex_type(z)
        return wide and (lambda z: function(wide(z)))


for _function in (
    *(sqrt, exp, exp2, expm1, log2, log10, log1p, phase, polar, isnan, isinf, isfinite),
    *(cos, sin, tan, cosh, sinh, tanh, acos, asin, atan, acosh, asinh, atanh),
):
    _register(_function)


@implements("cmath.log")
def _choose_log(z: types.Type, base: types.Type | None = None) -> Any:
    if base is None:
        wide = _complex_type(z)
        return wide and (lambda z: log(wide(z)))
    both = _complex_type(z, base)
    return both and (lambda z, base: log(both(z)) / log(both(base)))


@implements("cmath.rect")
def _choose_rect(r: types.Type, phi: types.Type) -> Any:
    wide = _complex_type(r, phi)

    def rect(r: Any, phi: Any) -> Any:
        size, angle = wide(r).real, wide(phi).real
        if not math.isfinite(angle) and (size == 0 or math.isinf(size)):
            return wide(abs(size), 0 if size == 0 else math.nan)
        return wide(size * math.cos(angle), _product(size, math.sin(angle)))

    return wide and rect


@implements("cmath.pow")
def _choose_power(base: types.Type, exponent: types.Type) -> Any:
    def power(base: Any, exponent: Any) -> Any:
        # The error of the logarithm grows with the exponent, so the work is done in double precision.
        z, w = np.complex128(base), np.complex128(exponent)
        if w.imag == 0 and abs(w.real) <= 100 and w.real == int(w.real):
            return type(base)(z ** int(w.real))
        if z == 0:
            return type(base)(0 if w.real > 0 else complex(math.nan, math.nan))
        return type(base)(exp(w * log(z)))

    return power
