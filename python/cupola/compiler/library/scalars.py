"""Functions of numbers that have no instruction: rounding to digits, and the scalar forms of some ufuncs."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cupola import types
from cupola.compiler._markers import builtin
from cupola.compiler.library import implements

_KERNEL_LIBRARY = True


def _round_float(number: Any, ndigits: Any) -> Any:
    """Halves go to the even neighbour of the exact product, which a fused multiply-add recovers."""
    x, digits = np.float64(number), min(max(ndigits, -400), 400)
    scale = 10.0 ** min(abs(digits), 22) * 10.0 ** max(abs(digits) - 22, 0)
    scaled = x * scale if digits >= 0 else x / scale
    if not abs(scaled) < 2.0**52:
        return number
    whole = np.rint(scaled)
    if abs(scaled - whole) == 0.5:
        lost = _fma(x, scale, -scaled) if digits >= 0 else _fma(-scaled, scale, x)
        whole = whole if lost == 0 else scaled + math.copysign(0.5, lost)
    return type(number)(math.copysign(whole / scale if digits >= 0 or whole == 0 else whole * scale, x))


@builtin("math.fma")
def _fma(a: Any, b: Any, c: Any) -> Any:
    """`math.fma`, which Python has only since 3.13."""


def _round_integer(number: Any, ndigits: Any) -> Any:
    if ndigits >= 0:
        return number
    if ndigits < -18:
        return type(number)(0)
    unit = 10**-ndigits
    whole, rest = divmod(number, unit)
    return type(number)((whole + (2 * rest > unit or (2 * rest == unit and whole % 2 == 1))) * unit)


@implements("round.digits")
def _choose_round(number: types.Type, ndigits: types.Type) -> Any:
    if not isinstance(ndigits, types.Integer):
        return None
    return _round_float if isinstance(number, types.Float) else _round_integer


@implements("numpy.round", "numpy.around")
def _choose_numpy_round(a: types.Type, decimals: types.Type | None = None) -> Any:
    if decimals is None:
        return (lambda a: a) if isinstance(a, types.Integer) else (lambda a: np.rint(a))
    return lambda a, decimals: np.rint(a * 10.0**decimals) / 10.0**decimals


@implements("math.isclose")
def _choose_isclose(a: types.Type, b: types.Type, **tolerances: types.Type) -> Any:
    def isclose(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> Any:
        return a == b or (math.isfinite(a - b) and abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol))

    return isclose


@implements("ufunc.isnat")
def _choose_isnat(x: types.Type) -> Any:
    return (lambda x: x != x) if isinstance(x, types.NPDatetime | types.NPTimedelta) else None


@implements("datetime.month_start")
def _choose_month_start(months: types.Type) -> Any:
    def days_since_1970(months: Any) -> Any:
        year, month = divmod(months + 1970 * 12 - 2, 12)  # A year that starts in March ends with its leap day.
        return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 - 719468

    return days_since_1970


@implements("ufunc.square")
def _choose_square(x: types.Type) -> Any:
    return lambda x: x * x


@implements("ufunc.sign")
def _choose_sign(x: types.Type) -> Any:
    if isinstance(x, types.Complex):
        return lambda x: x if x == 0 else x / abs(x)
    return lambda x: x if x != x else type(x)((x > 0) - (x < 0))


@implements("ufunc.fmod")
def _choose_fmod(a: types.Type, b: types.Type) -> Any:
    if isinstance(a, types.Float):
        return lambda a, b: math.fmod(a, b)
    return lambda a, b: a % b - b if (a < 0) != (b < 0) and a % b != 0 else a % b


@implements("ufunc.maximum")
def _choose_maximum(a: types.Type, b: types.Type) -> Any:
    return lambda a, b: a if a != a or (b == b and np.greater_equal(a, b)) else b


@implements("ufunc.minimum")
def _choose_minimum(a: types.Type, b: types.Type) -> Any:
    return lambda a, b: a if a != a or (b == b and np.less_equal(a, b)) else b


@implements("ufunc.fmax")
def _choose_fmax(a: types.Type, b: types.Type) -> Any:
    return lambda a, b: a if b != b or (a == a and np.greater_equal(a, b)) else b


@implements("ufunc.fmin")
def _choose_fmin(a: types.Type, b: types.Type) -> Any:
    return lambda a, b: a if b != b or (a == a and np.less_equal(a, b)) else b


@implements("numpy.clip", "array.clip")
def _choose_clip(a: types.Type, min: types.Type, max: types.Type) -> Any:
    def clip(a: Any, min: Any, max: Any) -> Any:
        floored = a if min is None else np.maximum(a, min)
        return floored if max is None else np.minimum(floored, max)

    return clip


@implements("math.gcd")
def _choose_gcd(a: types.Type, b: types.Type) -> Any:
    def gcd(a: Any, b: Any) -> Any:
        x, y = abs(np.int64(a)), abs(np.int64(b))
        while y != 0:
            x, y = y, x % y
        return x

    return gcd if isinstance(a, types.Integer) and isinstance(b, types.Integer) else None
