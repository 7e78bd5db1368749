"""The functions of `cuda.block`, for the threads of one warp. All of them must make the call.

The last warp of a block may have fewer than 32.
"""

from __future__ import annotations

import operator
from typing import Any

from cupola import cuda
from cupola.cuda._collectives import groups, tiles
from cupola.cuda._collectives.items import fold, like, listed

__all__ = ["exclusive_scan", "inclusive_scan", "load", "reduce", "sort", "store"]

_KERNEL_LIBRARY = True


def _place() -> Any:
    return groups.warp_place(*groups.block_place())


def reduce(items: Any, op: Any = operator.add) -> Any:
    """All the items combined in their order. Every lane gets the result."""
    return groups.from_lane(groups.warp_total(fold(listed(items), op), op, *_place()), 0)


def _scan(items: Any, op: Any, init: Any, inclusive: bool) -> Any:
    lane, own = _place()[0], fold(listed(items), op)
    has_prefix, prefix = groups.lanes_before(
        groups.warp_running(own, op, lane), op, lane, *tiles.starting_from(init, own)
    )
    return tiles.scanned(items, op, has_prefix, prefix, inclusive)


def inclusive_scan(items: Any, op: Any = operator.add, init: Any = None) -> Any:
    """For each item, all up to and including it combined, after `init` if there is one."""
    return _scan(items, op, init, True)


def exclusive_scan(items: Any, op: Any = operator.add, init: Any = 0) -> Any:
    """For each item, `init` and all before it combined."""
    return _scan(items, op, like(listed(items)[0], init), False)


def sort(keys: Any, values: Any = None, less: Any = operator.lt, valid: Any = None, threads: int = 1024) -> Any:
    """This lane's share of the keys in a stable order. The arguments are those of `cuda.block.sort`."""
    rank, size = groups.block_place()
    if threads < 1024 and size > threads:
        raise ValueError("the block has more threads than cuda.warp.sort() was told")
    return tiles.sort(keys, values, less, valid, (*_place(), rank & -32), threads, cuda.syncwarp)


def load(array: Any, start: Any, count: int, default: Any = None, striped: bool = False) -> Any:
    """A local array of `count` items for each lane, from `array[start]` on, as in `cuda.block.load`."""
    return tiles.load(array, start, count, default, striped, *_place())


def store(array: Any, start: Any, items: Any, striped: bool = False) -> None:
    """The reverse of `load`. Items beyond the array are dropped."""
    tiles.store(array, start, items, striped, *_place())
