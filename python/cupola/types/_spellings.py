"""All the ways to name a type."""

from __future__ import annotations

import enum
from typing import Any

import numpy as np

from cupola.types._annotations import is_dataclass, is_named_tuple
from cupola.types._base import Type, checked_type, is_numba_type
from cupola.types._classes import ClassRecord
from cupola.types._constants import enum_type, none
from cupola.types._conversion import from_ctypes, from_dtype
from cupola.types._numba import from_numba
from cupola.types._parser import parse


def as_type(spec: Any) -> Type:
    """The type that `spec` names.

    That is one of ours or Numba's, a NumPy dtype or scalar class, `bool`, `int`, `float`, `complex`, None, a
    number or pointer class of `ctypes`, a string such as "float32[:]", an enumeration, or a dataclass or named tuple
    as the item of an array.

    Raises:
        TypeError: If `spec` names no type.
    """
    if isinstance(spec, Type):
        return spec
    if spec is None:
        return none
    if isinstance(spec, np.dtype) or (isinstance(spec, type) and issubclass(spec, np.generic)):
        return from_dtype(spec)
    if spec is bool or spec is int or spec is float or spec is complex:
        return from_dtype(spec)
    if is_dataclass(spec) or is_named_tuple(spec):
        return ClassRecord(spec)
    if isinstance(spec, enum.EnumType):
        return enum_type(spec)  # type: ignore[arg-type]
    if (found := from_ctypes(spec)) is not None:
        return found
    if is_numba_type(spec):
        return from_numba(spec)
    if isinstance(spec, str) and isinstance(parsed := parse(spec), Type):
        return parsed
    raise TypeError(f"invalid type in signature: expected a type instance, got {spec!r}")


checked_type.register(object, as_type)
