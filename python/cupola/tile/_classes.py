"""The classes of the values of a tile kernel. They have no instances on the host."""
# mypy: disable-error-code="empty-body"

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cupola.tile._dtypes import DType
from cupola.tile._enums import MemoryOrder, MemoryScope, PaddingMode, RoundingMode
from cupola.tile._errors import TileUnsupportedFeatureError
from cupola.tile._markers import builtin


class Tile:
    """An immutable block of elements, whose lengths are constant powers of two. One without axes is a scalar.

    Python's operators work on each element, and `@` is `matmul`. A subscript adds axes, as in `x[:, None]`.
    """

    @property
    def dtype(self) -> DType:
        """That of its elements."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Its lengths, which are constants."""

    @property
    def ndim(self) -> int:
        """The number of its axes."""

    @builtin
    def item(self) -> Tile:
        """Its only element, as a scalar."""

    @builtin
    def astype(self, dtype: DType, *, rounding_mode: RoundingMode | None = None) -> Tile:
        """As the function `astype`."""

    @builtin
    def extract(self, index: Index, shape: Shape) -> Tile:
        """As the function `extract`."""

    @builtin
    def insert(self, index: Index, value: Operand) -> Tile:
        """As the function `insert`."""

    @builtin
    def permute(self, axes: tuple[int, ...]) -> Tile:
        """As the function `permute`."""

    @builtin
    def reshape(self, shape: Shape) -> Tile:
        """As the function `reshape`."""

    @builtin
    def transpose(self, axis0: int | None = None, axis1: int | None = None) -> Tile:
        """As the function `transpose`."""

    if TYPE_CHECKING:

        def _binary(self, other: Any, /) -> Any: ...
        def _unary(self) -> Any: ...

        __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = __matmul__ = _binary
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = __rpow__ = _binary
        __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = __getitem__ = _binary
        __rand__ = __ror__ = __rxor__ = __rlshift__ = __rrshift__ = _binary
        __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _binary
        __neg__ = __pos__ = __invert__ = __abs__ = __index__ = _unary


Scalar = int | float | Tile
Operand = Scalar
Shape = int | tuple[int, ...]
Index = Scalar | tuple[Scalar, ...]
Order = str | tuple[int, ...]


class Array:
    """An argument that lies in the device's memory."""

    @property
    def dtype(self) -> DType:
        """That of its elements."""

    @property
    def ndim(self) -> int:
        """The number of its axes, which is a constant."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Its lengths, as int32 unless the parameter is `IndexedWithInt64`."""

    @property
    def strides(self) -> tuple[int, ...]:
        """The steps along its axes, in elements."""

    @property
    def foreign_pointer(self) -> Tile:
        """The address of its first element, for `from_foreign`."""

    @staticmethod
    @builtin
    def from_foreign(pointer: Tile, shape: tuple[Scalar, ...], strides: tuple[Scalar, ...]) -> Array:
        """The array at a `foreign_pointer` with this shape, and these strides in elements."""

    @builtin
    def slice(self, axis: int, start: Scalar, stop: Scalar) -> Array:
        """A view of the part from `start` up to `stop` along one axis. Both must lie within the array."""

    @builtin
    def tiled_view(
        self,
        tile_shape: Shape,
        *,
        padding_mode: PaddingMode = PaddingMode.UNDETERMINED,
        traversal_steps: Shape | None = None,
    ) -> TiledView:
        """The array cut into tiles, which begin `traversal_steps` apart. By default they just touch."""

    @builtin
    def get_raw_memory(self) -> RawArrayMemory:
        """Its memory, as elements at offsets from the first."""


class TiledView:
    """An array that is cut into tiles. An index counts tiles."""

    @property
    def dtype(self) -> DType:
        """That of its elements."""

    @property
    def tile_shape(self) -> tuple[int, ...]:
        """That of each tile."""

    @property
    def traversal_steps(self) -> tuple[int, ...]:
        """The elements from the start of one tile to that of the next."""

    @builtin
    def num_tiles(self, axis: int) -> int:
        """How many tiles begin within the array along an axis."""

    @builtin
    def load(
        self, index: Index, *, check_bounds: bool = True, latency: int | None = None, allow_tma: bool | None = None
    ) -> Tile:
        """As the function `load`."""

    @builtin
    def store(
        self,
        index: Index,
        tile: Operand,
        *,
        check_bounds: bool = True,
        latency: int | None = None,
        allow_tma: bool | None = None,
    ) -> None:
        """As the function `store`. The tile is broadcast to `tile_shape`."""

    @builtin
    def atomic_store_add(self, index: Index, update: Operand, /) -> None:
        """In one tile, atomically add its update to each element."""

    @builtin
    def atomic_store_max(self, index: Index, update: Operand, /) -> None:
        """In one tile, atomically keep the greater of each element and its update."""

    @builtin
    def atomic_store_min(self, index: Index, update: Operand, /) -> None:
        """In one tile, atomically keep the lesser of each element and its update."""

    @builtin
    def atomic_store_and(self, index: Index, update: Operand, /) -> None:
        """In one tile, atomically apply `&=` to each element."""

    @builtin
    def atomic_store_or(self, index: Index, update: Operand, /) -> None:
        """In one tile, atomically apply `|=` to each element."""

    @builtin
    def atomic_store_xor(self, index: Index, update: Operand, /) -> None:
        """In one tile, atomically apply `^=` to each element."""


