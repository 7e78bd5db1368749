"""The functions of tile kernels that read and write arrays."""
# mypy: disable-error-code="empty-body"

from __future__ import annotations

from typing import Any

from cupola.tile._classes import Array, Index, MulticastArray, Operand, Order, Shape, Slice, Tile
from cupola.tile._enums import MemoryOrder, MemoryScope, PaddingMode
from cupola.tile._markers import builtin


@builtin
def num_tiles(array: Array, /, axis: int, shape: Shape, order: Order = "C") -> int:
    """How many tiles of this shape cover the array along an axis."""


@builtin
def load(
    array: Array,
    /,
    index: Index,
    shape: Shape,
    *,
    order: Order = "C",
    padding_mode: PaddingMode = PaddingMode.UNDETERMINED,
    check_bounds: bool = True,
    latency: int | None = None,
    allow_tma: bool | None = None,
    memory_order: MemoryOrder = MemoryOrder.WEAK,
    memory_scope: MemoryScope = MemoryScope.NONE,
) -> Tile:
    """Cut the array into tiles of `shape`, and read the one at `index`. An empty shape reads a scalar.

    The array's axes are first permuted by `order`, which "F" reverses. What lies beyond its end is filled as
    `padding_mode` says, unless `check_bounds=False` promises that nothing does. `latency` is ignored.
    """


@builtin
def store(
    array: Array,
    /,
    index: Index,
    tile: Operand,
    *,
    order: Order = "C",
    check_bounds: bool = True,
    latency: int | None = None,
    allow_tma: bool | None = None,
    memory_order: MemoryOrder = MemoryOrder.WEAK,
    memory_scope: MemoryScope = MemoryScope.NONE,
) -> None:
    """Write a tile where `load` would read it. What lies beyond the array's end is dropped.

    The tile's dtype must promote to the array's.
    """


@builtin
def gather(
    array: Array,
    indices: Index,
    /,
    *,
    mask: Operand | None = None,
    padding_value: Operand = 0,
    check_bounds: bool = True,
    latency: int | None = None,
) -> Tile:
    """Read the elements that a tile of indices for each axis names. Those are broadcast together.

    Where an index is negative or too large, or `mask` is false, the result is `padding_value`.
    """


@builtin
def scatter(
    array: Array,
    indices: Index,
    value: Operand,
    /,
    *,
    mask: Operand | None = None,
    check_bounds: bool = True,
    latency: int | None = None,
) -> None:
    """Write the elements that `gather` would read, and skip those that it would pad."""


@builtin
def load_advanced_indexing(
    array: Array,
    indices: tuple[Tile | Slice, ...],
    /,
    *,
    padding_mode: PaddingMode = PaddingMode.UNDETERMINED,
    latency: int | None = None,
    allow_tma: bool | None = None,
) -> Tile:
    """Read by a 1-D tile of indices along one axis, and a `Slice` along each other."""


@builtin
def store_advanced_indexing(
    array: Array,
    indices: tuple[Tile | Slice, ...],
    tile: Tile,
    /,
    *,
    latency: int | None = None,
    allow_tma: bool | None = None,
) -> None:
    """Write where `load_advanced_indexing` would read."""


@builtin
def atomic_cas(
    array: Array,
    indices: Index,
    expected: Operand,
    desired: Operand,
    /,
    *,
    check_bounds: bool = True,
    memory_order: MemoryOrder = MemoryOrder.ACQ_REL,
    memory_scope: MemoryScope = MemoryScope.DEVICE,
) -> Tile:
    """Atomically replace each element that equals `expected`, and give the old ones.

    The indices are as for `gather`. One outside the array gives `expected`.
    """


@builtin
def atomic_xchg(
    array: Array,
    indices: Index,
    update: Operand,
    /,
    *,
    check_bounds: bool = True,
    memory_order: MemoryOrder = MemoryOrder.ACQ_REL,
    memory_scope: MemoryScope = MemoryScope.DEVICE,
) -> Tile:
    """Atomically replace each element with its update, and give the old ones."""


@builtin
def atomic_add(
    array: Array,
    indices: Index,
    update: Operand,
    /,
    *,
    check_bounds: bool = True,
    memory_order: MemoryOrder = MemoryOrder.ACQ_REL,
    memory_scope: MemoryScope = MemoryScope.DEVICE,
) -> Tile:
    """Atomically add its update to each element, and give the old ones."""


