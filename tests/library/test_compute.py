"""The device-wide algorithms, against NumPy."""

import itertools

import numpy as np
import pytest
from cupola import compute, core, cuda
from cupola.compute import OpKind, SortOrder

COUNTS = [0, 1, 33, 8192, 20001, 400003]
random = np.random.default_rng(0)
device = cuda.to_device


def zeros(count, dtype):
    return device(np.zeros(count, dtype))


@compute.gpu_struct
class Range:
    low: np.float64
    high: np.int16


def widen(a, b):
    return Range(min(a.low, b.low), max(a.high, b.high))


def then(a, b):
    return a[0] * b[0], a[1] * b[0] + b[1]


@pytest.mark.parametrize("count", COUNTS)
def test_reduce(count):
    a, out = random.integers(-100, 100, count, "i1"), device(np.array([7]))
    compute.reduce_into(d_in=device(a), d_out=out, op=OpKind.MAXIMUM, num_items=count)
    assert out[0] == (a.max() if count else 7)
    compute.reduce_into(d_in=device(a), d_out=out, op=lambda x, y: x + y, num_items=count, h_init=np.array([5]))
    assert out[0] == a.sum() + 5


@pytest.mark.parametrize("count", [3, 30001])
def test_reduce_of_structs_and_iterators(count):
    a, out = random.normal(size=count), cuda.device_array(1, Range)
    ranges = compute.TransformIterator(device(a), lambda x: Range(x, int(x * 100)))
    for init in Range(9.0, -999), np.array([(9, -999)], Range.dtype), None:
        compute.reduce_into(ranges, out, widen, count, init)
        assert out.copy_to_host().tolist() == [(a.min(), int(a.max() * 100))]
    least, where = zeros(1, "f8"), zeros(1, "i4")
    pairs = compute.ZipIterator(compute.ReverseIterator(device(a)), compute.CountingIterator(np.int32(0)))
    compute.reduce_into(pairs, compute.ZipIterator(least, where), min, count)
    assert (least[0], where[0]) == (a.min(), a[::-1].argmin())


@pytest.mark.parametrize("hint", [None, 8, 100000])
def test_segmented_reduce(hint):
    a, ends = random.integers(0, 100, 3000), np.array([0, 0, 1, 40, 40, 700, 3000])
    out = zeros(6, "i8")
    compute.segmented_reduce(
        device(a), out, device(ends)[:-1], device(ends)[1:], OpKind.PLUS, np.array([1]), 6, None, hint
    )
    assert out.copy_to_host().tolist() == [1 + a[i:j].sum() for i, j in itertools.pairwise(ends)]


@pytest.mark.parametrize("count", COUNTS)
def test_scans_in_place_and_in_a_wider_type(count):
    a = random.integers(0, 100, count, "i4")
    out, same = zeros(count + 1, "i8"), device(a)
    compute.exclusive_scan(d_in=same, d_out=out, op=OpKind.PLUS, init_value=device(np.array([2**40])), num_items=count)
    compute.inclusive_scan(d_in=same, d_out=same, op=OpKind.PLUS, num_items=count)
    assert (same.copy_to_host() == a.cumsum()).all() and (out.copy_to_host() == [*(2**40 + a.cumsum() - a), 0]).all()


def test_a_scan_keeps_the_order():
    pairs = random.integers(0, 2**31, (2, 150000), "u4") * 2 + 1
    out = zeros(pairs.shape, "u4")
    compute.inclusive_scan(compute.ZipIterator(*device(pairs)), compute.ZipIterator(*out), then, None, pairs.shape[1])
    wanted = itertools.accumulate(pairs.T.tolist(), lambda a, b: [each % 2**32 for each in then(a, b)])
    assert out.copy_to_host().T.tolist() == list(wanted)


