"""What tile kernels compute, judged by NumPy and CPython."""

import contextlib
import dataclasses
import enum
import math
import operator
from fractions import Fraction

import cupola.tile as ct
import ml_dtypes
import numpy as np
import pytest
from cupola import cuda, typeof, types
from cupola.tile._lowering import lower

R = ct.RoundingMode


def random(shape, dtype, low=-100, high=100, seed=0):
    return np.random.default_rng(seed).uniform(low, high, shape).astype(dtype)


def launch(function, *args, grid=(1,)):
    """Runs a kernel on copies of NumPy arrays, and copies those back."""
    moved = [cuda.to_device(each) if isinstance(each, np.ndarray) else each for each in args]
    ct.launch(0, grid, ct.kernel(function), tuple(moved))
    for host, device in zip(args, moved, strict=True):
        if isinstance(host, np.ndarray):
            device.copy_to_host(host)
    cuda.synchronize()


def on_tiles(function, *arrays):
    """The tuple of tiles that a function gives for the arrays as tiles."""
    shapes, found = tuple(each.shape for each in arrays), []

    def results(inputs):
        return function(*[ct.load(x, (0,) * x.ndim, shape) for x, shape in zip(inputs, shapes, strict=True)])

    def probe(inputs):
        tiles = tuple(ct.expand_dims(each, 0) for each in results(inputs))
        ct.static_eval(found.extend(np.zeros(each.shape, types.as_dtype(each.dtype.type)) for each in tiles))

    def kernel(inputs, outputs):
        for out, result in zip(outputs, results(inputs), strict=True):
            ct.store(out, (0,) * out.ndim, ct.expand_dims(result, 0))

    lower(probe, [typeof(arrays)])
    outputs = tuple(map(cuda.to_device, found))
    launch(kernel, tuple(map(cuda.to_device, arrays)), outputs)
    return [each.copy_to_host()[0] for each in outputs]


def check(function, judge, *arrays, rtol=0.0):
    """Compares values, shapes and dtypes."""
    with np.errstate(all="ignore"):
        expected = [np.asarray(each) for each in judge(*arrays)]
    for index, (ours, theirs) in enumerate(zip(on_tiles(function, *arrays), expected, strict=True)):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), index
        if ours.dtype.kind in "biu":
            np.testing.assert_array_equal(ours, theirs, err_msg=str(index))
        else:
            np.testing.assert_allclose(ours.astype("f8"), theirs.astype("f8"), rtol=rtol, err_msg=str(index))


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i4", "u4", "i8", "u8"])
def test_operators_on_integers(dtype):
    def operators(a, b):
        arithmetic = a + b, a - b, a * b, a // b, a % b, a // 8, a % 8, a // 7, -a, abs(a)
        return *arithmetic, a & b, a | b, a ^ b, ~a, a << b, a >> b, a < b, a >= b, a == b

    limits = np.iinfo(dtype)
    a = np.array([limits.min, limits.max, 0, 1, 7, 100, limits.max - 8, limits.min + 3], dtype)[:, None]
    b = np.array([1, 2, 3, 7, 65, limits.max, limits.min or 5, -1 if limits.min else limits.max - 1], dtype)
    check(operators, operators, a, b)


