"""The type that a Python value has as an argument of a kernel."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from cupola._adapters import when_imported
from cupola.errors import NumbaNotImplementedError, NumbaTypeError, compatible
from cupola.types import _scalars as scalars
from cupola.types._annotations import fields_of, is_dataclass
from cupola.types._arrays import Array
from cupola.types._base import Type, is_numba_type
from cupola.types._classes import Structure, field_type
from cupola.types._constants import DType, NumberClass, Opaque, enum_type, none, type_of_int, unicode_type
from cupola.types._conversion import from_dtype, scalar_type
from cupola.types._spellings import as_type
from cupola.types._tuples import BaseTuple
from cupola.types._vectors import Vector

_MAX_TUPLE_DEPTH = 64
_MAX_TUPLE_MEMBERS = 65536
_PYTHON_SCALARS = {
    bool: scalars.boolean,
    float: scalars.float64,
    complex: scalars.complex128,
    str: unicode_type,
    type(None): none,
}


def typeof(val: Any) -> Type:
    """The type that `val` has in a kernel.

    An object can give its own in an attribute `_numba_type_`.

    Raises:
        ValueError: If kernels cannot take such a value.
    """
    if isinstance(val, tuple):
        _check_size(val)
    return _typeof(val)


def _typeof(value: Any) -> Type:
    if type(value) in _PYTHON_SCALARS:
        return _PYTHON_SCALARS[type(value)]
    if isinstance(value, enum.Enum):
        return enum_type(type(value), typeof)
    if isinstance(value, np.ndarray):
        return _host_array_type(value)
    if isinstance(value, np.generic):
        return _item_type(value.dtype, "scalar")
    if isinstance(value, int):
        return type_of_int(value)
    if isinstance(value, Vector):
        return value.type
    if isinstance(value, tuple):
        return BaseTuple.from_types(map(_typeof, value), type(value))
    if isinstance(value, np.dtype):
        return DType(from_dtype(value))
    if isinstance(value, Type) or is_numba_type(value) or (isinstance(value, type) and issubclass(value, np.generic)):
        return NumberClass(as_type(value))
    if isinstance(value, (type, ModuleType)):
        return Opaque(value)
    if (declared := getattr(value, "_numba_type_", None)) is not None:
        return as_type(declared)
    if (interface := getattr(value, "__cuda_array_interface__", None)) is not None:
        return _interface_type(interface)
    cls: type = type(value)
    if is_dataclass(cls):
        given = (typeof(getattr(value, name)) for name in fields_of(cls))
        return Structure(cls, [field_type(cls, position, each) for position, each in enumerate(given)])
    if callable(value):
        return Opaque(value)
    for python_class, found in _PYTHON_SCALARS.items():
        if isinstance(value, python_class):
            return found
    raise ValueError(f"Cannot determine Numba type of {type(value)}: a kernel cannot take such a value")


def _check_size(outer: tuple[Any, ...]) -> None:
    level, members = [outer], 0
    for _ in range(_MAX_TUPLE_DEPTH):
        members += sum(map(len, level))
        if members > _MAX_TUPLE_MEMBERS:
            raise ValueError(f"a tuple can have at most {_MAX_TUPLE_MEMBERS} members, nested ones included")
        level = [member for each in level for member in each if isinstance(member, tuple)]
        if not level:
            return
    raise ValueError(f"tuples can be nested at most {_MAX_TUPLE_DEPTH} deep")


def _item_type(dtype: np.dtype, holder: str) -> Type:
    try:
        return scalar_type(dtype) if holder == "scalar" else from_dtype(dtype)
    except NumbaNotImplementedError as error:
        raise ValueError(f"Unsupported {holder} dtype: {error}") from None


def _host_array_type(array: np.ndarray) -> Array:
    if type(array).__name__ == "MaskedArray":
        raise compatible(NumbaTypeError)("Unsupported array type: numpy.ma.MaskedArray; kernels ignore masks")
    layout = "C" if array.flags.c_contiguous else "F" if array.flags.f_contiguous else "A"
    return Array(_item_type(array.dtype, "array"), array.ndim, layout, readonly=not array.flags.writeable)


def _interface_type(interface: dict[str, Any]) -> Array:
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V" and dtype.names is None and "descr" in interface:
        dtype = np.lib.format.descr_to_dtype(interface["descr"])
    shape, strides = interface["shape"], interface.get("strides")
    if strides is None or _contiguous(shape[::-1], strides[::-1], dtype.itemsize):
        layout = "C"
    else:
        layout = "F" if _contiguous(shape, strides, dtype.itemsize) else "A"
    return Array(_item_type(dtype, "array"), len(shape), layout, readonly=bool(interface["data"][1]))


def _contiguous(shape: Sequence[int], strides: Sequence[int], step: int) -> bool:
    """Whether the items leave no gaps, with the first axis varying fastest."""
    for extent, stride in zip(shape, strides, strict=True):
        if extent > 1 and stride != step:
            return 0 in shape
        step *= extent
    return True


when_imported("numba", "numba_signatures.share_types")
