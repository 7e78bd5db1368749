"""Stable sorts by comparison: each block sorts a tile, and then runs are merged in pairs."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from cupola import cuda
from cupola.compute._operands import blocks_for, count_of, function, kernel, sequence, words_in
from cupola.compute._sorting import Pair, Sort, is_descending
from cupola.cuda._collectives import merging
from cupola.cuda._collectives.items import like, zero_of

_KERNEL_LIBRARY = True

_THREADS = 128


def _sort_tile(source: Pair, target: Pair, start: Any, stop: Any, less: Any, each: int) -> None:
    first = start + cuda.threadIdx.x * each

    def read(items: Any, out: Any) -> Any:
        model = zero_of(out.dtype)
        return [like(model, items[first + k]) if first + k < stop else model for k in range(each)]

    keys, values = read(source.keys, target.keys), None if source.values is None else read(source.values, target.values)
    keys, values = merging.sort(keys, values, less, stop - start, cuda.threadIdx.x, 0, _THREADS, cuda.syncthreads)
    for k in cuda.literal_unroll(range(each)):
        if first + k < stop:
            target.keys[first + k] = keys[k]
            if values is not None:
                target.values[first + k] = values[k]


def _merge_share(source: Pair, target: Pair, first: Any, span: Any, width: Any, less: Any, each: int) -> None:
    """Writes `each` items from `first` on, of the merge of the runs of `width` that make up the span."""
    left = span[0] + (first - span[0]) // (2 * width) * (2 * width)
    middle, right = min(left + width, span[1]), min(left + 2 * width, span[1])
    a, b = merging.split(source.keys, left, middle, right, first - left, less)
    keys, sources = merging.merge(source.keys, a, middle, b, right, each, less)
    for k in cuda.literal_unroll(range(each)):
        if first + k < right:
            target.keys[first + k] = keys[k]
            if source.values is not None:
                target.values[first + k] = source.values[sources[k]]


@kernel(_THREADS)
def _sort_tiles(source: Pair, target: Pair, count: int, less: Any, each: cuda.Constant[int]) -> None:
    start = cuda.blockIdx.x * _THREADS * each
    _sort_tile(source, target, start, min(start + _THREADS * each, count), less, each)


@kernel(_THREADS)
def _merge_runs(source: Pair, target: Pair, count: int, width: int, less: Any, each: cuda.Constant[int]) -> None:
    if (first := cuda.grid(1) * each) < count:
        _merge_share(source, target, first, (0, count), width, less, each)


@kernel(_THREADS)
def _sort_segments(source: Pair, target: Pair, spare: Pair, bounds: Any, less: Any, each: cuda.Constant[int]) -> None:
    start, stop = np.int64(bounds[0][cuda.blockIdx.x]), np.int64(bounds[1][cuda.blockIdx.x])
    width = _THREADS * each
    for first in range(start, stop, width):
        _sort_tile(source, target, first, min(first + width, stop), less, each)
    while width < stop - start:
        for reading, writing in cuda.literal_unroll(((target, spare), (spare, target))):
            cuda.syncthreads()
            for first in range(start + cuda.threadIdx.x * each, stop, _THREADS * each):
                _merge_share(reading, writing, first, (start, stop), width, less, each)
            width *= 2


def _items_per_thread(sort: Sort) -> int:
    """Odd, so that threads meet in no bank of shared memory."""
    words = sum(words_in(items) for items in sort.target if items is not None)
    return max(1, min(7, 28 // words) - 1 | 1)


def merge_sort(
    d_in_keys: Any,
    d_in_values: Any = None,
    d_out_keys: Any = None,
    d_out_values: Any = None,
    op: Any = operator.lt,
    num_items: int = -1,
    stream: Any = None,
) -> None:
    """Sorts keys of any type, with their values. `op(a, b)` says whether `a` goes strictly before `b`."""
    count, less = count_of("num_items", num_items), function("op", op)
    sort = Sort((d_in_keys, d_out_keys, d_in_values, d_out_values), count, stream)
    each = _items_per_thread(sort)
    if tiles := blocks_for(count, _THREADS * each):
        first, *merges = sort.route(1 + (tiles - 1).bit_length())
        _sort_tiles[tiles, _THREADS, sort.stream](*first, count, less, each)
        for done, ends in enumerate(merges):
            _merge_runs[tiles, _THREADS, sort.stream](*ends, count, _THREADS * each << done, less, each)
    sort.finish()


def _nan_last(a: Any, b: Any) -> Any:
    return a < b or (b != b and a == a)


def _nan_first(a: Any, b: Any) -> Any:
    return _nan_last(b, a)


def segmented_sort(
    *,
    d_in_keys: Any,
    d_out_keys: Any = None,
    d_in_values: Any = None,
    d_out_values: Any = None,
    num_items: int,
    num_segments: int,
    start_offsets_in: Any,
    end_offsets_in: Any,
    order: Any,
    stream: Any = None,
) -> None:
    """Sorts each segment by itself, with one block for each. Items outside the segments are not written."""
    segments, less = count_of("num_segments", num_segments), _nan_first if is_descending(order) else _nan_last
    sort = Sort((d_in_keys, d_out_keys, d_in_values, d_out_values), count_of("num_items", num_items), stream)
    bounds = (
        sequence("start_offsets_in", start_offsets_in, segments),
        sequence("end_offsets_in", end_offsets_in, segments),
    )
    if segments and sort.count:
        launch = _sort_segments[segments, _THREADS, sort.stream]
        launch(sort.source, sort.target, sort.spare(), bounds, less, _items_per_thread(sort))
    sort.finish()