def test_rounding_up_and_dividing_by_zero():
    a, b = np.arange(-8, 8, dtype="i4")[:, None], np.array([-3, -2, -1, 0, 1, 2, 3, 4], "i4")
    check(
        lambda a, b: (ct.where(b != 0, ct.cdiv(a, b), 99), ct.cdiv(a, 4), ct.cdiv(a, 3), *divmod(a, 5)),
        lambda a, b: (np.where(b != 0, -(-a // b), 99), -(-a // 4), -(-a // 3), *divmod(a, 5)),
        a,
        b,
    )


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_operators_on_floats(dtype):
    a = np.array([-7.5, -2, -0.0, 0.25, 3, 96, np.inf, np.nan], dtype)[:, None]
    b = np.array([-4, -0.5, 2, 8], dtype)

    def operators(a, b):
        return a + b, a - b, a * b, a / b, a % b, -a, abs(a), a < b, a != b, a >= b

    check(
        lambda a, b: (*operators(a, b), a // b, ct.maximum(a, b), ct.minimum(a, b, propagate_nan=True), ct.isnan(a)),
        lambda a, b: (*operators(a, b), np.floor(a / b), np.fmax(a, b), np.minimum(a, b), np.isnan(a)),
        a,
        b,
    )


@pytest.mark.parametrize(("dtype", "rtol"), [("f2", 2e-3), ("f4", 2e-6), ("f8", 1e-14)])
def test_functions(dtype, rtol):
    names = "exp exp2 log log2 sqrt sin cos tan sinh cosh tanh floor ceil".split()
    ours = tuple(getattr(ct, name) for name in names)
    check(
        lambda x: (*[f(x) for f in ours], ct.rsqrt(x), x**x, x**3, ct.atan2(x, 2)),
        lambda x: (*[getattr(np, name)(x) for name in names], x**-0.5, x**x, x**3, np.arctan2(x, 2)),
        random(32, dtype, 0.1, 3),
        rtol=rtol,
    )


def test_approximations():
    def fast(x):
        return (
            ct.exp(x, rounding_mode=R.APPROX),
            ct.exp2(x, flush_to_zero=True),
            ct.tanh(x, rounding_mode=R.APPROX),
            ct.sqrt(x, rounding_mode=R.APPROX, flush_to_zero=True),
            ct.rsqrt(x, flush_to_zero=True),
            ct.truediv(3, x, rounding_mode=R.APPROX),
            ct.truediv(3, x, rounding_mode=R.FULL),
        )

    def exact(x):
        return np.exp(x), np.exp2(x), np.tanh(x), np.sqrt(x), x**-0.5, 3 / x, 3 / x

    check(fast, exact, random(32, "f4", 0.1, 3), rtol=1e-3)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_directed_rounding_brackets_the_exact_result(dtype):
    def rounded(a, b):
        return [f(a, b, rounding_mode=mode) for f in (ct.add, ct.mul, ct.truediv) for mode in (R.RM, R.RP, R.RZ)]

    a, b = random(16, dtype), random(16, dtype, 1, 3, seed=1)
    results = iter(on_tiles(rounded, a, b))
    for function in operator.add, operator.mul, operator.truediv:
        for x, y, down, up, inward in zip(a, b, next(results), next(results), next(results), strict=True):
            assert float(down) <= function(Fraction(float(x)), Fraction(float(y))) <= float(up)
            assert up in (down, np.nextafter(down, up)) and inward == min(down, up, key=abs)


def test_flushing_to_zero():
    def flushed(x):
        return x * 0.5, ct.mul(x, 0.5, flush_to_zero=True), ct.maximum(x * 0.5, 0, flush_to_zero=True)

    x = np.array([2.0**-126, 1], "f4")
    check(flushed, lambda x: (x * 0.5, x * 0.5 * (x == 1), x * 0.5 * (x == 1)), x)


def test_constants_are_loose_until_they_meet_a_dtype():
    def ours(small, half):
        big = 2**70 // 2**68
        return small + big, small * 0.5, half * 0.1, half + small, small / 2, small + ct.int16(300), (small > 0) + 1

    def theirs(small, half):
        wide = small.astype("f4")
        return (
            small + 4,
            wide * 0.5,
            half * 0.1,
            half + small,
            wide / 2,
            small + np.int16(300),
            (small > 0) + np.int32(1),
        )

    check(ours, theirs, random(8, "i1"), random(8, "f2"))


def test_wrapping():
    check(
        lambda x: (ct.wrapping_add(x, -1), ct.wrapping_mul(x, 300), ct.wrapping_sub(ct.uint8(0), x), ct.uint8(-3)),
        lambda x: (x - np.uint8(1), x * np.uint8(44), -x, np.uint8(253)),
        random(8, "u1", 0, 255),
    )


CASTS = {
    ct.bool_: np.bool_,
    ct.int8: np.int8,
    ct.uint16: np.uint16,
    ct.int64: np.int64,
    ct.float16: np.float16,
    ct.bfloat16: ml_dtypes.bfloat16,
    ct.float32: np.float32,
    ct.float64: np.float64,
    ct.float8_e4m3fn: ml_dtypes.float8_e4m3fn,
    ct.float8_e5m2: ml_dtypes.float8_e5m2,
}


@pytest.mark.parametrize("dtype", CASTS.values())
def test_casts(dtype):
    x = np.append(random(30, "f4", 0, 120), [0, 0.003]).astype("f4").astype(dtype)
    check(
        lambda x: [x.astype(to) for to in ct.static_iter(CASTS)],
        lambda x: [(x.astype("f4") if x.dtype.kind == "V" else x).astype(to) for to in CASTS.values()],
        x,
    )


@pytest.mark.parametrize("dtype", [ct.float16, ct.bfloat16, ct.float8_e4m3fn, ct.float8_e5m2])
def test_constants_round_to_the_nearest(dtype):
    numbers = (0.0, -0.1, 1 / 3, 1.0625, 1.1875, 2.0**-9 * 1.5, 2.0**-17, 3e-8, 17.0, 240.1, -447.0, 1e-3, 5, -6, 7, 9)
    check(lambda: (ct.astile(numbers, dtype=dtype),), lambda: (np.array(numbers).astype(CASTS[dtype]),))


def test_rounding_to_tfloat32_is_that_of_float16_within_its_range():
    x = np.append(random(28, "f4"), [1 + 2**-11, 1 + 3 * 2**-11, np.inf, np.nan]).astype("f4")
    check(lambda x: (x.astype(ct.tfloat32).astype(ct.float32),), lambda x: (x.astype("f2").astype("f4"),), x)


def test_bits_and_bytes():
    def ours(x):
        packed = ct.pack_to_bytes(x)
        return ct.bitcast(x, ct.int32), packed, *[ct.unpack_from_bytes(packed, to) for to in (ct.int16, ct.uint64)]

    check(ours, lambda x: (x.view("i4"), *[x.ravel().view(to) for to in ("u1", "i2", "u8")]), random((4, 8), "f4"))


def test_making_tiles():
    def ours(x):
        listed = ct.astile(((1, x.item()), (3, 4), (5, 6), (x.item(), 8)), dtype=ct.int16)
        return ct.arange(8, dtype=ct.float32, start=x.item(), step=-0.5), ct.full((2, 4), x.item(), ct.int8), listed

    def theirs(x):
        return np.arange(9, 5, -0.5, "f4"), np.full((2, 4), 9, "i1"), np.array([[1, 9], [3, 4], [5, 6], [9, 8]], "i2")

    check(ours, theirs, np.array([9], "i4"))


def test_changing_shapes():
    def ours(x):
        return (
            x.reshape((-1, 4)),
            x.permute((2, 0, 1)),
            ct.transpose(x, 0, -1),
            x[None, ..., None, :],
            ct.broadcast_to(x[:, None], (2, 2, 4, 4, 8)),
            ct.cat((x, -x), 1),
            ct.cat((x, -x), -1),
        )

    def theirs(x):
        moved = x.reshape(-1, 4), x.transpose(2, 0, 1), x.swapaxes(0, -1), x[None, ..., None, :]
        return *moved, np.broadcast_to(x[:, None], (2, 2, 4, 4, 8)), np.hstack((x, -x)), np.dstack((x, -x))

    check(ours, theirs, random((2, 4, 8), "i4"))


def test_parts_of_tiles():
    def ours(x, i):
        part = x.extract((i.item(), 1), (2, 8))
        return part, x.extract((5, i.item()), ()), x.insert((0, i.item()), -part), x.insert((i.item(), 2), 7)

    def theirs(x, i):
        replaced, touched = x.copy(), x.copy()
        replaced[:2, 24:], touched[3, 2] = -x[6:, 8:16], 7
        return x[6:, 8:16], x[5, 3], replaced, touched

    check(ours, theirs, random((8, 32), "i4"), np.array([3], "i4"))


@pytest.mark.parametrize("axis", [0, -1, (0, 2), None])
def test_reductions(axis):
    check(
        lambda x: (
            ct.sum(x, axis),
            ct.prod(x, axis),
            ct.min(x, axis),
            ct.max(x, axis, keepdims=True),
            ct.sum(x > 0, axis),
        ),
        lambda x: (
            x.sum(axis, "i4"),
            x.prod(axis, "i4"),
            x.min(axis),
            x.max(axis, keepdims=True),
            (x > 0).sum(axis, "i4"),
        ),
        random((4, 2, 32), "i4") | 1,
    )


@pytest.mark.parametrize("axis", [0, 1, None])
def test_extremes_with_ties_and_nans(axis):
    def ours(x):
        skipping = ct.max(x, axis), ct.argmax(x, axis), ct.argmin(x, axis)
        return *skipping, ct.min(x, axis, propagate_nan=True), ct.argmax(x, axis, propagate_nan=True)

    def theirs(x):
        places = [f(x, axis).astype("i4") for f in (np.nanargmax, np.nanargmin, np.argmax)]
        return np.nanmax(x, axis), *places[:2], x.min(axis), places[2]

    x = random((8, 16), "i4", -3, 3).astype("f4")
    x[0, 0] = x[3, 5] = x[3, 9] = np.nan
    check(ours, theirs, x)


def test_scans():
    check(
        lambda x: (ct.cumsum(x), ct.cumsum(x, 1, reverse=True), ct.cumprod(x, -1)),
        lambda x: (x.cumsum(0), x[:, ::-1].cumsum(1)[:, ::-1], x.cumprod(-1)),
        random((4, 64), "i8"),
    )


def test_own_functions_of_reductions_and_scans():
    def ours(a, b, modulus):
        m = modulus.item()
        _, recurrence = ct.scan((a, b), 1, lambda a, b, c, d: (a * c, b * c + d), (1, 0))
        return recurrence, ct.reduce(a, 0, operator.xor, 0), ct.reduce(b, 1, lambda x, y: (x + y) % m, 0, keepdims=True)

    def theirs(a, b, modulus):
        recurrence = b.copy()
        for j in range(1, 32):
            recurrence[:, j] += recurrence[:, j - 1] * a[:, j]
        return recurrence, np.bitwise_xor.reduce(a, 0), b.sum(1, "i4", keepdims=True) % modulus

    check(ours, theirs, random((4, 32), "i4"), random((4, 32), "i4", 0, 50), np.array([53], "i4"))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64, np.int8])
def test_products(dtype):
    wide = {np.float64: ct.float64, np.int8: ct.int32}.get(dtype, ct.float32)

    def ours(a, b, v):
        return ct.mma(a, b, ct.ones((2, 16, 8), wide)), a @ b, v @ b, a @ v

    def theirs(*operands):
        a, b, v = (each.astype(wide.name) for each in operands)
        return a @ b + 1, (a @ b).astype(dtype), (v @ b).astype(dtype), (a @ v).astype(dtype)

    check(ours, theirs, *[random(shape, "i4", -3, 3).astype(dtype) for shape in ((2, 16, 32), (32, 8), (32,))])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float64, ml_dtypes.float8_e5m2])