@pytest.mark.parametrize("count", COUNTS[:-1])
def test_selections(count):
    a, limit, calls = random.integers(0, 4, count, "i2"), 1, zeros(1, "i8")
    outs, counts = [zeros(count, "i8") for _ in range(3)], device(np.array([-1, -1]))

    def is_large(x):
        cuda.atomic.add(calls, 0, 1)
        return x > limit

    compute.select(d_in=device(a), d_out=outs[0], d_num_selected_out=counts, cond=is_large, num_items=count)
    assert outs[0].copy_to_host()[: counts[0]].tolist() == a[a > 1].tolist() and calls[0] == count

    compute.unique_by_key(device(a), compute.CountingIterator(0), *outs[:2], counts, OpKind.EQUAL_TO, count)
    heads = np.flatnonzero(np.diff(a, prepend=-1))
    assert [out.copy_to_host()[: counts[0]].tolist() for out in outs[:2]] == [a[heads].tolist(), heads.tolist()]

    compute.three_way_partition(device(a), *outs, counts, lambda x: x == 3, lambda x: x % 2, count)
    parts = a[a == 3], a[a == 1], a[a % 2 == 0]
    assert counts.copy_to_host().tolist() == [parts[0].size, parts[1].size]
    assert all((out.copy_to_host()[: part.size] == part).all() for out, part in zip(outs, parts, strict=True))


def keys_of(dtype, count):
    if np.dtype(dtype).kind != "f":
        return np.frombuffer(random.bytes(8 * count), "u8").astype(dtype)
    keys = random.normal(size=count).astype(dtype)
    keys[::7] = random.choice([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1e-40], keys[::7].size)
    return keys


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u4", "i8", "f2", "f4", "f8"])
def test_radix_sort_is_stable(dtype):
    keys = keys_of(dtype, 10001)
    out, order = zeros(keys.size, dtype), zeros(keys.size, "i4")
    compute.radix_sort(
        device(keys), out, device(np.arange(keys.size, dtype="i4")), order, SortOrder.ASCENDING, keys.size
    )
    wanted = np.argsort(keys, kind="stable")
    assert (order.copy_to_host() == wanted).all() and out.copy_to_host().tobytes() == keys[wanted].tobytes()


@pytest.mark.parametrize("count", COUNTS[:-1] + [70001])
def test_radix_sort_of_keys_alone_in_place_and_by_some_bits(count):
    keys = keys_of("u4", count)
    buffers = compute.DoubleBuffer(device(keys), zeros(count, "u4"))
    compute.radix_sort(d_in_keys=buffers, d_out_keys=None, order=SortOrder.DESCENDING, num_items=count)
    assert (buffers.current().copy_to_host() == np.sort(keys)[::-1]).all()
    same, values = device(keys), device(keys.astype("c16"))
    compute.radix_sort(same, same, values, values, SortOrder.ASCENDING, count, begin_bit=3, end_bit=21)
    wanted = keys[np.argsort(keys >> 3 & 2**18 - 1, kind="stable")]
    assert (same.copy_to_host() == wanted).all() and (values.copy_to_host() == wanted).all()


@pytest.mark.parametrize("count", COUNTS[:-1])
def test_merge_sort_of_structs(count):
    keys = np.zeros(count, Range.dtype)
    keys["high"] = random.integers(0, 300, count)
    same, order = device(keys), zeros(count, "i8")
    compute.merge_sort(same, compute.CountingIterator(0), same, order, lambda a, b: a.high > b.high, count)
    wanted = np.argsort(-keys["high"], kind="stable")
    assert (order.copy_to_host() == wanted).all() and (same.copy_to_host() == keys[wanted]).all()


def test_segmented_sort():
    keys, starts, ends = keys_of("f4", 6000), np.array([0, 5, 9, 1000]), np.array([3, 5, 900, 6000])
    out, wanted = zeros(6000, "f4"), np.zeros(6000, "f4")
    bounds = {"start_offsets_in": device(starts), "end_offsets_in": device(ends), "num_segments": 4}
    compute.segmented_sort(d_in_keys=device(keys), d_out_keys=out, num_items=6000, order=SortOrder.ASCENDING, **bounds)
    for i, j in zip(starts, ends, strict=True):
        wanted[i:j] = np.sort(keys[i:j])
    np.testing.assert_equal(out.copy_to_host(), wanted)


