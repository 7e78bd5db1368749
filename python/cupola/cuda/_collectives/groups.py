"""Reductions and scans of one value from each thread of a warp or a block. They keep the order of the threads.

A `rank` is a thread's position in its block, and `threads` their number. With a constant there, the tests for a warp
that is not full disappear.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from cupola import cuda
from cupola.cuda._collectives.items import combine, dtype_for, like, shuffled

_KERNEL_LIBRARY = True

_STEPS = 1, 2, 4, 8, 16


def block_place() -> Any:
    """The rank of this thread, and the number of threads."""
    size, thread = cuda.blockDim, cuda.threadIdx
    return np.int32((thread.z * size.y + thread.y) * size.x + thread.x), np.int32(size.x * size.y * size.z)


def warp_place(rank: Any, threads: Any) -> Any:
    """The lane of this thread, and how many lanes its warp has."""
    return rank & 31, 32 if threads % 32 == 0 else min(threads - (rank & -32), 32)


def from_lane(value: Any, lane: Any) -> Any:
    """The value that another lane has."""
    return shuffled(cuda.shfl_sync, value, lane)


def warp_total(value: Any, op: Any, lane: Any, lanes: Any) -> Any:
    """In lane 0, the values of the first `lanes` combined."""
    if lanes == 32:
        for step in cuda.literal_unroll(_STEPS):
            value = combine(op, value, shuffled(cuda.shfl_down_sync, value, step))
        return value
    step = 1
    while step < lanes:
        other = from_lane(value, min(lane + step, lanes - 1))
        if lane + step < lanes:
            value = combine(op, value, other)
        step *= 2
    return value


def warp_running(value: Any, op: Any, lane: Any) -> Any:
    """The inclusive scan."""
    for step in cuda.literal_unroll(_STEPS):
        other = shuffled(cuda.shfl_up_sync, value, step)
        if lane >= step:
            value = combine(op, other, value)
    return value


def from_previous_lane(value: Any) -> Any:
    """Lane 0 keeps its own."""
    return shuffled(cuda.shfl_up_sync, value, 1)


def _slots(dtype: Any, purpose: str) -> Any:
    """All collectives on one type share these. Each is written before one of their two barriers, and read after it."""
    return cuda.shared.array(32, dtype)


def block_total(value: Any, op: Any, rank: Any, threads: Any) -> Any:
    """In every thread, the values of all combined."""
    totals, result = _slots(dtype_for(value), "totals"), _slots(dtype_for(value), "results")
    lane, lanes = warp_place(rank, threads)
    value, warps = warp_total(value, op, lane, lanes), (threads + 31) >> 5
    if lane == 0:
        totals[rank >> 5] = value
    cuda.syncthreads()
    if rank < 32:
        value = warp_total(totals[min(lane, warps - 1)], op, lane, warps)
        if lane == 0:
            result[0] = value
    cuda.syncthreads()
    return result[0]


def warps_before(total: Any, op: Any, rank: Any, threads: Any, start: Any) -> Any:
    """Given each warp's total in its last lane, what comes before this warp: whether anything does, and its value.

    The first warp calls `start(total of the block)`, which gives the same two for the whole block. Only there may the
    first be false.
    """
    totals, prefixes = _slots(dtype_for(total), "totals"), _slots(dtype_for(total), "results")
    lane, lanes = warp_place(rank, threads)
    if lane == lanes - 1:
        totals[rank >> 5] = total
    cuda.syncthreads()
    has_prefix = True
    if rank < 32:
        last = (threads - 1) >> 5
        through = warp_running(totals[min(lane, last)], op, lane)
        has_prefix, first = start(from_lane(through, last))
        before, first = from_previous_lane(through), like(total, first)
        prefixes[lane] = first if lane == 0 else combine(op, first, before) if has_prefix else before
    cuda.syncthreads()
    return has_prefix, prefixes[rank >> 5]


def lanes_before(through: Any, op: Any, lane: Any, has_prefix: Any, prefix: Any) -> Any:
    """The same for this thread, from its warp's inclusive scan and what comes before the warp."""
    before = from_previous_lane(through)
    return has_prefix or lane > 0, prefix if lane == 0 else combine(op, prefix, before) if has_prefix else before


def threads_before(value: Any, op: Any, rank: Any, threads: Any, start: Any) -> Any:
    """The exclusive scan of a block."""
    through = warp_running(value, op, rank & 31)
    has_prefix, prefix = warps_before(through, op, rank, threads, start)
    return lanes_before(through, op, rank & 31, has_prefix, prefix)
