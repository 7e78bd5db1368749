"""Reductions of a whole sequence and of its segments. The operator must be associative and commutative."""

from __future__ import annotations

from typing import Any

import numpy as np

from cupola import cuda
from cupola.compute._operands import (
    Determinism,
    blocks_for,
    count_of,
    function,
    initial,
    kernel,
    length_of,
    scratch,
    sequence,
    words_in,
)
from cupola.cuda._collectives import groups
from cupola.cuda._collectives.items import combine, data, fold, from_words, like, to_words, zero_from

_KERNEL_LIBRARY = True

_THREADS = 256
#: The same on every device, so that the order of the operations is too.
_MOST_BLOCKS = 1024


def _model(items: Any, init: Any) -> Any:
    """A value of the type in which items are combined."""
    return zero_from(lambda: (items if init is None else init)[0])


def _group_total(value: Any, op: Any, rank: Any, size: int, valid: Any) -> Any:
    """In thread 0 of a group of 1, 32 or `_THREADS`, the values of its first `valid` combined."""
    if size == 1:
        return value
    if size == 32:
        return groups.warp_total(value, op, rank, valid)
    if valid == size:
        return groups.block_total(value, op, rank, size)
    present = groups.block_total(
        (rank < valid, value), lambda a, b: (a[0], combine(op, a[1], b[1]) if b[0] else a[1]), rank, size
    )
    return present[1]


def _range_total(read: Any, start: Any, stop: Any, model: Any, op: Any, rank: Any, size: int) -> Any:
    """A group's total of a range that is not empty."""
    total = like(model, read(start + rank)) if start + rank < stop else model
    for i in range(start + rank + size, stop, size):
        total = combine(op, total, like(model, read(i)))
    return _group_total(total, op, rank, size, min(stop - start, size))


def _store_total(out: Any, index: Any, total: Any, is_empty: bool, init: Any, op: Any) -> None:
    if init is not None:
        out[index] = data(init[0]) if is_empty else combine(op, data(init[0]), total)
    elif not is_empty:
        out[index] = total


@kernel(_THREADS, 4)
def _reduce_tiles(items: Any, tiles: int, init: Any, op: Any, partials: Any, shape: cuda.Constant[tuple]) -> None:  # type: ignore[type-arg]
    """Each thread reads `rounds` runs of `run` neighbours from each tile of its block."""
    (rounds, run), model = shape, _model(items, init)

    def read(tile: Any) -> Any:
        first = (tile * rounds * _THREADS + cuda.threadIdx.x) * run
        return fold(
            [like(model, items[np.uint64(first + r * _THREADS * run + k)]) for r in range(rounds) for k in range(run)],
            op,
        )

    total = read(cuda.blockIdx.x)
    for tile in range(cuda.blockIdx.x + cuda.gridDim.x, tiles, cuda.gridDim.x):
        total = combine(op, total, read(tile))
    words = to_words(groups.block_total(total, op, cuda.threadIdx.x, _THREADS))
    if cuda.threadIdx.x == 0:
        for k in cuda.literal_unroll(range(len(words))):
            partials[cuda.blockIdx.x * len(words) + k] = words[k]


@kernel(_THREADS)
def _reduce_rest(items: Any, start: int, stop: int, init: Any, op: Any, partials: Any, blocks: int, out: Any) -> None:
    """Combines the totals of `blocks` with the items that no tile had."""
    model = _model(items, init)
    width = len(to_words(model))

    def read(i: Any) -> Any:
        if partials is not None and i < blocks:
            return from_words(model, tuple(partials[i * width + k] for k in range(width)))
        return like(model, items[np.uint64(start + i - blocks)])

    count = blocks + stop - start
    total = _range_total(read, 0, count, model, op, cuda.threadIdx.x, _THREADS) if count else model
    if cuda.threadIdx.x == 0:
        _store_total(out, 0, total, count == 0, init, op)


@kernel(_THREADS)
def _reduce_segments(
    items: Any, bounds: Any, count: int, init: Any, op: Any, out: Any, size: cuda.Constant[int]
) -> None:
    segment, rank = cuda.grid(1) // size, cuda.threadIdx.x % size
    if segment < count:
        model, start, stop = _model(items, init), np.int64(bounds[0][segment]), np.int64(bounds[1][segment])
        total = _range_total(lambda i: items[i], start, stop, model, op, rank, size) if start < stop else model
        if rank == 0:
            _store_total(out, segment, total, bool(start >= stop), init, op)


def reduce_into(
    d_in: Any,
    d_out: Any,
    op: Any,
    num_items: int,
    h_init: Any = None,
    stream: Any = None,
    determinism: Determinism = Determinism.RUN_TO_RUN,
) -> None:
    """Combines `h_init` and the items into `d_out[0]`, in the type of `h_init`. With neither, that stays as it is.

    The order depends only on their number and type, so every kind of `determinism` holds.
    """
    count, stream = count_of("num_items", num_items), stream or 0
    items, out = sequence("d_in", d_in, count), sequence("d_out", d_out, 1)
    init, op = initial("h_init", h_init), function("op", op)
    words = words_in(items if init is None else init)
    shape = max(1, min(4, 16 // words)), max(1, 4 // words)
    tile = _THREADS * shape[0] * shape[1]
    tiles = count // tile if count > 2 * tile else 0
    blocks, partials = min(tiles, _MOST_BLOCKS), None
    if blocks:
        partials = scratch(blocks * words, np.uint32, stream)
        _reduce_tiles[blocks, _THREADS, stream](items, tiles, init, op, partials, shape)
    _reduce_rest[1, _THREADS, stream](items, tiles * tile, count, init, op, partials, blocks, out)


def segmented_reduce(
    d_in: Any,
    d_out: Any,
    start_offsets_in: Any,
    end_offsets_in: Any,
    op: Any,
    h_init: Any,
    num_segments: int,
    stream: Any = None,
    max_segment_size: int | None = None,
) -> None:
    """For each segment, combines `h_init` and the items from its start up to its end.

    `max_segment_size` only guides how many threads take a segment.
    """
    count, items = count_of("num_segments", num_segments), sequence("d_in", d_in)
    bounds = sequence("start_offsets_in", start_offsets_in, count), sequence("end_offsets_in", end_offsets_in, count)
    rest = initial("h_init", h_init), function("op", op), sequence("d_out", d_out, count)
    if count:
        typical = max_segment_size or 4 * (length_of(items) or 1024 * count) // count
        size = 1 if max_segment_size and typical <= 16 else 32 if typical <= 1024 else _THREADS
        _reduce_segments[blocks_for(count * size, _THREADS), _THREADS, stream or 0](items, bounds, count, *rest, size)
