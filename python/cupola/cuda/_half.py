"""The intrinsics that float16 and bfloat16 share, written once for either type."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from cupola.compiler.library import fma

_KERNEL_LIBRARY = True

_UNARY: dict[str, tuple[Callable[..., Any], str]] = {
    "habs": (abs, "The absolute value"),
    "hneg": (operator.neg, "The negation"),
    "hceil": (math.ceil, "The least whole number not below `a`"),
    "hfloor": (math.floor, "The greatest whole number not above `a`"),
    "htrunc": (math.trunc, "The whole part"),
    "hrint": (np.rint, "The nearest whole number, ties to even"),
    "hsin": (math.sin, "The sine"),
    "hcos": (math.cos, "The cosine"),
    "htanh": (math.tanh, "The hyperbolic tangent"),
    "htanh_approx": (math.tanh, "The hyperbolic tangent"),
    "hexp": (math.exp, "e to the power `a`"),
    "hexp2": (math.exp2, "2 to the power `a`"),
    "hexp10": (lambda a: math.exp2(np.float32(a) * math.log2(10.0)), "10 to the power `a`"),
    "hlog": (math.log, "The natural logarithm"),
    "hlog2": (math.log2, "The logarithm to base 2"),
    "hlog10": (math.log10, "The logarithm to base 10"),
    "hsqrt": (math.sqrt, "The square root"),
    "hrsqrt": (lambda a: 1 / math.sqrt(np.float32(a)), "The reciprocal of the square root"),
    "hrcp": (lambda a: 1 / np.float32(a), "The reciprocal"),
}
_BINARY: dict[str, tuple[Callable[..., Any], str]] = {
    "hadd": (operator.add, "The sum"),
    "hsub": (operator.sub, "The difference"),
    "hmul": (operator.mul, "The product"),
    "hdiv": (operator.truediv, "The quotient"),
    "hmax": (max, "The greater, or the one that is not NaN"),
    "hmin": (min, "The lesser, or the one that is not NaN"),
}
COMPARISONS: dict[str, tuple[Callable[..., Any], str]] = {
    "heq": (operator.eq, "Whether `a == b`"),
    "hne": (lambda a, b: (a < b) | (a > b), "Whether `a` and `b` differ and neither is NaN"),
    "hlt": (operator.lt, "Whether `a < b`"),
    "hle": (operator.le, "Whether `a <= b`"),
    "hgt": (operator.gt, "Whether `a > b`"),
    "hge": (operator.ge, "Whether `a >= b`"),
}


def named(function: Any, module: str, name: str, summary: str) -> Any:
    """`function` under a public name, by which pickles refer to it, and with a docstring."""
    function.__module__, function.__name__, function.__qualname__ = module, name, name
    function.__doc__ = f"{summary}. For kernels only."
    return function


def common_intrinsics(half: Any, module: str) -> dict[str, Any]:
    """The functions by name. Each converts its arguments to `half`."""

    def unary(compute: Any) -> Any:
        return lambda a: half(compute(half(a)))

    def binary(compute: Any) -> Any:
        return lambda a, b: compute(half(a), half(b))

    made = {name: named(unary(compute), module, name, doc) for name, (compute, doc) in _UNARY.items()}
    made |= {
        name: named(binary(compute), module, name, doc) for name, (compute, doc) in (_BINARY | COMPARISONS).items()
    }
    made["hfma"] = named(
        lambda a, b, c: fma(half(a), half(b), half(c)), module, "hfma", "`a * b + c` with one rounding"
    )
    return made