def test_padding(dtype):
    modes = {"ZERO": 0.0, "NEG_ZERO": -0.0, "NAN": np.nan, "POS_INF": np.inf, "NEG_INF": -np.inf}

    def kernel(x, out):
        for row, name in ct.static_iter(enumerate(modes)):
            ct.store(out, (row, 0), ct.load(x, 1, 4, padding_mode=getattr(ct.PaddingMode, name))[None])

    out = np.ones((5, 4), dtype)
    launch(kernel, np.arange(6).astype(dtype), out)
    assert str(out.astype("f8").tolist()) == str([[4.0, 5.0, fill, fill] for fill in modes.values()])


def test_orders_and_ordered_accesses():
    def kernel(x, out, flipped, counts):
        order, scope = (2, 0, 1), ct.MemoryScope.DEVICE
        tile = ct.load(
            x, (ct.bid(0), 0, 0), (4, 4, 8), order=order, memory_order=ct.MemoryOrder.ACQUIRE, memory_scope=scope
        )
        ct.store(out, (ct.bid(0), 0, 0), tile, memory_order=ct.MemoryOrder.RELEASE, memory_scope=scope)
        ct.store(flipped, (0, 0, ct.bid(0)), ct.load(x, (0, 0, ct.bid(0)), (4, 8, 4)), order="F")
        ct.store(
            counts,
            0,
            ct.astile((ct.num_tiles(x, 0, (4, 4, 8), order), ct.num_blocks(0), *x.strides[:2]), dtype=ct.int32),
        )

    x, out, flipped, counts = (
        random((3, 5, 7), "f4"),
        np.zeros((7, 3, 5), "f4"),
        np.zeros((7, 5, 3), "f4"),
        np.zeros(4, "i4"),
    )
    launch(kernel, x, out, flipped, counts, grid=(2,))
    np.testing.assert_equal((out, flipped, counts), (x.transpose(2, 0, 1), x.T, [2, 2, 35, 7]))


