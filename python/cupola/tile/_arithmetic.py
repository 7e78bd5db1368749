"""The functions of tile kernels that work on each element. Operands are broadcast, and promoted to one dtype."""
# mypy: disable-error-code="empty-body"

from __future__ import annotations

from typing import Any

from cupola.tile._classes import Operand, Tile
from cupola.tile._enums import RoundingMode
from cupola.tile._markers import also_builtin, arithmetic, builtin


@arithmetic
def add(x: Operand, y: Operand, /, *, rounding_mode: RoundingMode | None = None, flush_to_zero: bool = False) -> Tile:
    """`x + y`. With `flush_to_zero`, subnormal float32 operands and results count as zero."""


@arithmetic
def sub(x: Operand, y: Operand, /, *, rounding_mode: RoundingMode | None = None, flush_to_zero: bool = False) -> Tile:
    """`x - y`."""


@arithmetic
def mul(x: Operand, y: Operand, /, *, rounding_mode: RoundingMode | None = None, flush_to_zero: bool = False) -> Tile:
    """`x * y`."""


@arithmetic
def truediv(
    x: Operand, y: Operand, /, *, rounding_mode: RoundingMode | None = None, flush_to_zero: bool = False
) -> Tile:
    """`x / y`. Integers become float32. The modes `APPROX` and `FULL` are faster, and within 2 ulp."""


@arithmetic
def floordiv(x: Operand, y: Operand, /) -> Tile:
    """`x // y`."""


@arithmetic
def mod(x: Operand, y: Operand, /) -> Tile:
    """`x % y`. It has the sign of `y`."""


@arithmetic
def pow(x: Operand, y: Operand, /) -> Tile:
    """`x ** y`. One of them must be a float."""


@arithmetic
def bitwise_and(x: Operand, y: Operand, /) -> Tile:
    """`x & y`."""


@arithmetic
def bitwise_or(x: Operand, y: Operand, /) -> Tile:
    """`x | y`."""


@arithmetic
def bitwise_xor(x: Operand, y: Operand, /) -> Tile:
    """`x ^ y`."""


@arithmetic
def bitwise_lshift(x: Operand, y: Operand, /) -> Tile:
    """`x << y`."""


@arithmetic
def bitwise_rshift(x: Operand, y: Operand, /) -> Tile:
    """`x >> y`."""


@arithmetic
def equal(x: Operand, y: Operand, /) -> Tile:
    """`x == y`."""


@arithmetic
def not_equal(x: Operand, y: Operand, /) -> Tile:
    """`x != y`."""


@arithmetic
def less(x: Operand, y: Operand, /) -> Tile:
    """`x < y`."""


@arithmetic
def less_equal(x: Operand, y: Operand, /) -> Tile:
    """`x <= y`."""


@arithmetic
def greater(x: Operand, y: Operand, /) -> Tile:
    """`x > y`."""


@arithmetic
def greater_equal(x: Operand, y: Operand, /) -> Tile:
    """`x >= y`."""


@arithmetic
def divmod(x: Operand, y: Operand, /) -> tuple[Tile, Tile]:
    """`(x // y, x % y)`."""


@also_builtin
def cdiv(x: Any, y: Any, /) -> Any:
    """`x / y` for integers, rounded up. The host can call it too."""
    return -(-x // y)


@arithmetic
def wrapping_add(x: Operand, y: Operand, /) -> Tile:
    """`x + y` for integers of one dtype. It wraps around, and so does a constant that the dtype cannot hold."""


@arithmetic
def wrapping_sub(x: Operand, y: Operand, /) -> Tile:
    """`x - y` for integers of one dtype. It wraps around, and so does a constant that the dtype cannot hold."""


@arithmetic
def wrapping_mul(x: Operand, y: Operand, /) -> Tile:
    """`x * y` for integers of one dtype. It wraps around, and so does a constant that the dtype cannot hold."""


@arithmetic
def minimum(x: Operand, y: Operand, /, *, flush_to_zero: bool = False, propagate_nan: bool = False) -> Tile:
    """The lesser of the two. A NaN is skipped, unless it is to propagate."""


@arithmetic
def maximum(x: Operand, y: Operand, /, *, flush_to_zero: bool = False, propagate_nan: bool = False) -> Tile:
    """The greater of the two. A NaN is skipped, unless it is to propagate."""


@builtin
def atan2(x1: Operand, x2: Operand, /) -> Tile:
    """The angle of the point `(x2, x1)`, from -pi to pi."""


@builtin
def where(cond: Operand, x: Operand, y: Operand, /) -> Tile:
    """`x` where the condition holds, and else `y`."""


@arithmetic
def negative(x: Operand, /) -> Tile:
    """`-x`."""


@arithmetic
def bitwise_not(x: Operand, /) -> Tile:
    """`~x`."""


@builtin
def exp(x: Operand, /, *, rounding_mode: RoundingMode | None = None) -> Tile:
    """e to the power of `x`. `RoundingMode.APPROX` is faster for float32."""


@builtin
def exp2(x: Operand, /, *, flush_to_zero: bool = False) -> Tile:
    """2 to the power of `x`. With `flush_to_zero` it is one instruction."""


@builtin
def sqrt(x: Operand, /, *, rounding_mode: RoundingMode | None = None, flush_to_zero: bool = False) -> Tile:
    """The square root. `RoundingMode.APPROX` is faster for float32."""


@builtin
def rsqrt(x: Operand, /, *, flush_to_zero: bool = False) -> Tile:
    """`1 / sqrt(x)`. With `flush_to_zero` it is one instruction."""


@builtin
def tanh(x: Operand, /, *, rounding_mode: RoundingMode | None = None) -> Tile:
    """The hyperbolic tangent. With `RoundingMode.APPROX` it is one instruction, good to 11 bits."""


@builtin
def log(x: Operand, /) -> Tile:
    """The natural logarithm."""


@builtin
def log2(x: Operand, /) -> Tile:
    """The logarithm to the base 2."""


@builtin
def sin(x: Operand, /) -> Tile:
    """The sine."""


@builtin
def cos(x: Operand, /) -> Tile:
    """The cosine."""


@builtin
def tan(x: Operand, /) -> Tile:
    """The tangent."""


@builtin
def sinh(x: Operand, /) -> Tile:
    """The hyperbolic sine."""


@builtin
def cosh(x: Operand, /) -> Tile:
    """The hyperbolic cosine."""


@builtin
def floor(x: Operand, /) -> Tile:
    """Floats rounded down to whole numbers."""


@builtin
def ceil(x: Operand, /) -> Tile:
    """Floats rounded up to whole numbers."""


@builtin
def abs(x: Operand, /) -> Tile:
    """The absolute value."""


@builtin
def isnan(x: Operand, /) -> Tile:
    """Which elements are NaN."""
