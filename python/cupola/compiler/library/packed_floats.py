"""Conversions between float32 and the formats that are only stored: the floats of 4 to 8 bits, and tf32."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cupola.compiler.library import implements

_KERNEL_LIBRARY = True


def _register(name: str, exponent_bits: int, fraction_bits: int, bias: int, specials: str) -> None:
    """`specials` is "inf" as in IEEE 754, "nan" for the last code alone, "zero" for a NaN in place of -0, or ""."""
    least_normal, dropped = 2.0 ** (1 - bias), 23 - fraction_bits
    step, rebias = least_normal / 2**fraction_bits, (127 - bias) << fraction_bits
    size_bits = exponent_bits + fraction_bits
    sign, has_infinity, has_one_zero = 1 << size_bits, specials == "inf", specials == "zero"
    last = sign - 1
    # The code of a number that is too great. With no special values it is that of the greatest.
    overflow = sign - (1 << fraction_bits) if has_infinity else sign if has_one_zero else last
    nan = sign if has_one_zero else last

    def encode(x: Any) -> Any:
        bits = abs(x).view(np.uint32)
        if math.isnan(x):
            if not specials:  # As in ml_dtypes, it is the zero of the other sign.
                return np.uint8(0 if x.view(np.int32) < 0 else sign)
            code = nan
        elif abs(x) < least_normal:
            code = int(np.rint(abs(x) / step))
        else:
            nearest = (bits + (1 << dropped - 1) - 1 + (bits >> dropped & 1)) >> dropped
            code = min(int(np.int64(nearest)) - rebias, overflow)
        if has_one_zero and code == 0:
            return np.uint8(0)
        return np.uint8(code | np.int64(x.view(np.uint32) >> 31) << size_bits)

    def decode(byte: Any) -> Any:
        code = np.int64(byte) & last
        if byte == sign if has_one_zero else specials and code >= overflow:
            size = np.float32(math.inf if has_infinity and code == overflow else math.nan)
        elif code < 1 << fraction_bits:
            size = np.float32(code) * step
        else:
            size = np.uint32(code + rebias << dropped).view(np.float32)
        return -size if byte >= sign else size

    implements(f"packed.encode_{name}")(lambda x: encode)
    implements(f"packed.decode_{name}")(lambda byte: decode)


def _encode_exponent(x: Any) -> Any:
    """The nearest power of two, with ties going up. What is not positive, or is too great, becomes NaN."""
    bits = np.int64(x.view(np.uint32))
    if bits == 0 or bits >= 0x7F800000:
        return np.uint8(0xFF)
    return np.uint8(bits >= 0x600000 if bits < 0x800000 else bits + 0x400000 >> 23)


def _decode_exponent(byte: Any) -> Any:
    bits = 0x7FC00000 if byte == 0xFF else 0x400000 if byte == 0 else np.int64(byte) << 23
    return np.uint32(bits).view(np.float32)


def _round_to_tf32(x: Any) -> Any:
    """Keeps 10 bits of the fraction, with ties away from zero as the GPU rounds them."""
    bits = x.view(np.uint32)
    return np.uint32(bits + 0x1000 & 0xFFFFE000) if math.isfinite(x) else bits


_register("f4E2M1FN", 2, 1, 1, "")
_register("f6E2M3FN", 2, 3, 1, "")
_register("f6E3M2FN", 3, 2, 3, "")
_register("f8E3M4", 3, 4, 3, "inf")
_register("f8E4M3", 4, 3, 7, "inf")
_register("f8E4M3B11FNUZ", 4, 3, 11, "zero")
_register("f8E4M3FN", 4, 3, 7, "nan")
_register("f8E4M3FNUZ", 4, 3, 8, "zero")
_register("f8E5M2", 5, 2, 15, "inf")
_register("f8E5M2FNUZ", 5, 2, 16, "zero")
implements("packed.encode_f8E8M0FNU")(lambda x: _encode_exponent)
implements("packed.decode_f8E8M0FNU")(lambda byte: _decode_exponent)
implements("packed.encode_tf32")(lambda x: _round_to_tf32)
implements("packed.decode_tf32")(lambda bits: lambda bits: bits.view(np.float32))
