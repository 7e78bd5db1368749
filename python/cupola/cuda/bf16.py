"""The bfloat16 type and its intrinsics from CUDA C++. Operators and `math` take bfloat16 too.

A conversion's suffix is its rounding: `rn` to nearest, `rz` towards zero, `rd` down and `ru` up. Each also has its name
from CUDA C++, such as `float2bfloat16_rz` for `float32_to_bfloat16_rz`.
"""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np

from cupola import types
from cupola.compiler.library import fma
from cupola.cuda import _half, libdevice

_KERNEL_LIBRARY = True

bfloat16: Any = types.bfloat16
_ROUNDINGS = {"rn": np.rint, "rz": np.trunc, "rd": np.floor, "ru": np.ceil}
_C_NAMES = {
    **{"int8": "char", "int16": "short", "int32": "int", "int64": "ll", "float32": "float", "float64": "double"},
    **{"uint8": "uchar", "uint16": "ushort", "uint32": "uint", "uint64": "ull", "bfloat16": "bfloat16"},
}
_INTRINSICS = _half.common_intrinsics(bfloat16, __name__)


def _define(name: str, summary: str, function: Any) -> None:
    _INTRINSICS[name] = _half.named(function, __name__, name, summary)


def _saturate(x: Any) -> Any:
    return min(max(x, 0), 1)


def _narrow(x: Any, rounding: str) -> Any:
    """From float32. Rounding away from zero adds one to the bits that are kept."""
    if rounding == "rn" or math.isnan(x):
        return bfloat16(x)
    bits = x.view(np.uint32)
    away = (bits & 0xFFFF != 0) and (x > 0 if rounding == "ru" else rounding == "rd" and x < 0)
    return np.uint16((bits >> 16) + away).view(bfloat16)


def _rounded_to_odd(number: Any) -> Any:
    """An integer as a float32 whose last bit records any loss, so that rounding it again is exact."""
    cut = libdevice.ull2float_rz(abs(number))  # type: ignore[attr-defined]
    size = np.uint32(cut.view(np.uint32) | (np.uint64(cut) != np.uint64(abs(number)))).view(np.float32)
    return -size if number < 0 else size


def _define_conversions(integer: Any, rounding: str) -> None:
    whole, low, high = _ROUNDINGS[rounding], integer.minval, integer.maxval
    wide: Any = types.int64 if integer.signed else types.uint64

    def to_integer(a: Any) -> Any:
        return integer(min(max(wide(whole(np.float32(bfloat16(a)))), wide(low)), wide(high)))

    _define(f"bfloat16_to_{integer}_{rounding}", f"`a` as {integer}, saturating", to_integer)
    if integer.bitwidth > 8:
        name = f"{integer}_to_bfloat16_{rounding}"
        _define(name, f"The {integer} `a` as bfloat16", lambda a: _narrow(_rounded_to_odd(wide(integer(a))), rounding))


def _define_variants(name: str) -> None:
    plain = _INTRINSICS[name]
    if name in _half.COMPARISONS:
        summary = f"`{name}`, but true if either is NaN"
        _define(name + "u", summary, lambda a, b: plain(a, b) | math.isnan(bfloat16(a)) | math.isnan(bfloat16(b)))
    elif name in ("hmax", "hmin"):
        summary = f"`{name}`, but NaN if either is"
        _define(name + "_nan", summary, lambda a, b: plain(a, b) if a == a and b == b else bfloat16(math.nan))
    else:
        _define(name + "_sat", f"`{name}`, clamped to [0, 1]", lambda a, b: _saturate(plain(a, b)))
        exact = getattr(libdevice, f"f{name[1:]}_rn")
        summary = f"`{name}`, never fused with another operation"
        _define(name + "_rn", summary, lambda a, b: bfloat16(exact(bfloat16(a), bfloat16(b))))


def _define_narrowing(rounding: str) -> None:
    _define(f"float32_to_bfloat16_{rounding}", "`a` as bfloat16", lambda a: _narrow(np.float32(a), rounding))


def _fused(a: Any, b: Any, c: Any) -> Any:
    return fma(bfloat16(a), bfloat16(b), bfloat16(c))


for _name in (*_half.COMPARISONS, "hmax", "hmin", "hadd", "hsub", "hmul"):
    _define_variants(_name)
for _rounding in _ROUNDINGS:
    _define_narrowing(_rounding)
    for _integer in sorted(types.integer_domain):
        if _integer.bitwidth > 8 or _rounding == "rz":
            _define_conversions(_integer, _rounding)
_define("hfma_sat", "`hfma`, clamped to [0, 1]", lambda a, b, c: _saturate(_fused(a, b, c)))
_define("hfma_relu", "`hfma`, with a negative result made 0", lambda a, b, c: np.maximum(_fused(a, b, c), 0))
_define("hisnan", "Whether `a` is NaN", lambda a: math.isnan(bfloat16(a)))
_define("hisinf", "1 for infinity, -1 for its negative, else 0", lambda a: np.int32((a == math.inf) - (a == -math.inf)))
_define("float32_to_bfloat16", "`a` as the nearest bfloat16", lambda a: bfloat16(np.float32(a)))
_define("float64_to_bfloat16", "`a` as the nearest bfloat16", lambda a: bfloat16(np.float64(a)))
_define("bfloat16_to_float32", "`a` as float32", lambda a: np.float32(bfloat16(a)))
_define("bfloat16_as_int16", "The bits of `a`", lambda a: bfloat16(a).view(np.int16))
_define("bfloat16_as_uint16", "The bits of `a`", lambda a: bfloat16(a).view(np.uint16))
_define("int16_as_bfloat16", "The bfloat16 with the bits of `a`", lambda a: np.int16(a).view(bfloat16))
_define("uint16_as_bfloat16", "The bfloat16 with the bits of `a`", lambda a: np.uint16(a).view(bfloat16))
for _name in list(_INTRINSICS):
    if _found := re.fullmatch(r"(\w+)_to_([a-z0-9]+)(_r.)?", _name):
        _source, _target = (_C_NAMES[each] for each in _found.group(1, 2))
        _INTRINSICS[f"{_source}2{_target}{_found[3] or ''}"] = _INTRINSICS[_name]

globals().update(_INTRINSICS)
__all__ = ["bfloat16", *sorted(_INTRINSICS)]
