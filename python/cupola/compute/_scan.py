"""Scans, and the selections that are scans of counts. The operator must be associative."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cupola import cuda
from cupola.compute import _look_back
from cupola.compute._operands import blocks_for, clear, count_of, function, initial, kernel, scratch, sequence, words_in
from cupola.cuda._collectives import groups
from cupola.cuda._collectives.items import combine, data, fold, like, running, zero_from

_KERNEL_LIBRARY = True

_THREADS = 256
_RESIDENT = 4
_WORDS_PER_THREAD = 32


@kernel(_THREADS, _RESIDENT)
def _scan(job: Any, count: int, init: Any, op: Any, status: Any, shape: cuda.Constant[tuple]) -> None:  # type: ignore[type-arg]
    """`job.read(i)` gives a value to scan and more to keep, for `job.write(i, exclusive, inclusive, kept)`.

    A warp takes a stretch of `rounds` rows, and a lane `run` neighbours of each, so that every access is wide and
    coalesced without passing through shared memory.
    """
    (rounds, run), rank, tile = shape, cuda.threadIdx.x, cuda.blockIdx.x
    lane, size = rank & 31, _THREADS * rounds * run
    mine, valid = ((rank & -32) * rounds + lane) * run, np.int32(min(count - tile * size, size))
    first, left, is_full = tile * size + mine, valid - mine, valid == size
    offsets = [[r * 32 * run + k for k in range(run)] for r in range(rounds)]
    blank = zero_from(lambda: job.read(np.uint64(first)))
    if is_full:
        rows = [[data(job.read(np.uint64(first + offset))) for offset in row] for row in offsets]
    else:
        rows = [[data(job.read(np.uint64(first + each))) if each < left else blank for each in row] for row in offsets]
    start = blank[0] if init is None else data(init[0])
    values = [[like(start, value) for value, _ in row] for row in rows]

    throughs, total = [], start  # type: ignore[var-annotated]
    for r in cuda.literal_unroll(range(rounds)):
        through = groups.warp_running(fold(values[r], op), op, lane)
        throughs = throughs + [through if r == 0 else combine(op, total, through)]
        total = groups.from_lane(throughs[r], 31)
    has_prefix, prefix = groups.warps_before(
        total, op, rank, _THREADS, lambda own: _look_back.before_tile(status, tile, own, op, init is not None, start)
    )
    has_prefix = has_prefix or init is not None

    for r in cuda.literal_unroll(range(rounds)):
        # Lane 0 takes the end of the row before, which lane 31 has.
        before = groups.from_lane(throughs[max(r - 1, 0)] if lane == 31 else throughs[r], (lane + 31) & 31)
        is_first = r == 0 and lane == 0
        before = prefix if is_first else combine(op, prefix, before) if has_prefix else before
        totals = [before] + running(values[r], op, has_prefix or not is_first, before)
        if is_full and job.is_dense:
            for k in cuda.literal_unroll(range(run)):
                job.write(np.uint64(first + offsets[r][k]), totals[k], totals[k + 1], rows[r][k][1])
        else:
            for k in cuda.literal_unroll(range(run)):
                if offsets[r][k] < left:
                    job.write(np.uint64(first + offsets[r][k]), totals[k], totals[k + 1], rows[r][k][1])


def _run(job: Any, count: int, init: Any, op: Any, words: int, kept_words: int, stream: Any) -> None:
    """`words` are those of a value to scan."""
    run = max(1, 4 // max(words, kept_words))
    shape = max(1, min(8, _WORDS_PER_THREAD // ((words + kept_words) * run))), run
    if tiles := blocks_for(count, _THREADS * shape[0] * run):
        status = clear(scratch(tiles * words, np.uint64, stream), tiles * words, stream)
        _scan[tiles, _THREADS, stream](job, count, init, op, status, shape)


@dataclass(frozen=True)
class _Totals:
    items: Any
    out: Any
    inclusive: cuda.Constant[bool]
    is_dense = True

    def read(self, i: Any) -> Any:
        return self.items[i], ()

    def write(self, i: Any, before: Any, through: Any, kept: Any) -> None:
        self.out[i] = through if self.inclusive else before


def _totals(d_in: Any, d_out: Any, op: Any, init: Any, num_items: int, stream: Any, inclusive: bool) -> None:
    count = count_of("num_items", num_items)
    job = _Totals(sequence("d_in", d_in, count), sequence("d_out", d_out, count), inclusive)
    _run(job, count, init, function("op", op), words_in(job.items if init is None else init), 0, stream or 0)


def inclusive_scan(
    d_in: Any, d_out: Any, op: Any, init_value: Any = None, num_items: int = -1, stream: Any = None
) -> None:
    """`d_out[i]` becomes `init_value`, if there is one, and the items up to and including `i` combined."""
    _totals(d_in, d_out, op, initial("init_value", init_value), num_items, stream, True)


def exclusive_scan(d_in: Any, d_out: Any, op: Any, init_value: Any, num_items: int, stream: Any = None) -> None:
    """`d_out[i]` becomes `init_value` and the items before `i` combined, in the type of `init_value`."""
    if init_value is None:
        raise TypeError("an exclusive scan needs an init_value")
    _totals(d_in, d_out, op, initial("init_value", init_value), num_items, stream, False)


@dataclass(frozen=True)
class _Selection:
    items: Any
    out: Any
    counts: Any
    last: Any
    cond: Any
    is_dense = False

    def read(self, i: Any) -> Any:
        item = data(self.items[i])
        return bool(self.cond(item)), item

    def write(self, i: Any, before: Any, through: Any, item: Any) -> None:
        if through != before:
            self.out[before] = item
        if i == self.last:
            self.counts[0] = through


@dataclass(frozen=True)
class _Heads(_Selection):
    """The first of each run of equal keys. The items and the output are pairs of sequences."""

    def read(self, i: Any) -> Any:
        key = data(self.items[0][i])
        return i == 0 or not self.cond(data(self.items[0][i - 1]), key), (key, self.items[1][i])

    def write(self, i: Any, before: Any, through: Any, pair: Any) -> None:
        if through != before:
            self.out[0][before], self.out[1][before] = pair
        if i == self.last:
            self.counts[0] = through


@dataclass(frozen=True)
class _Parts(_Selection):
    """There are two conditions, and three outputs."""

    def read(self, i: Any) -> Any:
        item = data(self.items[i])
        is_first = bool(self.cond[0](item))
        return (is_first, not is_first and bool(self.cond[1](item))), item

    def write(self, i: Any, before: Any, through: Any, item: Any) -> None:
        if through[0] != before[0]:
            self.out[0][before[0]] = item
        elif through[1] != before[1]:
            self.out[1][before[1]] = item
        else:
            self.out[2][i - before[0] - before[1]] = item
        if i == self.last:
            self.counts[0], self.counts[1] = through


def _add_pairs(a: Any, b: Any) -> Any:
    return a[0] + b[0], a[1] + b[1]


@kernel(32)
def _count_none(counts: Any, parts: int) -> None:
    for part in range(parts):
        counts[part] = 0


def _compact(job: _Selection, count: int, kept_words: int, stream: Any, parts: int = 1) -> None:
    none = np.uint32(0) if count < 2**32 else np.uint64(0)
    if count == 0:
        _count_none[1, 1, stream or 0](job.counts, parts)
    init, op = (none, operator.add) if parts == 1 else ((none, none), _add_pairs)
    _run(job, count, (init,), op, parts * none.itemsize // 4, kept_words, stream or 0)


def select(d_in: Any, d_out: Any, d_num_selected_out: Any, cond: Any, num_items: int, stream: Any = None) -> None:
    """Copies the items for which `cond` holds, in their order. `d_num_selected_out[0]` becomes their number."""
    count, counts = count_of("num_items", num_items), sequence("d_num_selected_out", d_num_selected_out, 1)
    job = _Selection(sequence("d_in", d_in, count), sequence("d_out", d_out), counts, count - 1, function("cond", cond))
    _compact(job, count, words_in(job.items), stream)


def unique_by_key(
    d_in_keys: Any,
    d_in_items: Any,
    d_out_keys: Any,
    d_out_items: Any,
    d_out_num_selected: Any,
    op: Any,
    num_items: int,
    stream: Any = None,
) -> None:
    """Copies the first key of each run that `op` finds equal, with its item. `d_out_num_selected[0]` counts them."""
    count, counts = count_of("num_items", num_items), sequence("d_out_num_selected", d_out_num_selected, 1)
    pairs = sequence("d_in_keys", d_in_keys, count), sequence("d_in_items", d_in_items, count)
    outs = sequence("d_out_keys", d_out_keys), sequence("d_out_items", d_out_items)
    _compact(_Heads(pairs, outs, counts, count - 1, function("op", op)), count, sum(map(words_in, pairs)), stream)


def three_way_partition(
    d_in: Any,
    d_first_part_out: Any,
    d_second_part_out: Any,
    d_unselected_out: Any,
    d_num_selected_out: Any,
    select_first_part_op: Any,
    select_second_part_op: Any,
    num_items: int,
    stream: Any = None,
) -> None:
    """Copies each item to the first part whose condition holds. `d_num_selected_out` gets the first two sizes."""
    count, counts = count_of("num_items", num_items), sequence("d_num_selected_out", d_num_selected_out, 2)
    outs = tuple(sequence("an output", each) for each in (d_first_part_out, d_second_part_out, d_unselected_out))
    conditions = tuple(function("a condition", each) for each in (select_first_part_op, select_second_part_op))
    job = _Parts(sequence("d_in", d_in, count), outs, counts, count - 1, conditions)
    _compact(job, count, words_in(job.items), stream, parts=2)