class RawArrayMemory:
    """The memory of an array. Offsets count elements, and are not checked."""

    @property
    def dtype(self) -> DType:
        """That of its elements."""

    @builtin
    def load_offset(
        self, offset: Operand, /, *, mask: Operand | None = None, padding_value: Operand = 0, latency: int | None = None
    ) -> Tile:
        """As `gather`."""

    @builtin
    def store_offset(
        self, offset: Operand, value: Operand, /, *, mask: Operand | None = None, latency: int | None = None
    ) -> None:
        """As `scatter`."""

    @builtin
    def atomic_cas_offset(
        self,
        offset: Operand,
        expected: Operand,
        desired: Operand,
        /,
        *,
        mask: Operand | None = None,
        memory_order: MemoryOrder = MemoryOrder.ACQ_REL,
        memory_scope: MemoryScope = MemoryScope.DEVICE,
    ) -> Tile:
        """As `atomic_cas`."""

    @builtin
    def atomic_xchg_offset(
        self,
        offset: Operand,
        update: Operand,
        /,
        *,
        mask: Operand | None = None,
        memory_order: MemoryOrder = MemoryOrder.ACQ_REL,
        memory_scope: MemoryScope = MemoryScope.DEVICE,
    ) -> Tile:
        """As `atomic_xchg`."""

    @builtin
    def atomic_add_offset(
        self,
        offset: Operand,
        update: Operand,
        /,
        *,
        mask: Operand | None = None,
        memory_order: MemoryOrder = MemoryOrder.ACQ_REL,
        memory_scope: MemoryScope = MemoryScope.DEVICE,
    ) -> Tile:
        """As `atomic_add`."""

    @builtin
    def atomic_max_offset(
        self,
        offset: Operand,
        update: Operand,
        /,
        *,
        mask: Operand | None = None,
        memory_order: MemoryOrder = MemoryOrder.ACQ_REL,
        memory_scope: MemoryScope = MemoryScope.DEVICE,
    ) -> Tile:
        """As `atomic_max`."""

    @builtin
    def atomic_min_offset(
        self,
        offset: Operand,
        update: Operand,
        /,
        *,
        mask: Operand | None = None,
        memory_order: MemoryOrder = MemoryOrder.ACQ_REL,
        memory_scope: MemoryScope = MemoryScope.DEVICE,
    ) -> Tile:
        """As `atomic_min`."""

    @builtin
    def atomic_and_offset(
        self,
        offset: Operand,
        update: Operand,
        /,
        *,
        mask: Operand | None = None,
        memory_order: MemoryOrder = MemoryOrder.ACQ_REL,
        memory_scope: MemoryScope = MemoryScope.DEVICE,
    ) -> Tile:
        """As `atomic_and`."""

    @builtin
    def atomic_or_offset(
        self,
        offset: Operand,
        update: Operand,
        /,
        *,
        mask: Operand | None = None,
        memory_order: MemoryOrder = MemoryOrder.ACQ_REL,
        memory_scope: MemoryScope = MemoryScope.DEVICE,
    ) -> Tile:
        """As `atomic_or`."""

    @builtin
    def atomic_xor_offset(
        self,
        offset: Operand,
        update: Operand,
        /,
        *,
        mask: Operand | None = None,
        memory_order: MemoryOrder = MemoryOrder.ACQ_REL,
        memory_scope: MemoryScope = MemoryScope.DEVICE,
    ) -> Tile:
        """As `atomic_xor`."""


class Slice:
    """A run of `length` elements from `start` on, in an advanced index. The length is a constant power of two."""

    _builtin_name = "tile.Slice"

    def __init__(self, start: Scalar, length: int, /) -> None:
        raise RuntimeError("a Slice can be made only in a tile kernel")


class MulticastArray:
    """An array with a copy on each of several GPUs. It is not supported."""

    def __init__(self, *args: Any) -> None:
        raise TileUnsupportedFeatureError("multicast arrays need several GPUs, and are not supported")
