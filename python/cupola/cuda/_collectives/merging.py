"""The stable merge sort of a warp's or a block's items, and the steps that it shares with the device-wide one."""

from __future__ import annotations

from typing import Any

import numpy as np

from cupola import cuda
from cupola.cuda._collectives.items import as_given, data, dtype_for

_KERNEL_LIBRARY = True


def split(keys: Any, left: Any, middle: Any, right: Any, taken: Any, less: Any) -> Any:
    """Where the runs `keys[left:middle]` and `keys[middle:right]` stand once their merge has `taken` so many."""
    low, high = max(left, left + taken - (right - middle)), min(left + taken, middle)
    while low < high:
        probe = (low + high) >> 1
        if less(data(keys[np.uint64(middle + taken - (probe - left) - 1)]), data(keys[np.uint64(probe)])):
            high = probe
        else:
            low = probe + 1
    return low, middle + taken - (low - left)


def merge(keys: Any, first: Any, first_end: Any, second: Any, second_end: Any, count: int, less: Any) -> Any:
    """The next `count` keys of a merge, and the index of each. Past the end of both runs, the last key repeats."""
    last = second_end - 1
    a, b = data(keys[np.uint64(min(first, last))]), data(keys[np.uint64(min(second, last))])
    merged, sources = [], []  # type: ignore[var-annotated]
    for k in cuda.literal_unroll(range(count)):
        takes_second = first >= first_end or (second < second_end and bool(less(b, a)))
        merged = merged + [b if takes_second else a]
        sources = sources + [min(second if takes_second else first, last)]
        first, second = first + (not takes_second), second + takes_second
        if k + 1 < count:
            following = data(keys[np.uint64(min(second if takes_second else first, last))])
            a, b = a if takes_second else following, following if takes_second else b
    return merged, sources


def _in_registers(items: Any) -> Any:
    return as_given(cuda.local.array(1, dtype_for(items[0])), items)


def _sort_own(keys: Any, values: Any, valid: Any, less: Any) -> None:
    """Odd-even transposition, of the first `valid` items."""
    for turn in cuda.literal_unroll(range(len(keys))):
        for k in cuda.literal_unroll(range(turn & 1, len(keys) - 1, 2)):
            swaps = k + 1 < valid and bool(less(keys[k + 1], keys[k]))
            keys[k], keys[k + 1] = cuda.selp(swaps, (keys[k + 1], keys[k]), (keys[k], keys[k + 1]))
            if values is not None:
                values[k], values[k + 1] = cuda.selp(swaps, (values[k + 1], values[k]), (values[k], values[k + 1]))


def _scratch(size: int, dtype: Any, purpose: Any) -> Any:
    return cuda.shared.array(size, dtype)


def sort(keys: Any, values: Any, less: Any, valid: Any, rank: Any, first: Any, most: int, barrier: Any) -> Any:
    """Sorts the first `valid` items of a group, whose threads each have a list of keys, and of values or None.

    `rank` is this thread's in the group, which starts at thread `first` of a block of at `most` so many.
    """
    count = len(keys)
    own_keys, own_values = _in_registers(keys), None if values is None else _in_registers(values)
    mine, base = rank * count, first * count
    _sort_own(own_keys, own_values, valid - mine, less)
    all_keys = _scratch(most * count, own_keys.dtype, ("keys", barrier))
    if own_values is not None:
        all_values = _scratch(most * count, own_values.dtype, ("values", barrier))
    width = 1
    while width * count < valid:
        barrier()
        for k in cuda.literal_unroll(range(count)):
            all_keys[np.uint32(base + mine + k)] = own_keys[k]
            if own_values is not None:
                all_values[np.uint32(base + mine + k)] = own_values[k]
        barrier()
        if mine < valid:
            left = (rank & -2 * width) * count
            middle, right = base + min(left + width * count, valid), base + min(left + 2 * width * count, valid)
            a, b = split(all_keys, base + left, middle, right, mine - left, less)
            merged, sources = merge(all_keys, a, middle, b, right, count, less)
            for k in cuda.literal_unroll(range(count)):
                own_keys[k] = merged[k]
                if own_values is not None:
                    own_values[k] = all_values[np.uint32(sources[k])]
        width *= 2
    return list(own_keys), None if own_values is None else list(own_values)