def test_views_of_arrays():
    def kernel(x, start, windows, totals, raw):
        view = x.slice(1, start, start + 9).tiled_view((4, 4), padding_mode=ct.PaddingMode.ZERO, traversal_steps=(4, 3))
        for j in range(view.num_tiles(1)):
            windows.tiled_view((1, 4, 4)).store((j, 0, 0), view.load((0, j)))
            totals.tiled_view(view.tile_shape).atomic_store_add((0, 0), view.load((0, j)))
        columns = ct.Array.from_foreign(x.foreign_pointer, (x.shape[1], 4), (1, x.strides[0]))
        offsets = ct.arange(4, dtype=ct.int32)
        tile = x.get_raw_memory().load_offset(offsets * 13, mask=offsets != 2, padding_value=-1)
        raw.get_raw_memory().store_offset(offsets, tile + ct.load(columns, (5, 0), (1, 4)).reshape(4))

    x, windows, totals, raw = (
        random((4, 12), "i4"),
        np.zeros((3, 4, 4), "i4"),
        np.zeros((3, 4), "i4"),
        np.zeros(4, "i4"),
    )
    launch(kernel, x, 2, windows, totals, raw)
    expected = np.stack([np.pad(x[:, 2:11], ((0, 0), (0, 1)))[:, j : j + 4] for j in (0, 3, 6)])
    np.testing.assert_equal((windows, totals), (expected, expected.sum(0)[:3]))
    np.testing.assert_equal(raw, np.where([1, 1, 0, 1], x.ravel()[::13], -1) + x[:, 5])


