"""What the threads of a block do together. All of them must make the call, which includes barriers.

A block has any shape. Each thread gives one item, or several in a list or a local array, and those of thread 0 come
first. `op` must be associative, and its results take the type of the items.
"""

from __future__ import annotations

import operator
from typing import Any

from cupola import cuda
from cupola.cuda._collectives import groups, tiles
from cupola.cuda._collectives.items import fold, like, listed

__all__ = ["exclusive_scan", "inclusive_scan", "load", "reduce", "sort", "store"]

_KERNEL_LIBRARY = True


def reduce(items: Any, op: Any = operator.add) -> Any:
    """All the items combined in their order. Every thread gets the result."""
    rank, threads = groups.block_place()
    return groups.block_total(fold(listed(items), op), op, rank, threads)


def _scan(items: Any, op: Any, init: Any, inclusive: bool) -> Any:
    rank, threads = groups.block_place()
    own = fold(listed(items), op)
    has_prefix, prefix = groups.threads_before(own, op, rank, threads, lambda total: tiles.starting_from(init, total))
    return tiles.scanned(items, op, init is not None or has_prefix, prefix, inclusive)


def inclusive_scan(items: Any, op: Any = operator.add, init: Any = None) -> Any:
    """For each item, all up to and including it combined, after `init` if there is one."""
    return _scan(items, op, init, True)


def exclusive_scan(items: Any, op: Any = operator.add, init: Any = 0) -> Any:
    """For each item, `init` and all before it combined."""
    return _scan(items, op, like(listed(items)[0], init), False)


def sort(keys: Any, values: Any = None, less: Any = operator.lt, valid: Any = None, threads: int = 1024) -> Any:
    """This thread's share of the keys in a stable order; with `values`, a tuple of that and their values.

    Args:
        valid: How many items to sort. What comes after them is unspecified.
        threads: The largest block that will call it. Shared memory is set aside for so many.
    """
    rank, size = groups.block_place()
    if threads < 1024 and size > threads:
        raise ValueError("the block has more threads than cuda.block.sort() was told")
    return tiles.sort(keys, values, less, valid, (rank, size, 0), threads, cuda.syncthreads)


def load(array: Any, start: Any, count: int, default: Any = None, striped: bool = False) -> Any:
    """A local array of `count` items for each thread, from `array[start]` on. Beyond the array they are `default` or 0.

    A thread's items are neighbours; or, if `striped`, a block apart.
    """
    rank, threads = groups.block_place()
    return tiles.load(array, start, count, default, striped, rank, threads)


def store(array: Any, start: Any, items: Any, striped: bool = False) -> None:
    """The reverse of `load`. Items beyond the array are dropped."""
    rank, threads = groups.block_place()
    tiles.store(array, start, items, striped, rank, threads)
