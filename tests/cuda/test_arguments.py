import collections
import ctypes
import enum

import numpy as np
import pytest
from cupola import cuda, errors, types
from numpy.testing import assert_array_equal

Pair = collections.namedtuple("Pair", "data scale")


class Colour(enum.IntEnum):
    RED = 3
    BLUE = 9


@cuda.jit
def store(out, value):
    out[0] = value


def stored(kernel, dtype, *args, **kwargs):
    out = cuda.device_array(1, dtype)
    kernel[1, 1](out, *args, **kwargs)
    return out[0]


@pytest.mark.parametrize(
    "value",
    [True, -5, 2**63 + 1, 1.5, 2 - 3j, np.int8(-7), np.uint16(65535), np.float16(0.1), np.float32(0.1)]
    + [np.complex64(1j), np.bool_(True), np.datetime64("2020-02-29"), np.timedelta64(-3, "ms")],
    ids=repr,
)
def test_scalars_keep_their_type_and_value(value):
    dtype = np.asarray(value).dtype
    assert stored(store, dtype, value) == value
    assert (types.from_dtype(dtype)[::1], types.typeof(value)) in store.signatures


def test_rarer_scalars():
    def second(out, member):
        out[0] = member.value[1]

    assert stored(cuda.jit(second), np.float64, enum.Enum("Size", {"A": (True, 2.5), "B": (False, 4.0)}).B) == 4
    assert stored(store, np.int64, Colour.BLUE) == 9
    assert stored(store, np.float32, ctypes.c_float(0.5)) == 0.5


@pytest.mark.parametrize(
    ("declared", "value", "want"),
    [
        ("float32", 1 / 3, np.float32(1 / 3)),
        ("float16", 1e9, np.inf),
        ("float64", np.float16(0.5), 0.5),
        ("int8", 257, 1),
        ("int32", -2.9, -2),
        ("int32", Colour.RED, 3),
        ("uint64", np.int8(5), 5),
        ("int64", np.int8(-5), -5),
        ("complex64", 2, 2),
        ("complex128", np.complex64(1 + 2j), 1 + 2j),
        ("bool", 256, True),
    ],
)
def test_a_signature_converts_scalars(declared, value, want):
    kernel = cuda.jit((types.as_type(declared)[:], declared))(store.py_func)
    assert stored(kernel, declared, value) == want


def test_a_signature_refuses_what_does_not_fit():
    kernel = cuda.jit("void(int32[::1], int32)")(store.py_func)
    good = cuda.device_array(4, np.int32)
    for args in [(good.view("f4"), 1), (good[::2], 1), (good.reshape(2, 2), 1), (good, 1j), (good, None), (1, 1)]:
        with pytest.raises(TypeError, match="No matching definition"):
            kernel[1, 1](*args)
    with pytest.raises(ValueError, match="NaN"):
        kernel[1, 1](good, np.nan)
    assert len(kernel.signatures) == 1


def test_the_best_signature_wins():
    kernel = cuda.jit(["f8[:], f4", "f8[:], f8", "f8[:], i8"])(store.py_func)
    assert stored(kernel, "f8", 0.1) == 0.1
    assert stored(kernel, "f8", np.int32(2**24 + 1)) == 2**24 + 1


def test_optionals_pointers_and_tuples_in_signatures():
    @cuda.jit((types.CPointer(types.int64), types.Optional(types.int16), types.UniTuple(types.float32, 2)))
    def kernel(out, first, pair):
        out[0] = pair[1] if first is None else first + pair[0]

    out = cuda.device_array(1, np.int64)
    for target, first, want in [(out, None, 20), (int(out.gpu_data.device_pointer), 5, 15)]:
        kernel[1, 1](target, first, (10, 20.0))
        assert out[0] == want