def test_advanced_indices_and_booleans():
    def kernel(x, rows, out, flags, single):
        chosen = ct.load(rows, 0, 4)
        tile = ct.load_advanced_indexing(x, (chosen, ct.Slice(3, 8)), padding_mode=ct.PaddingMode.ZERO)
        ct.store_advanced_indexing(out, (chosen, ct.Slice(1, 8)), tile)
        ct.scatter(flags, chosen, ~ct.gather(flags, chosen))
        ct.store(single, (), ct.load(single, (), ()) + ct.gather(x, (2, 1)))

    x, rows, out = random((6, 9), "f4"), np.array([4, 0, 9, 2], "u1"), np.zeros((6, 9), "f4")
    flags, single = np.arange(6) < 2, np.array(1, "f4")
    launch(kernel, x, rows, out, flags, single)
    np.testing.assert_equal(out, np.pad(x[:, 3:], ((0, 0), (1, 2))) * (np.arange(6) % 2 == 0)[:, None])
    np.testing.assert_equal((flags, single), ([False, True, True, False, True, False], x[2, 1] + 1))


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8"])
def test_atomics(dtype):
    updates = ct.atomic_add, ct.atomic_min, ct.atomic_max, ct.atomic_and, ct.atomic_or, ct.atomic_xor

    def kernel(table, keys, values, old):
        places, tile = ct.load(keys, 0, 32), ct.load(values, 0, 32)
        for row, update in enumerate(updates):
            update(table, (row, places), tile)
        columns = ct.arange(8, dtype=ct.int32)
        ct.scatter(old, (0, columns), ct.atomic_xchg(table, (6, columns), 5))
        ct.scatter(old, (1, columns), ct.atomic_cas(table, (7, columns), ct.gather(old, (1, columns)), 6))

    table, keys = random((8, 8), "i8").astype(dtype), random(32, "i4", -2, 10, seed=1)
    values, old = random(32, "i8", seed=2).astype(dtype), table[6:] + np.arange(8, dtype=dtype) % 2
    expected, before, inside = table.copy(), table[6:].copy(), (keys >= 0) & (keys < 8)
    for row, judge in enumerate((np.add, np.minimum, np.maximum, np.bitwise_and, np.bitwise_or, np.bitwise_xor)):
        judge.at(expected[row], keys[inside], values[inside])
    expected[6], expected[7, ::2] = 5, 6
    launch(kernel, table, keys, values, old)
    np.testing.assert_equal((table, old), (expected, before))


class Mode(enum.Enum):
    PLAIN = "plain"
    TWICE = 2


@dataclasses.dataclass(frozen=True)
class Affine:
    scale: float
    shift: object = 1

    def __call__(self, x):
        return x * self.scale + self.shift

    def __neg__(self):
        return dataclasses.replace(self, scale=-self.scale)


