"""The stable sort of numbers by their bits, eight at a time.

One kernel counts the digits of every pass. In each pass a block ranks the keys of its tile, learns by looking back how
many of each digit came before, and writes them out in runs, through shared memory.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from cupola import cuda
from cupola.compute._look_back import INCLUSIVE, OWN, peek, post
from cupola.compute._operands import blocks_for, clear, count_of, kernel, multiprocessors, scratch
from cupola.compute._sorting import Pair, Sort, is_descending
from cupola.cuda._collectives import groups
from cupola.cuda._collectives.items import data, dtype_for, zero_of

_KERNEL_LIBRARY = True

_DIGITS = 256
_THREADS = 384
_RESIDENT = 2
_MOST_KEYS_PER_THREAD = 16
_BYTES_PER_THREAD = 88
_COUNTING_THREADS = 512
#: Larger values fill sectors by themselves, and are written directly.
_LARGEST_STAGED_VALUE = 8
#: Eight votes are quicker than `match_any_sync`, and in this form take half the instructions that LLVM would choose.
_LANES_WITH_DIGIT = (
    "{ .reg .pred set; .reg .b32 bit, alike; mov.b32 %0, -1; "
    + "".join(
        f"and.b32 bit, %1, {1 << k}; setp.ne.u32 set, bit, 0; vote.sync.ballot.b32 alike, set, -1; "
        "@!set not.b32 alike, alike; and.b32 %0, %0, alike; "
        for k in range(8)
    )
    + "}"
)


def _ordered(key: Any) -> Any:
    """The key as an unsigned number with the same order. -0.0 equals 0.0, and NaN is the greatest."""
    width = 8 * key.itemsize
    unsigned = np.uint64 if width == 64 else np.uint32
    top = unsigned(1) << width - 1
    if not isinstance(key, np.floating):
        return unsigned(unsigned(key) ^ top if isinstance(key, np.signedinteger) else key)
    signed = np.int64 if width == 64 else np.int32 if width == 32 else np.int16
    bits = signed(top - 1) if key != key else type(key)(key + 0.0).view(signed)
    return unsigned(bits ^ (bits >> width - 1 | top))


def _digit(ordered: Any, shift: Any, mask: Any, flip: Any) -> Any:
    return np.uint32((type(ordered)(ordered >> (shift & 8 * ordered.itemsize - 1)) ^ flip) & mask)


@kernel(_COUNTING_THREADS)
def _count_digits(keys: Any, count: int, digits: Any, totals: Any) -> None:
    """`digits` has the shift, the mask and the flip of each pass."""
    counts, rank = cuda.shared.array(len(digits) * _DIGITS, np.uint32), cuda.threadIdx.x
    for i in range(rank, counts.size, _COUNTING_THREADS):
        counts[i] = 0
    cuda.syncthreads()

    def tally(key: Any) -> None:
        ordered = _ordered(key)
        for p in cuda.literal_unroll(range(len(digits))):
            cuda.atomic.add(counts, p * _DIGITS + _digit(ordered, *digits[p]), 1)

    for run in range(cuda.grid(1), count // 8, cuda.gridsize(1)):
        for key in cuda.literal_unroll([keys[np.uint64(8 * run + k)] for k in range(8)]):
            tally(key)
    if cuda.grid(1) < count % 8:
        tally(keys[count - 1 - cuda.grid(1)])
    cuda.syncthreads()
    for i in range(rank, counts.size, _COUNTING_THREADS):
        if counts[i]:
            cuda.atomic.add(totals, i, counts[i])


def _take_place(counts: Any, digit: Any) -> Any:
    """The place of this lane's key: the warp's count of its digit so far, and the lanes before it with the same."""
    lanes = cuda.inline_ptx(_LANES_WITH_DIGIT, "=r", np.uint32, "r", digit)
    lane = cuda.threadIdx.x & 31
    through = np.uint32(counts[digit] + cuda.popc(np.uint32(lanes << 31 - lane)))
    cuda.syncwarp()
    if lanes >> lane == 1:
        counts[digit] = through
    cuda.syncwarp()
    return np.uint32(through - 1)


def _exclusive_sum(value: Any, threads: int) -> Any:
    return groups.threads_before(value, operator.add, cuda.threadIdx.x, threads, lambda total: (True, 0))[1]


def _flagged(status: Any, flag: int, count: Any) -> Any:
    return status.dtype.type(np.uint64(flag) << 8 * status.itemsize - 2 | np.uint64(count))


def _before_tile(status: Any, tile: Any, digit: Any) -> Any:
    total, bits = status.dtype.type(0), 8 * status.itemsize - 2
    while True:
        word = peek(status, (tile - 1) * _DIGITS + digit)
        total = status.dtype.type(total + (word & (1 << bits) - 1))
        if word >> bits == INCLUSIVE:
            return total
        tile -= word != 0


def _distribute(source: Pair, target: Pair, count: int, digits: Any, totals: Any, statuses: Any, shape: Any) -> None:
    (threads, each), (status, next_status), rank, tile = shape, statuses, cuda.threadIdx.x, cuda.blockIdx.x
    size, warps = threads * each, threads // 32
    counts = cuda.shared.array((warps, _DIGITS), np.uint32)
    offsets = cuda.shared.array(_DIGITS, status.dtype)
    tile_keys = cuda.shared.array(size, target.keys.dtype)
    own_counts, valid = counts[rank >> 5], np.int32(min(count - tile * size, size))
    mine = (rank & -32) * each + (rank & 31)

    def digit_of(key: Any) -> Any:
        return _digit(_ordered(key), *digits)

    def read(items: Any, k: int) -> Any:
        return data(items[np.uint64(tile * size + min(mine + 32 * k, valid - 1))])

    if valid == size:
        keys = [source.keys[np.uint64(tile * size + mine + 32 * k)] for k in range(each)]
    else:
        keys = [read(source.keys, k) for k in range(each)]
    own_digits = [digit_of(key) for key in keys]
    if valid != size:  # Places beyond the end count as the last digit, and so stay at the end.
        own_digits = [cuda.selp(mine + 32 * k < valid, own_digits[k], np.uint32(_DIGITS - 1)) for k in range(each)]
    for k in cuda.literal_unroll(range(_DIGITS // 32)):
        own_counts[32 * k + (rank & 31)] = 0
    cuda.syncwarp()
    for digit in cuda.literal_unroll(own_digits):
        cuda.atomic.add(own_counts, digit, 1)
    cuda.syncthreads()

    # The counts go out before the ranking, so that later tiles need not wait for it.
    is_digit, slot = rank < _DIGITS, tile * _DIGITS + rank
    by_warp = [counts[warp, rank] if is_digit else np.uint32(0) for warp in range(warps)]
    own = np.uint32(sum(by_warp))
    before = status.dtype.type(0)
    if tile == 0:
        before = _exclusive_sum(totals[rank] if is_digit else before, threads)
    if is_digit:
        post(status, slot, _flagged(status, OWN if tile else INCLUSIVE, before + own))
        next_status[slot] = 0
    start = _exclusive_sum(own, threads)
    if is_digit:
        place = start
        for warp in cuda.literal_unroll(range(warps)):
            counts[warp, rank], place = place, np.uint32(place + by_warp[warp])
    cuda.syncthreads()

    places = []  # type: ignore[var-annotated]
    for k in cuda.literal_unroll(range(each)):
        places = places + [_take_place(own_counts, own_digits[k])]
        tile_keys[places[k]] = keys[k]
    stages_values = source.values is not None and target.values.itemsize <= _LARGEST_STAGED_VALUE
    tile_values: Any = cuda.shared.array(size, dtype_for(zero_of(target.values.dtype))) if stages_values else None
    if stages_values:
        for k in cuda.literal_unroll(range(each)):
            tile_values[places[k]] = read(source.values, k)
    if is_digit:
        if tile:
            before = _before_tile(status, tile, rank)
            post(status, slot, _flagged(status, INCLUSIVE, before + own))
        offsets[rank] = before - start
    cuda.syncthreads()

    def write(i: Any) -> None:
        key = tile_keys[i]
        index = status.dtype.type(offsets[digit_of(key)] + i)
        target.keys[index] = key
        if stages_values:
            target.values[index] = tile_values[i]

    if valid == size:
        for k in cuda.literal_unroll(range(each)):
            write(np.uint32(k * threads + rank))
    else:
        for i in range(rank, valid, threads):
            write(np.uint32(i))
    if source.values is not None and not stages_values:
        for k in cuda.literal_unroll(range(each)):
            if mine + 32 * k < valid:
                target.values[status.dtype.type(offsets[own_digits[k]] + places[k])] = read(source.values, k)


@kernel(_THREADS, _RESIDENT)
def _sort_pass(
    source: Pair, target: Pair, count: int, digits: Any, totals: Any, statuses: Any, shape: cuda.Constant[tuple]
) -> None:  # type: ignore[type-arg]
    """`statuses` are this pass's, and the next one's, which it clears."""
    _distribute(source, target, count, digits, totals, statuses, shape)


def radix_sort(
    d_in_keys: Any,
    d_out_keys: Any,
    d_in_values: Any = None,
    d_out_values: Any = None,
    order: Any = None,
    num_items: int = -1,
    begin_bit: int | None = None,
    end_bit: int | None = None,
    stream: Any = None,
) -> None:
    """Sorts integers or floats, with their values, by the bits from `begin_bit` up to `end_bit`. NaN is greatest."""
    count, flip = count_of("num_items", num_items), np.uint32((_DIGITS - 1) * is_descending(order))
    sort = Sort((d_in_keys, d_out_keys, d_in_values, d_out_values), count, stream)
    keys, stream = sort.target.keys, sort.stream
    if keys.dtype.kind not in "biuf" and keys.dtype.name != "bfloat16":
        raise TypeError(f"radix_sort takes integers or floats as keys, not {keys.dtype}; use merge_sort")
    if getattr(sort.source.keys, "dtype", None) != keys.dtype:
        raise TypeError("d_in_keys and d_out_keys must be arrays of one dtype")
    begin, end = begin_bit or 0, 8 * keys.itemsize if end_bit is None else end_bit
    if not 0 <= begin <= end <= 8 * keys.itemsize:
        raise ValueError(f"a key of {keys.dtype} has no bits from {begin} up to {end}")
    digits = tuple((np.uint32(bit), np.uint32((1 << min(8, end - bit)) - 1), flip) for bit in range(begin, end, 8))
    if count and digits:
        value_bytes = 0 if sort.target.values is None else min(sort.target.values.itemsize, _LARGEST_STAGED_VALUE)
        each = min(_MOST_KEYS_PER_THREAD, _BYTES_PER_THREAD // (max(keys.itemsize, 4) + value_bytes))
        tiles = blocks_for(count, _THREADS * each)
        words = scratch((len(digits) + 2 * tiles) * _DIGITS, np.uint32 if count < 2**30 - 2**16 else np.uint64, stream)
        first_status, second_status = len(digits) * _DIGITS, (len(digits) + tiles) * _DIGITS
        statuses = words[first_status:second_status], words[second_status:]
        clear(words, second_status, stream)
        blocks = min(blocks_for(count, 16 * _COUNTING_THREADS), 4 * multiprocessors())
        _count_digits[blocks, _COUNTING_THREADS, stream](sort.source.keys, count, digits, words)
        for done, ends in enumerate(sort.route(len(digits))):
            rest = (
                digits[done],
                words[done * _DIGITS : first_status],
                statuses[:: -1 if done % 2 else 1],
                (_THREADS, each),
            )
            _sort_pass[tiles, _THREADS, stream](*ends, count, *rest)
    else:
        sort.copy(sort.source, sort.target)
    sort.finish()
