"""Conversions between float32 and the formats that are only stored: the two 8-bit floats and tf32."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cupola.compiler.library import implements

_KERNEL_LIBRARY = True


def _register(name: str, fraction_bits: int, bias: int, overflow: int, has_infinity: bool) -> None:
    """`overflow` is the code after that of the greatest finite number."""
    least_normal, dropped = 2.0 ** (1 - bias), 23 - fraction_bits
    step, rebias = least_normal / 2**fraction_bits, (127 - bias) << fraction_bits

    def encode(x: Any) -> Any:
        bits = abs(x).view(np.uint32)
        if math.isnan(x):
            code = 0x7F
        elif abs(x) < least_normal:
            code = int(np.rint(abs(x) / step))
        else:
            nearest = (bits + (1 << dropped - 1) - 1 + (bits >> dropped & 1)) >> dropped
            code = min(int(np.int64(nearest)) - rebias, overflow)
        return np.uint8(code | np.int64(x.view(np.uint32) >> 31) << 7)

    def decode(byte: Any) -> Any:
        code = np.int64(byte) & 0x7F
        if code >= overflow:
            size = np.float32(math.inf if has_infinity and code == overflow else math.nan)
        elif code < 1 << fraction_bits:
            size = np.float32(code) * step
        else:
            size = np.uint32(code + rebias << dropped).view(np.float32)
        return -size if byte >= 0x80 else size

    implements(f"packed.encode_{name}")(lambda x: encode)
    implements(f"packed.decode_{name}")(lambda byte: decode)


def _round_to_tf32(x: Any) -> Any:
    """Keeps 10 bits of the fraction, with ties away from zero as the GPU rounds them."""
    bits = x.view(np.uint32)
    return np.uint32(bits + 0x1000 & 0xFFFFE000) if math.isfinite(x) else bits


_register("f8E4M3FN", 3, 7, 0x7F, False)
_register("f8E5M2", 2, 15, 0x7C, True)
implements("packed.encode_tf32")(lambda x: _round_to_tf32)
implements("packed.decode_tf32")(lambda bits: lambda bits: bits.view(np.float32))
