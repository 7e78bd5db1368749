"""What warps and blocks do together, against NumPy and Python on the same items."""

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np
import pytest
from cupola import cuda

BLOCKS = [1, 5, 32, 33, 100, (7, 3, 5), 256, 1024]


@dataclass(frozen=True)
class Affine:
    """Composing these is associative, but not commutative."""

    scale: np.uint8
    shift: np.uint64

    def then(self, other):
        return Affine(np.uint8(self.scale * other.scale), np.uint64((self.shift * other.scale + other.shift) % 256))


def then(a, b):
    return a[0] * b[0] % 256, (a[1] * b[0] + b[1]) % 256


def place(group):
    size, thread = cuda.blockDim, cuda.threadIdx
    rank = (thread.z * size.y + thread.y) * size.x + thread.x
    return rank, rank // 32 * 32 if group is cuda.warp else 0


def shares(items, group, each):
    step = 32 * each if group is cuda.warp else len(items)
    return [items[start : start + step] for start in range(0, len(items), step)]


@cuda.jit
def combine(group, items, out, each: cuda.Constant[int]):
    rank, first = place(group)
    own = items[rank] if each == 1 else group.load(items, first * each, each)
    out[0, rank] = group.reduce(own, Affine.then)
    for _ in range(2):
        group.store(out[1], first * each, group.inclusive_scan(own, Affine.then))
        group.store(out[2], first * each, group.exclusive_scan(own, Affine.then, Affine(3, 4)))


@pytest.mark.parametrize("each", [1, 3])
@pytest.mark.parametrize("group", [cuda.warp, cuda.block])
@pytest.mark.parametrize("block", BLOCKS, ids=str)
def test_reductions_and_scans_keep_the_order(group, block, each):
    threads = math.prod(np.atleast_1d(block))
    pairs = (np.random.default_rng(0).integers(0, 128, (threads * each, 2)) * 2 + 1).tolist()
    items = np.array(list(map(tuple, pairs)), cuda.dtype_of(Affine))
    out = np.zeros((3, len(items)), items.dtype)
    combine[1, block](group, items, out, each)
    parts = shares(items.tolist(), group, each)
    assert out[0, :threads].tolist() == [functools.reduce(then, part) for part in parts for _ in part[::each]]
    assert out[1].tolist() == [total for part in parts for total in itertools.accumulate(part, then)]
    assert out[2].tolist() == [each for part in parts for each in itertools.accumulate(part[:-1], then, initial=(3, 4))]


@pytest.mark.parametrize("dtype", ["i1", "u4", "i8", "f2", "f4", "c16", "m8[s]"])
def test_numbers_keep_their_type(dtype):
    @cuda.jit
    def kernel(items, out):
        t = cuda.threadIdx.x
        out[0, t], out[1, t] = cuda.block.reduce(items[t]), cuda.block.exclusive_scan(items[t])

    items = (np.arange(70) % 9).astype(dtype)
    kernel[1, 70](items, out := np.zeros((2, 70), dtype))
    totals = np.add.accumulate(items, dtype=None if dtype[0] == "m" else dtype)
    assert (out[0] == totals[-1]).all() and (out[1] == totals - items).all()


def test_tuples_vectors_and_records_are_items():
    @cuda.jit
    def kernel(records, out):
        t = cuda.threadIdx.x
        out[t, :2] = cuda.block.reduce((records[t].a, t), min)
        out[t, 2:4] = cuda.block.reduce(cuda.float32x2(t, 1))
        out[t, 4] = cuda.block.reduce(records[t], lambda p, q: p if p["a"] > q.a else q).b[1]

    records = np.zeros(40, [("a", "f4"), ("b", "i2", 2)])
    records["a"], records["b"][:, 1] = np.cos(np.arange(1, 41)), np.arange(40)
    kernel[1, 40](records, out := np.zeros((40, 5)))
    assert (out == [records["a"].min(), records["a"].argmin(), 780, 40, records["a"].argmax()]).all()


@cuda.jit
def sort(group, keys, values, valid, each: cuda.Constant[int]):
    start = place(group)[1] * each
    own, paired = group.load(keys, start, each), group.load(values, start, each)
    own, paired = group.sort(own, paired, lambda a, b: a // 2 > b // 2, valid)
    group.store(keys, start, own)
    group.store(values, start, paired)


@pytest.mark.parametrize("each", [1, 4])
@pytest.mark.parametrize("group", [cuda.warp, cuda.block])
@pytest.mark.parametrize("block", BLOCKS, ids=str)
def test_sorts_are_stable(group, block, each):
    count = math.prod(np.atleast_1d(block)) * each
    for valid in count, min(count, 30) - 1:
        keys, values = np.random.default_rng(1).integers(0, 50, count, "i4"), np.arange(count, dtype="i2")
        parts = shares(list(zip(keys.tolist(), values.tolist(), strict=True)), group, each)
        sort[1, block](group, keys, values, valid, each)
        got = shares(list(zip(keys.tolist(), values.tolist(), strict=True)), group, each)
        assert [part[:valid] for part in got] == [
            sorted(part[:valid], key=lambda pair: -(pair[0] // 2)) for part in parts
        ]


def test_a_sort_of_single_keys_checks_the_size_of_its_block():
    @cuda.jit
    def kernel(keys):
        keys[cuda.threadIdx.x] = cuda.block.sort(keys[cuda.threadIdx.x], threads=64)

    kernel[1, 50](keys := np.cos(np.arange(50)))
    assert (keys == np.sort(np.cos(np.arange(50)))).all()
    with pytest.raises(ValueError, match="more threads"):
        kernel[1, 65](np.zeros(65))


@pytest.mark.parametrize("striped", [False, True])
@pytest.mark.parametrize("start", [-3, 0, 17])
def test_tiles_stop_at_the_ends_of_the_array(start, striped):
    @cuda.jit
    def kernel(a, seen, start, striped):
        items = cuda.block.load(a, start, 3, -1, striped)
        seen[cuda.threadIdx.x] = items
        cuda.block.store(a, start, items + 100, striped)

    a, seen, indices = np.arange(30), np.zeros((6, 3)), np.arange(start, start + 18)
    kernel[1, 6](a, seen, start, striped)
    wanted = np.where((indices >= 0) & (indices < 30), indices, -1)
    assert (seen == (wanted.reshape(3, 6).T if striped else wanted.reshape(6, 3))).all()
    assert (a == np.arange(30) + 100 * np.isin(np.arange(30), indices)).all()
