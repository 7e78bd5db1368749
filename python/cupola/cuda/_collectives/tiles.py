"""Moving a tile of an array to and from the threads of a group, and the other forms that a warp and a block share."""

from __future__ import annotations

from typing import Any

import numpy as np

from cupola import cuda
from cupola.cuda._collectives import merging
from cupola.cuda._collectives.items import as_given, like, listed, running, zero_of

_KERNEL_LIBRARY = True


def _index(start: Any, k: int, count: int, rank: Any, threads: Any, striped: Any) -> Any:
    """As an unsigned number, so that one below 0 is beyond the end."""
    return np.uint64(start + (k * threads + rank if striped else rank * count + k))


def load(array: Any, start: Any, count: int, default: Any, striped: Any, rank: Any, threads: Any) -> Any:
    """This thread's items of the tile."""
    items = cuda.local.array(count, array.dtype)
    if start >= 0 and start + count * threads <= len(array):
        for k in cuda.literal_unroll(range(count)):
            items[k] = array[_index(start, k, count, rank, threads, striped)]
        return items
    for k in cuda.literal_unroll(range(count)):
        if (index := _index(start, k, count, rank, threads, striped)) < len(array):
            items[k] = array[index]
        else:
            items[k] = zero_of(array.dtype) if default is None else default
    return items


def store(array: Any, start: Any, given: Any, striped: Any, rank: Any, threads: Any) -> None:
    """The reverse."""
    items = listed(given)
    if start >= 0 and start + len(items) * threads <= len(array):
        for k in cuda.literal_unroll(range(len(items))):
            array[_index(start, k, len(items), rank, threads, striped)] = items[k]
        return
    for k in cuda.literal_unroll(range(len(items))):
        if (index := _index(start, k, len(items), rank, threads, striped)) < len(array):
            array[index] = items[k]


def scanned(given: Any, op: Any, has_prefix: Any, prefix: Any, inclusive: bool) -> Any:
    """This thread's part of a scan, given what comes before it."""
    totals = running(listed(given), op, has_prefix, prefix)
    return as_given(given, totals if inclusive else [prefix] + totals[:-1])


def starting_from(init: Any, model: Any) -> Any:
    """Whether something comes before a scan, and what."""
    return init is not None, model if init is None else like(model, init)


def sort(keys: Any, values: Any, less: Any, valid: Any, place: Any, most: int, barrier: Any) -> Any:
    """`place` is the thread's rank in the group, the size of that, and its first thread in the block."""
    rank, threads, first = place
    own = listed(keys)
    valid = threads * len(own) if valid is None else max(0, min(valid, threads * len(own)))
    if values is None:
        return as_given(keys, merging.sort(own, None, less, valid, rank, first, most, barrier)[0])
    paired = [value for _, value in zip(own, listed(values), strict=True)]
    own, paired = merging.sort(own, paired, less, valid, rank, first, most, barrier)
    return as_given(keys, own), as_given(values, paired)
