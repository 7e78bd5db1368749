import collections
import enum
import pickle
import subprocess
import sys

import cupola
import numpy as np
import pytest
from cupola import _pickling, errors, types
from cupola.types import as_dtype, as_type, float32, int32, normalize_signature, typeof

Point = collections.namedtuple("Point", "x y")
Colour = enum.Enum("Colour", "red green", module=__name__)
RECORD = np.dtype([("a", "i4"), ("b", "f8", (2, 3)), ("c", [("d", "u1")])], align=True)

VALUES = [
    (True, "bool"),
    (1, "int64"),
    (2**63, "uint64"),
    (1j, "complex128"),
    (None, "none"),
    (np.float16(1), "float16"),
    (np.datetime64("2020-01-01"), "datetime64[D]"),
    ((), "Tuple()"),
    ((1, 2), "UniTuple(int64 x 2)"),
    ((1, (2.0,)), "Tuple(int64, UniTuple(float64 x 1))"),
    (Point(1, 2), "Point(int64 x 2)"),
    (Point(1, 2.0), "Point(int64, float64)"),
    (Colour.red, "Enum<int64>(Colour)"),
    (np.zeros((2, 3), "S3").T, "array([char x 3], 2d, F)"),
    (np.broadcast_to(np.float32(1), 4), "readonly array(float32, 1d, A)"),
    (np.int32, "class(int32)"),
    (np.dtype("i4"), "dtype(int32)"),
]


@pytest.mark.parametrize(("value", "name"), VALUES)
def test_typeof(value, name):
    assert str(typeof(value)) == name
    assert typeof(value) is typeof(value)


@pytest.mark.parametrize("value", [2**64, [1], np.zeros(1, object), np.zeros(1, ">f4"), object()])
def test_typeof_refuses(value):
    with pytest.raises(ValueError):
        typeof(value)


@pytest.mark.parametrize("copies", [1, 2])
def test_huge_tuples_are_refused_quickly(copies):
    value = (1,)
    for _ in range(100):
        value = (value,) * copies
    with pytest.raises(ValueError, match="at most"):
        typeof(value)


def test_array_interface_layouts():
    def typed(shape, strides):
        interface = {"shape": shape, "strides": strides, "typestr": "<f4", "data": (256, False), "version": 3}
        return typeof(type("Foreign", (), {"__cuda_array_interface__": interface})())

    assert typed((2, 3), None) is typed((2, 3), (12, 4)) is float32[:, ::1]
    assert typed((2, 3), (4, 8)) is float32[::1, :]
    assert typed((2, 3), (24, 8)) is float32[:, :]


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f2", "c8", "S3", "U2", "M8[ns]", "m8[D]", RECORD])
def test_dtypes_and_pickles_round_trip(dtype):
    ours = cupola.from_dtype(dtype)
    assert as_dtype(ours) == np.dtype(dtype)
    assert pickle.loads(pickle.dumps(ours[:])) is ours[:]


def test_newer_pickles_are_refused():
    with pytest.raises(pickle.UnpicklingError, match="upgrade"):
        _pickling.restore(_pickling.FORMAT + 1, int, ())


def test_record():
    record = cupola.from_dtype(RECORD)
    assert (record.size, record.aligned, record.offset("b")) == (RECORD.itemsize, True, 8)
    assert record.typeof("b") is types.NestedArray(types.float64, (2, 3))
    assert record.typeof("b").strides == (24, 8)


def test_signatures():
    args = (int32, types.float64[:, ::1])
    assert normalize_signature("void(int32, f8[:, ::1])") == (args, types.none)
    assert normalize_signature(types.void(*args)) == (args, types.none)
    assert normalize_signature("i4, double[:,::1]") == normalize_signature(args) == (args, None)
    assert normalize_signature("(UniTuple(i4, 2),)") == ((types.Tuple([int32, int32]),), None)
    assert as_type("Array(f4, 1, 'C', readonly=True)") is float32[::1].copy(readonly=True)


@pytest.mark.parametrize("text", ["void(", "void(nope)", "__import__('os')", "int32.__class__", "f4[1]", "3"])
def test_bad_signatures(text):
    with pytest.raises(TypeError, match="invalid"):
        normalize_signature(text)


def test_casts_and_defaults():
    assert type(int32(2.9)) is np.int32 and int32(2.9) == 2
    assert len({types.Omitted(value) for value in (1, 1.0, True, 0.0, -0.0, (1,), (1.0,))}) == 7


def test_numba_objects():
    numba = pytest.importorskip("numba")
    for value, _ in VALUES:
        assert as_type(numba.typeof(value)) is typeof(value)
    assert normalize_signature(numba.void(numba.float32[::1])) == ((float32[::1],), types.none)
    assert float32 == numba.float32
    for name in ("TypingError", "NumbaTypeError", "UnsupportedError", "NumbaPerformanceWarning"):
        raised = errors.compatible(getattr(errors, name))("text")
        assert isinstance(raised, getattr(numba.core.errors, name)) and isinstance(raised, getattr(errors, name))
        assert str(pickle.loads(pickle.dumps(raised))) == "text"


def test_import_is_lazy():
    code = "import sys, cupola; assert [m for m in sys.modules if m.startswith(('cupola', 'numpy'))] == ['cupola']"
    subprocess.run([sys.executable, "-c", code], check=True)