@pytest.mark.parametrize("bins", [1, 64, 16384])
@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_histogram(dtype, bins):
    a, out = (random.integers(-9000, 30000, 50001) / 4).astype(dtype), device(np.full(bins, 9, "i4"))
    level = np.dtype(dtype).type
    compute.histogram_even(device(a), out, bins + 1, level(-1024), level(3072), a.size)
    assert (out.copy_to_host() == np.histogram(a[a < 3072], bins, (-1024, 3072))[0]).all()


def test_transforms_and_searches():
    a, out = np.sort(random.integers(0, 50, (10, 30), "i4"), axis=None), zeros(300, "f8")
    moved = compute.PermutationIterator(out, device(np.arange(300)[::-1].copy()))
    compute.unary_transform(d_in=device(a.reshape(10, 30)), d_out=moved, op=OpKind.NEGATE, num_items=300)
    assert (out.copy_to_host() == -a[::-1]).all()
    halved = compute.TransformOutputIterator(out, lambda x: x / 2)
    compute.binary_transform(device(a), compute.ConstantIterator(np.float32(3)), halved, OpKind.PLUS, 300)
    assert (out.copy_to_host() == (a + 3) / 2).all()
    for side, search in ("left", compute.lower_bound), ("right", compute.upper_bound):
        search(d_data=device(a), num_items=300, d_values=compute.CountingIterator(-5), num_values=300, d_out=out)
        assert (out.copy_to_host() == np.searchsorted(a, np.arange(-5, 295), side)).all()


def test_the_prepared_form():
    given = {"d_in": device(np.arange(10)), "d_out": zeros(1, "i8"), "op": OpKind.PLUS, "h_init": np.array([0])}
    reducer = compute.make_reduce_into(**given)
    size = reducer(temp_storage=None, num_items=10, **given)
    assert given["d_out"][0] == 0
    reducer(temp_storage=cuda.device_array(size, "u1"), num_items=10, **given)
    assert given["d_out"][0] == 45


def test_a_graph_runs_them_again_on_new_data():
    keys, ordered, totals, total = (zeros(20000, "i4") for _ in range(4))
    gpu = core.Device()
    gpu.set_current()
    builder, stream = gpu.create_graph_builder().begin_building(), gpu.create_stream()
    compute.radix_sort(keys, ordered, None, None, SortOrder.ASCENDING, 20000, stream=builder)
    compute.inclusive_scan(ordered, totals, OpKind.PLUS, np.zeros(1, "i4"), 20000, stream=builder)
    compute.reduce_into(totals, total, OpKind.BIT_XOR, 20000, np.zeros(1, "i4"), stream=builder)
    graph = builder.end_building().complete()
    for _ in range(2):
        keys.copy_to_device(a := random.integers(0, 1000, 20000, "i4"))
        litter = [device(np.full(size, -1)) for size in (3, 5, 1280, 10000)]
        graph.launch(stream)
        stream.sync()
        assert total[0] == np.bitwise_xor.reduce(np.sort(a).cumsum()) and all(each[0] == -1 for each in litter)


@pytest.mark.gpu
def test_cupy_arrays_and_streams_at_size():
    cp = pytest.importorskip("cupy")
    with cp.cuda.Stream() as stream:
        keys = cp.random.default_rng(0).standard_normal(2**25 + 77, "f4")
        out, totals = cp.empty_like(keys), cp.empty(keys.size, "i8")
        compute.radix_sort(keys, out, None, None, SortOrder.ASCENDING, keys.size, stream=stream)
        compute.inclusive_scan(keys.view("i4"), totals, OpKind.PLUS, np.int64(0), keys.size, stream=stream)
        assert (out == cp.sort(keys)).all() and (totals == keys.view("i4").cumsum(dtype="i8")).all()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"num_items": 5}, ValueError, "d_in has 4 items, but 5 are needed"),
        ({"num_items": -1}, ValueError, "cannot be negative"),
        ({"d_in": np.zeros(4)}, TypeError, "d_in must be a device array"),
        ({"op": "+"}, TypeError, "op must be a function"),
        ({"h_init": np.zeros(2)}, ValueError, "must have one item"),
    ],
)
def test_bad_arguments_are_named(change, error, message):
    with pytest.raises(error, match=message):
        compute.reduce_into(**{"d_in": zeros(4, "f4"), "d_out": zeros(1, "f4"), "op": max, "num_items": 4} | change)
