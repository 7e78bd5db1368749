"""The types of the program's dataclasses and named tuples: as values, and as the items of arrays."""

from __future__ import annotations

import enum
import functools
import typing
from collections.abc import Iterable
from typing import Any

import numpy as np

from cupola.types import _scalars as scalars
from cupola.types._annotations import fields_of, in_class, is_dataclass, is_named_tuple, refuse_field, without_notes
from cupola.types._arrays import Array, NestedArray, Record
from cupola.types._base import Type, checked_type, host_dtype, is_numba_type
from cupola.types._constants import PythonNumber, enum_type
from cupola.types._tuples import BaseTuple, Tuple
from cupola.types._vectors import VectorBase

_KINDS = scalars.Boolean, scalars.Integer, scalars.Float, scalars.Complex
_CONVERTING = *_KINDS, scalars.NPDatetime, scalars.NPTimedelta, VectorBase


class Structure(Type):
    """An instance of the dataclass `instance_class`, whose fields have these `types`."""

    def __init__(self, cls: type, types: Iterable[Type]) -> None:
        self.instance_class, self.types = cls, tuple(map(checked_type, types))
        self.fields = tuple(fields_of(cls))
        self.name = f"{cls.__name__}({', '.join(map(str, self.types))})"

    def _arguments(self) -> tuple[Any, ...]:
        return self.instance_class, self.types


class ClassRecord(Record):
    """An item of an array of the dataclass or named tuple `instance_class`, laid out as a C struct."""

    def __init__(self, cls: type) -> None:
        members = {name: _stored_type(cls, name, annotation) for name, annotation in fields_of(cls).items()}
        layout: Any = np.dtype([(name, host_dtype(member)) for name, member in members.items()], align=True)
        fields = [(name, {"type": member, "offset": layout.fields[name][1]}) for name, member in members.items()]
        super().__init__(fields, layout.itemsize, aligned=True)
        self.instance_class, self.name = cls, cls.__name__

    def _arguments(self) -> tuple[Any, ...]:
        return (self.instance_class,)

    @property
    def key(self) -> Any:
        return self.instance_class


def _named_type(annotation: Any) -> Type | None:
    """The type that an annotation spells out in full."""
    if isinstance(annotation, type):
        is_sized = annotation in (bool, int, float, complex) or annotation in np.sctypeDict.values()
        is_number = is_sized and np.dtype(annotation).kind in "biufc"
        return checked_type(annotation) if is_number or annotation.__module__ == "ml_dtypes" else None
    return checked_type(annotation) if isinstance(annotation, Type | np.dtype) or is_numba_type(annotation) else None


def _stored_type(cls: type, name: str, annotation: Any) -> Type:
    annotation = without_notes(annotation)
    if is_dataclass(annotation) or is_named_tuple(annotation):
        return ClassRecord(annotation)
    if isinstance(annotation, enum.EnumType):
        found: Type | None = enum_type(annotation)  # type: ignore[arg-type]
    elif typing.get_origin(annotation) is tuple:
        found = Tuple(_stored_type(cls, name, in_class(cls, each)) for each in typing.get_args(annotation))
    else:
        found = _named_type(annotation)
    holds_records = isinstance(found, BaseTuple) and any(isinstance(each, Record | Array) for each in found.types)
    if found is None or holds_records or (isinstance(found, Array) and not isinstance(found, NestedArray)):
        shown = "no type" if annotation is None else f"the type {getattr(annotation, '__name__', annotation)}"
        refuse_field(
            cls,
            name,
            f"has {shown}, so its size in an array is not known; declare it as a number such as np.float32, a vector, "
            "another such class, or a fixed array such as np.dtype((np.float32, 8))",
        )
    return found


@functools.lru_cache(maxsize=256)
def declared_types(cls: type) -> tuple[Type | None, ...]:
    """What each field of a dataclass converts its value to. None takes any value as it is."""

    def declared(annotation: Any) -> Type | None:
        found = _named_type(annotation)
        if annotation is bool or annotation is int or annotation is float or annotation is complex:
            return PythonNumber(checked_type(annotation))
        return found if isinstance(found, _CONVERTING) else None

    return tuple(declared(without_notes(annotation)) for annotation in fields_of(cls).values())


def field_type(cls: type, position: int, given: Type) -> Type:
    """The type that a field has when the host gives it a value of type `given`."""
    declared = declared_types(cls)[position]
    if not isinstance(given, (*_KINDS, BaseTuple, VectorBase)) or not isinstance(
        declared, (*_KINDS, VectorBase, PythonNumber)
    ):
        return given
    if isinstance(declared, PythonNumber):
        return declared.dtype if _kind(given) < _kind(declared.dtype) else given
    if isinstance(declared, VectorBase):
        fits = _shape(given) == declared.shape
    else:
        fits = _kind(given) <= max(_kind(declared), _KINDS.index(scalars.Integer))
    if not fits:
        refuse_field(cls, list(fields_of(cls))[position], f"is {declared}, and cannot hold a {given}")
    return declared


def _kind(of: Type) -> int:
    return next((position for position, kind in enumerate(_KINDS) if isinstance(of, kind)), len(_KINDS))


def _shape(of: Type) -> tuple[int, ...] | None:
    if isinstance(of, BaseTuple):
        inner = {_shape(member) for member in of.types}
        return (len(of), *shape) if len(inner) == 1 and (shape := inner.pop()) is not None else None
    return of.shape if isinstance(of, VectorBase) else () if _kind(of) < _KINDS.index(scalars.Complex) else None