@builtin
def atomic_max(
    array: Array,
    indices: Index,
    update: Operand,
    /,
    *,
    check_bounds: bool = True,
    memory_order: MemoryOrder = MemoryOrder.ACQ_REL,
    memory_scope: MemoryScope = MemoryScope.DEVICE,
) -> Tile:
    """Atomically keep the greater of each element and its update, and give the old ones."""


@builtin
def atomic_min(
    array: Array,
    indices: Index,
    update: Operand,
    /,
    *,
    check_bounds: bool = True,
    memory_order: MemoryOrder = MemoryOrder.ACQ_REL,
    memory_scope: MemoryScope = MemoryScope.DEVICE,
) -> Tile:
    """Atomically keep the lesser of each element and its update, and give the old ones."""


@builtin
def atomic_and(
    array: Array,
    indices: Index,
    update: Operand,
    /,
    *,
    check_bounds: bool = True,
    memory_order: MemoryOrder = MemoryOrder.ACQ_REL,
    memory_scope: MemoryScope = MemoryScope.DEVICE,
) -> Tile:
    """Atomically apply `&=` to each element, and give the old ones."""


@builtin
def atomic_or(
    array: Array,
    indices: Index,
    update: Operand,
    /,
    *,
    check_bounds: bool = True,
    memory_order: MemoryOrder = MemoryOrder.ACQ_REL,
    memory_scope: MemoryScope = MemoryScope.DEVICE,
) -> Tile:
    """Atomically apply `|=` to each element, and give the old ones."""


@builtin
def atomic_xor(
    array: Array,
    indices: Index,
    update: Operand,
    /,
    *,
    check_bounds: bool = True,
    memory_order: MemoryOrder = MemoryOrder.ACQ_REL,
    memory_scope: MemoryScope = MemoryScope.DEVICE,
) -> Tile:
    """Atomically apply `^=` to each element, and give the old ones."""


def multicast_array_from_torch_symmetric_memory(tensor: Any, group: str) -> MulticastArray:
    """Not supported: it needs several GPUs."""
    return MulticastArray(tensor, group)


@builtin
def multicast_store(
    array: MulticastArray,
    index: Index,
    tile: Operand,
    /,
    *,
    check_bounds: bool = True,
    memory_order: MemoryOrder = MemoryOrder.RELAXED,
) -> None:
    """Not supported: it needs several GPUs."""


@builtin
def multicast_atomic_store_add(
    array: MulticastArray,
    index: Index,
    update: Operand,
    /,
    *,
    check_bounds: bool = True,
    memory_order: MemoryOrder = MemoryOrder.RELAXED,
) -> None:
    """Not supported: it needs several GPUs."""


@builtin
def multicast_atomic_store_max(
    array: MulticastArray,
    index: Index,
    update: Operand,
    /,
    *,
    check_bounds: bool = True,
    memory_order: MemoryOrder = MemoryOrder.RELAXED,
) -> None:
    """Not supported: it needs several GPUs."""


@builtin
def multicast_atomic_store_min(
    array: MulticastArray,
    index: Index,
    update: Operand,
    /,
    *,
    check_bounds: bool = True,
    memory_order: MemoryOrder = MemoryOrder.RELAXED,
) -> None:
    """Not supported: it needs several GPUs."""


@builtin
def multicast_atomic_store_and(
    array: MulticastArray,
    index: Index,
    update: Operand,
    /,
    *,
    check_bounds: bool = True,
    memory_order: MemoryOrder = MemoryOrder.RELAXED,
) -> None:
    """Not supported: it needs several GPUs."""


@builtin
def multicast_atomic_store_or(
    array: MulticastArray,
    index: Index,
    update: Operand,
    /,
    *,
    check_bounds: bool = True,
    memory_order: MemoryOrder = MemoryOrder.RELAXED,
) -> None:
    """Not supported: it needs several GPUs."""


@builtin
def multicast_atomic_store_xor(
    array: MulticastArray,
    index: Index,
    update: Operand,
    /,
    *,
    check_bounds: bool = True,
    memory_order: MemoryOrder = MemoryOrder.RELAXED,
) -> None:
    """Not supported: it needs several GPUs."""