def test_keywords_and_defaults():
    @cuda.jit
    def kernel(out, a, b=10, *, c=100):
        out[0] = a + b + c

    assert stored(kernel, "i8", 1) == 111
    assert stored(kernel, "i8", 1, c=3, b=2) == stored(kernel, "i8", b=2, a=1, c=3) == 6
    assert stored(kernel, "i8", **{"".join("a"): 5}) == 115
    assert stored(cuda.jit("i8[:], i4, f4, i1")(kernel.py_func), "i8", 1, c=2) == 13
    for args, kwargs, text in [((), {}, "lacks"), ((1, 2, 3), {}, "takes 3"), ((1,), {"a": 1}, "multiple")]:
        with pytest.raises(TypeError, match=text):
            stored(kernel, "i8", *args, **kwargs)
    with pytest.raises(TypeError, match="unexpected keyword argument 'd'"):
        stored(kernel, "i8", 1, d=1)


def test_many_arguments():
    @cuda.jit
    def total(out, *numbers):
        out[0] = 0
        for number in numbers:
            out[0] += number

    assert stored(total, "i8", *range(200)) == sum(range(200))


def test_host_data_in_tuples_comes_back():
    @cuda.jit
    def scale(pair, nested):
        pair.data[0] *= pair.scale
        nested[1][0]["x"] = nested[0]

    data, records = np.ones(6)[::-2], np.zeros(2, [("x", "i4")])
    scale[1, 1](Pair(data, 3), (7, (records[1],)))
    assert data.base.tolist() == [1, 1, 1, 1, 1, 3] and records["x"].tolist() == [0, 7]


def test_overlapping_host_arrays_stay_one_memory():
    @cuda.jit
    def running_sum(source, target):
        for i in range(target.size):
            target[i] += source[i]

    host = np.ones(8, np.int64)
    running_sum[1, 1](host[:-1], host[1:])
    assert_array_equal(host, np.arange(1, 9))


def test_hints_skip_copies():
    kept, written = np.zeros(1), np.zeros(1)
    store[1, 1](cuda.In(kept), 4.0)
    store[1, 1](cuda.Out(written), 4.0)
    assert (kept[0], written[0]) == (0, 4)


def test_read_only_arrays_can_be_read_but_not_written():
    frozen = np.arange(2.0)
    frozen.flags.writeable = False

    def second(out, source):
        out[0] = source[1]

    declared = cuda.jit("f8[:], f8[:]")(second)
    assert stored(declared, "f8", frozen) == stored(cuda.jit(second), "f8", frozen) == 1
    with pytest.raises(TypeError, match="read-only"):
        declared[1, 1](frozen, np.zeros(2))
    with pytest.raises(errors.TypingError):
        store[1, 1](frozen, 1.0)


def test_extensions_run_last_first():
    class Unwrap:
        def prepare_args(self, ty, val, stream, retr):
            if isinstance(val, dict):
                retr.append(lambda: val.update(done=True))
                return types.int64, val["n"]
            return ty, val

    class Double:
        def prepare_args(self, ty, val, stream, retr):
            return ty, val * 2 if ty == types.int64 else val

    box = {"n": 4}
    assert stored(cuda.jit(extensions=[Double(), Unwrap()])(store.py_func), "i8", box) == 8
    assert box["done"]


def test_a_device_function_is_an_argument():
    @cuda.jit
    def apply(out, function):
        out[0] = function(3)

    for factor in (2, 5):
        assert stored(apply, "i8", cuda.jit(device=True)(lambda x, k=factor: x * k)) == 3 * factor


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        ([1], TypeError, "cannot take a list"),
        (2**64, ValueError, "64 bits"),
        (np.zeros(1, ">f4"), errors.TypingError, "byte order"),
        (np.zeros(1, object), TypeError, "Python objects"),
        ((0,) * 5000, ValueError, "at most 4095"),
        (((0,) * 4000,) * 2, ValueError, "a launch has 32764"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_bad_arguments_are_named(value, error, text):
    with pytest.raises(error, match=text):
        stored(store, "i8", value)


def test_misaligned_arrays_are_refused():
    packed = cuda.device_array(4, [("a", "i1"), ("b", "f8")])
    with pytest.raises(ValueError, match="aligned"):
        store[1, 1](packed["b"], 1.0)


def test_a_member_whose_value_is_a_string_is_refused():
    mode = enum.Enum("Mode", {"fast": "f"})
    with pytest.raises(TypeError, match=r"cannot take Mode\.fast as an argument"):
        cuda.jit(lambda given: None)[1, 1](mode.fast)