def forwarding(function):
    def wrapper(*args, **keywords):
        return function(*args, **keywords, mode=keywords.get("other", Mode("plain")))

    return wrapper


@forwarding
@ct.function(host=True)
def repeated(x, times, *, mode, other=None):
    return x if times == 0 else repeated(x * 2 if mode is Mode.TWICE else x + 1, times - 1, other=mode)


def test_python_is_as_in_cpython():
    def program(x, n):
        count, total = n.item(), x * 0
        for i in range(1, count, 2):
            if i == 3:
                continue
            if i > 8 and count:
                break
            total += x * i
        while count > 0:
            count, x = count - 5, x + 1
        first, *rest = tuple(x + k for k in ct.static_iter(range(3)))
        options = {"times": 3, "other": Mode.TWICE}
        chosen = (4, 5, 6)[n.item() % 3] if n.item() in (11, 12) else 0
        return total, first, rest[-1] + chosen, (-Affine(2, x))(total), repeated(x, 2), repeated(x, **options)

    check(program, program, random(8, "i4"), np.array([11], "i4"))


def test_static_evaluation():
    def polynomial(x, *coefficients):
        return sum(c * x**k if k else c for k, c in enumerate(coefficients) if c)

    def ours(x):
        ct.static_assert(x.dtype == ct.float32 and isinstance(x, ct.Tile), f"{1 / 0}")
        if x.ndim != 1:
            raise ct.static_exception(ValueError("never"))
        lengths = ct.static_eval({name: len(name) for name in ["a", "four"]}["four"] * math.prod(x.shape))
        for name, factor in ct.static_iter(sorted({"b": 2, "a": 3}.items())):
            x = x * factor if name == "a" else x + factor
        return ct.static_eval(polynomial(x, 1, 0, 2)), ct.zeros(ct.ensure_constant(lengths), x.dtype)

    check(ours, lambda x: (polynomial(x * 3 + 2, 1, 0, 2), np.zeros(32, "f4")), random(8, "i4").astype("f4"))


def test_context_managers():
    @contextlib.contextmanager
    def noted(log, number):
        doubled = 2 * number
        ct.scatter(log, ct.atomic_add(log, 0, 1) + 1, number)
        yield doubled
        ct.scatter(log, ct.atomic_add(log, 0, 1) + 1, -doubled)

    def kernel(log):
        for i in range(1, 5):
            with noted(log, i) as doubled, noted(log, doubled + 10):
                if i == 2:
                    break

    log = np.zeros(9, "i4")
    launch(kernel, log)
    assert log.tolist() == [8, 1, 12, -24, -2, 2, 14, -28, -4]


def test_lists_of_arrays():
    def kernel(arrays, out):
        for i in range(len(arrays)):
            ct.store(out, i, ct.sum(ct.load(arrays[i], 0, 8, padding_mode=ct.PaddingMode.ZERO)))

    arrays, out = [random(n, "i4") for n in (3, 8, 5)], np.zeros(3, "i4")
    launch(kernel, [cuda.to_device(each) for each in arrays], out)
    assert out.tolist() == [each.sum() for each in arrays]


def test_printing(capfd):
    def kernel(x):
        tile = ct.load(x, (0, 0), (2, 4))
        print("tile:", tile, (ct.bid(0), "text", tile.dtype), Affine(2, ct.max(tile)), sep=" | ")
        ct.print(f"{tile / 4:.2f} {ct.min(tile):+5d}")
        ct.printf("%d%% %x\n", ct.sum(tile), tile)
        ct.print(ct.arange(128, dtype=ct.int32).reshape((2, 4, 16)))

    x = np.arange(10, 18, dtype="i4").reshape(2, 4)
    launch(kernel, x)
    assert capfd.readouterr().out.splitlines() == [
        f"tile: | {x.tolist()} | (0, 'text', int32) | {Affine(2, 17)}",
        "[[2.50, 2.75, 3.00, 3.25], [3.50, 3.75, 4.00, 4.25]]   +10",
        "108% [[a, b, c, d], [e, f, 10, 11]]",
        str(np.arange(128).reshape(2, 4, 16).tolist()),
    ]


def test_assertions():
    def kernel(x):
        ct.assert_(ct.load(x, 0, 64) < 100, "too large")

    x = np.arange(64, dtype="i4")
    launch(kernel, x)
    x[41] = 100
    with pytest.raises(AssertionError, match="too large"):
        launch(kernel, x)
