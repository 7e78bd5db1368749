"""The stable merge sort of a warp's or a block's items, and the steps that it shares with the device-wide one."""

from __future__ import annotations

from typing import Any

import numpy as np

from cupola import cuda
from cupola.cuda._collectives.items import as_given, data, dtype_for

_KERNEL_LIBRARY = True


def split(keys: Any, left: Any, middle: Any, right: Any, taken: Any, less: Any) -> Any:
    """Where the runs `keys[left:middle]` and `keys[middle:right]` stand once their merge has `taken` so many.

    Here and in `merge`, indices keep the type of the first.
    """
    index = type(left)
    both = index(left + middle + taken)  # The sum of the two places.
    low, high = max(left, index(both - right)), min(index(left + taken), middle)
    while low < high:
        probe = index(index(low + high) >> 1)
        if less(_at(keys, index(both - probe - 1)), _at(keys, probe)):
            high = probe
        else:
            low = index(probe + 1)
    return low, index(both - low)


def _at(keys: Any, index: Any) -> Any:
    return data(keys[np.uint32(index) if index.itemsize == 4 else np.uint64(index)])


def merge(keys: Any, first: Any, first_end: Any, second: Any, second_end: Any, count: int, less: Any) -> Any:
    """The next `count` keys of a merge, and the index of each. Past the end of both runs they are any of the keys."""
    index = type(first)
    last = index(second_end - 1)
    a, b = _at(keys, min(first, last)), _at(keys, min(second, last))
    merged, sources = [], []  # type: ignore[var-annotated]
    for k in cuda.literal_unroll(range(count)):
        takes_second = (second < second_end) & ((first >= first_end) | bool(less(b, a)))
        source = cuda.selp(takes_second, second, first)
        merged, sources = merged + [cuda.selp(takes_second, b, a)], sources + [min(source, last)]
        if k + 1 < count:
            after = index(source + 1)
            following = _at(keys, min(after, last))
            a, first, b, second = cuda.selp(takes_second, (a, first, following, after), (following, after, b, second))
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
    mine, base, valid = np.int32(rank * count), np.int32(first * count), np.int32(valid)
    _sort_own(own_keys, own_values, valid - mine, less)
    all_keys = _scratch(most * count, own_keys.dtype, ("keys", barrier))
    if own_values is not None:
        all_values = _scratch(most * count, own_values.dtype, ("values", barrier))
    width = np.int32(1)
    while np.int32(width * count) < valid:
        barrier()
        for k in cuda.literal_unroll(range(count)):
            all_keys[np.uint32(base + mine + k)] = own_keys[k]
            if own_values is not None:
                all_values[np.uint32(base + mine + k)] = own_values[k]
        barrier()
        if mine < valid:
            left = np.int32((rank & -2 * width) * count)
            middle, right = (np.int32(base + min(np.int32(left + runs * width * count), valid)) for runs in (1, 2))
            a, b = split(all_keys, np.int32(base + left), middle, right, mine - left, less)
            merged, sources = merge(all_keys, a, middle, b, right, count, less)
            for k in cuda.literal_unroll(range(count)):
                own_keys[k] = merged[k]
                if own_values is not None:
                    own_values[k] = all_values[np.uint32(sources[k])]
        width = np.int32(2 * width)
    return list(own_keys), None if own_values is None else list(own_values)
