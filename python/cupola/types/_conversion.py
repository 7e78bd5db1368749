"""Between our types and NumPy's dtypes, and from the classes of `ctypes`."""

from __future__ import annotations

import functools
import sys
from typing import Any

import numpy as np

from cupola.errors import NumbaNotImplementedError, compatible
from cupola.types import _scalars as scalars
from cupola.types._arrays import CPointer, NestedArray, Record, voidptr
from cupola.types._base import Type, checked_type, host_dtype
from cupola.types._classes import ClassRecord
from cupola.types._constants import PythonNumber, unliteral
from cupola.types._tuples import BaseTuple
from cupola.types._vectors import MatrixType, VectorBase, VectorType

#: Under this key, a dtype's metadata holds the vector type or the class's record that it stands for.
_TAG = "cupola"
_ML_DTYPES: dict[Type, str] = {
    scalars.bfloat16: "bfloat16",
    scalars.f4E2M1FN: "float4_e2m1fn",
    scalars.f6E2M3FN: "float6_e2m3fn",
    scalars.f6E3M2FN: "float6_e3m2fn",
    scalars.f8E3M4: "float8_e3m4",
    scalars.f8E4M3: "float8_e4m3",
    scalars.f8E4M3B11FNUZ: "float8_e4m3b11fnuz",
    scalars.f8E4M3FN: "float8_e4m3fn",
    scalars.f8E4M3FNUZ: "float8_e4m3fnuz",
    scalars.f8E5M2: "float8_e5m2",
    scalars.f8E5M2FNUZ: "float8_e5m2fnuz",
    scalars.f8E8M0FNU: "float8_e8m0fnu",
}
_NUMPY_NAMES = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128".split()
_BY_DTYPE_NAME: dict[str, Type] = {
    "bool": scalars.boolean,
    **{name: getattr(scalars, name) for name in _NUMPY_NAMES},
    **{name: ours for ours, name in _ML_DTYPES.items()},
}


def from_dtype(dtype: Any) -> Type:
    """The type of the items of a NumPy array with this dtype.

    Raises:
        NumbaNotImplementedError: If the device cannot hold such items, as with objects or the other byte order.
    """
    dtype = np.dtype(dtype)
    if (tagged := (dtype.metadata or {}).get(_TAG)) is not None and dtype in (as_dtype(tagged), _field_dtype(tagged)):
        return tagged  # type: ignore[no-any-return]
    # Dtypes that differ only in being aligned compare equal, so structured ones cannot be cached.
    if dtype.names is not None:
        return _plain_record(dtype)
    if dtype.subdtype is not None:
        return NestedArray(from_dtype(dtype.subdtype[0]), dtype.subdtype[1])
    return _from_simple_dtype(dtype)


def from_ctypes(cls: Any) -> Type | None:
    """The type for a class of `ctypes` that is a number or a pointer to one. None for anything else."""
    ctypes = sys.modules.get("ctypes")
    if ctypes is None or not isinstance(cls, type):
        return None
    target: Any = getattr(cls, "_type_", None)
    if issubclass(cls, ctypes._Pointer):
        return None if (item := from_ctypes(target)) is None else CPointer(item)
    if not issubclass(cls, ctypes._SimpleCData) or target not in tuple("?bBhHiIlLqQfdP"):
        return None
    return voidptr if target == "P" else from_dtype(cls)


def _plain_record(dtype: Any) -> Record:
    fields = [(name, {"type": from_dtype(dtype[name]), "offset": dtype.fields[name][1]}) for name in dtype.names]
    return Record(fields, dtype.itemsize, dtype.isalignedstruct)


def scalar_type(dtype: Any) -> Type:
    """The type of a NumPy scalar. One that is structured is passed as a record, even if it holds a vector."""
    found = from_dtype(dtype)
    return _plain_record(dtype) if isinstance(found, VectorBase) else found


@functools.lru_cache(maxsize=256)
def _from_simple_dtype(dtype: np.dtype) -> Type:
    if not dtype.isnative:
        raise compatible(NumbaNotImplementedError)(f"dtype {dtype.str} is not in the device's byte order")
    if dtype.name in _BY_DTYPE_NAME:
        return _BY_DTYPE_NAME[dtype.name]
    if dtype.kind == "S":
        return scalars.CharSeq(dtype.itemsize)
    if dtype.kind == "U":
        return scalars.UnicodeCharSeq(dtype.itemsize // 4)
    if dtype.kind in "mM":
        unit, step = np.datetime_data(dtype)
        if step == 1:
            return (scalars.NPDatetime if dtype.kind == "M" else scalars.NPTimedelta)(unit.replace("generic", ""))
    raise compatible(NumbaNotImplementedError)(f"dtype {dtype} cannot be used in a kernel")


def as_dtype(nbtype: Any) -> np.dtype:
    """The NumPy dtype that holds values of a type, of a dataclass or of a named tuple, laid out as the C struct.

    A vector has the fields x, y, z and w. A matrix has the one field "items"; as a field, it is that block itself.

    Raises:
        NumbaNotImplementedError: If NumPy has none.
        TypingError: If a field of the class has no fixed size.
    """
    ours = unliteral(checked_type(nbtype))
    match ours:
        case scalars.Number() if ours in _ML_DTYPES:
            try:
                import ml_dtypes
            except ImportError as error:
                raise ImportError(f"{ours} values on the host need ml_dtypes: pip install ml_dtypes") from error
            return np.dtype(getattr(ml_dtypes, _ML_DTYPES[ours]))
        case scalars.Number() | scalars.Boolean() if ours.name in _BY_DTYPE_NAME:
            return np.dtype(ours.name)
        case scalars.NPDatetime() | scalars.NPTimedelta():
            return np.dtype(ours.name.removesuffix("[]"))
        case scalars.CharSeq():
            return np.dtype(f"S{ours.count}")
        case scalars.UnicodeCharSeq():
            return np.dtype(f"U{ours.count}")
        case scalars.EnumMember() | PythonNumber():
            return as_dtype(ours.dtype)
        case VectorBase():
            item = as_dtype(ours.dtype)
            is_named = isinstance(ours, VectorType) and ours.count == len(ours.attr_names)
            fields: Any = [(name, item) for name in ours.attr_names] if is_named else [("items", item, ours.shape)]  # type: ignore[attr-defined]
            return np.dtype(fields, align=True, metadata={_TAG: ours})
        case NestedArray():
            return np.dtype((as_dtype(ours.dtype), ours.shape))
        case Record():
            layout: Any = {
                "names": list(ours.fields),
                "formats": [_field_dtype(field.type) for field in ours.fields.values()],
                "offsets": [field.offset for field in ours.fields.values()],
                "itemsize": ours.size,
            }
            tag: Any = {"metadata": {_TAG: ours}} if isinstance(ours, ClassRecord) else {}
            return np.dtype(layout, align=ours.aligned, **tag)  # type: ignore[no-any-return]
    raise compatible(NumbaNotImplementedError)(f"{ours} cannot be represented as a NumPy dtype")


def _field_dtype(of: Type) -> np.dtype:
    if isinstance(of, BaseTuple):
        return np.dtype([("", _field_dtype(member)) for member in of.types], align=True)
    if isinstance(of, MatrixType):
        return np.dtype((as_dtype(of.dtype), of.shape), metadata={_TAG: of})
    return as_dtype(of)


host_dtype.register(Type, as_dtype)
host_dtype.register(BaseTuple, _field_dtype)
