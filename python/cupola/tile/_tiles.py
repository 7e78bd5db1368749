"""The functions of tile kernels that make, rearrange, reduce and multiply whole tiles."""
# mypy: disable-error-code="empty-body"

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cupola.tile._classes import Index, Operand, Scalar, Shape, Tile
from cupola.tile._dtypes import DType
from cupola.tile._enums import RoundingMode
from cupola.tile._markers import arithmetic, builtin


@builtin
def full(shape: Shape, fill_value: Scalar, dtype: DType) -> Tile:
    """A tile whose elements all equal a scalar."""


@builtin
def zeros(shape: Shape, dtype: DType) -> Tile:
    """A tile of zeros."""


@builtin
def ones(shape: Shape, dtype: DType) -> Tile:
    """A tile of ones."""


@builtin
def arange(size: int, /, *, dtype: DType, start: Scalar = 0, step: Scalar = 1) -> Tile:
    """`size` numbers from `start` on, `step` apart."""


@builtin
def astile(value: Any, /, *, dtype: DType) -> Tile:
    """A tile of the scalars in a tuple, or in nested tuples."""


@builtin
def astype(x: Operand, dtype: DType, /, *, rounding_mode: RoundingMode | None = None) -> Tile:
    """Convert each element. Floats round to the nearest by default, and towards zero to integers."""


@builtin
def bitcast(x: Operand, /, dtype: DType) -> Tile:
    """The same bits as another dtype of that width."""


@builtin
def pack_to_bytes(x: Operand, /) -> Tile:
    """The bytes of all elements, as a 1-D tile of uint8."""


@builtin
def unpack_from_bytes(x: Tile, /, dtype: DType) -> Tile:
    """The 1-D tile that has these bytes."""


@builtin
def reshape(x: Operand, /, shape: Shape) -> Tile:
    """The same elements in another shape, of which one length may be -1."""


@builtin
def expand_dims(x: Operand, /, axis: int) -> Tile:
    """Add an axis of length 1."""


@builtin
def broadcast_to(x: Operand, /, shape: Shape) -> Tile:
    """Repeat the tile to fill a shape, as NumPy does."""


@builtin
def permute(x: Tile, /, axes: tuple[int, ...]) -> Tile:
    """Put the axes in this order."""


@builtin
def transpose(x: Tile, /, axis0: int | None = None, axis1: int | None = None) -> Tile:
    """Swap two axes, which need naming only if there are more."""


@builtin
def cat(tiles: tuple[Tile, Tile], /, axis: int) -> Tile:
    """Join two tiles of one shape along an axis."""


@builtin
def extract(x: Tile, /, index: Index, shape: Shape) -> Tile:
    """Cut the tile into parts of `shape`, and give the one at `index`."""


@builtin
def insert(x: Tile, /, index: Index, value: Operand) -> Tile:
    """A copy with `value` in place of the part that `extract` would give."""


@builtin
def sum(
    x: Operand,
    /,
    axis: int | tuple[int, ...] | None = None,
    *,
    keepdims: bool = False,
    rounding_mode: RoundingMode | None = None,
    flush_to_zero: bool = False,
) -> Tile:
    """The sum along some axes, or all. Booleans count as int32."""


@builtin
def prod(
    x: Operand,
    /,
    axis: int | tuple[int, ...] | None = None,
    *,
    keepdims: bool = False,
    rounding_mode: RoundingMode | None = None,
    flush_to_zero: bool = False,
) -> Tile:
    """The product along some axes, or all. Booleans count as int32."""


@builtin
def min(
    x: Operand,
    /,
    axis: int | tuple[int, ...] | None = None,
    *,
    keepdims: bool = False,
    flush_to_zero: bool = False,
    propagate_nan: bool = False,
) -> Tile:
    """The least element along some axes, or all. A NaN is skipped, unless it is to propagate."""


@builtin
def max(
    x: Operand,
    /,
    axis: int | tuple[int, ...] | None = None,
    *,
    keepdims: bool = False,
    flush_to_zero: bool = False,
    propagate_nan: bool = False,
) -> Tile:
    """The greatest element along some axes, or all. A NaN is skipped, unless it is to propagate."""


@builtin
def argmin(x: Operand, /, axis: int | None = None, *, keepdims: bool = False, propagate_nan: bool = False) -> Tile:
    """The place of the first least element along an axis, or in the flattened tile, as int32."""


@builtin
def argmax(x: Operand, /, axis: int | None = None, *, keepdims: bool = False, propagate_nan: bool = False) -> Tile:
    """The place of the first greatest element along an axis, or in the flattened tile, as int32."""


@builtin
def reduce(x: Any, /, axis: int, func: Callable[..., Any], identity: Any, *, keepdims: bool = False) -> Any:
    """Combine the elements along an axis with a function of two scalars, in any order.

    For a tuple of n tiles, the function takes one element of each and then another of each, and returns n.
    """


@builtin
def cumsum(
    x: Operand,
    /,
    axis: int = 0,
    *,
    reverse: bool = False,
    rounding_mode: RoundingMode | None = None,
    flush_to_zero: bool = False,
) -> Tile:
    """The running sums along an axis."""


@builtin
def cumprod(
    x: Operand,
    /,
    axis: int = 0,
    *,
    reverse: bool = False,
    rounding_mode: RoundingMode | None = None,
    flush_to_zero: bool = False,
) -> Tile:
    """The running products along an axis."""


@builtin
def scan(x: Any, /, axis: int, func: Callable[..., Any], identity: Any, *, reverse: bool = False) -> Any:
    """As `reduce`, but in order, and with the result up to each element. The function must be associative."""


@builtin
def mma(x: Tile, y: Tile, /, acc: Tile, *, use_fast_acc: bool = False) -> Tile:
    """`acc + x @ y`, in the dtype of `acc`. Axes before the last two are broadcast.

    With `use_fast_acc`, products of 8-bit floats may be summed with fewer bits.
    """


@arithmetic
def matmul(x: Tile, y: Tile, /) -> Tile:
    """`x @ y`, in the common dtype of the two."""


@builtin
def mma_scaled(x: Tile, x_scale: Tile, y: Tile, y_scale: Tile, /, acc: Tile) -> Tile:
    """Not supported: it needs Blackwell's tensor cores."""
