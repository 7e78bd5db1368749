"""Recognises and converts Numba's own type objects, by their class names: Numba is never imported."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cupola
from cupola.types._base import Type


def _numba_classes(value: object) -> list[str]:
    return [cls.__name__ for cls in type(value).__mro__ if cls.__module__.startswith("numba")]


def is_numba_type(value: object) -> bool:
    """Whether `value` is a type object of Numba or of one of its CUDA targets."""
    return "Type" in _numba_classes(value)


def is_numba_signature(value: object) -> bool:
    """Whether `value` is one of Numba's signature objects."""
    return "Signature" in _numba_classes(value)


# Our constructors convert the types among their arguments.
_CONVERTERS: dict[str, Callable[[Any, Any], Type]] = {
    "Literal": lambda ours, t: ours.literal(t.literal_value),
    "Boolean": lambda ours, t: ours.boolean,
    "Bfloat16": lambda ours, t: ours.bfloat16,
    "Number": lambda ours, t: getattr(ours, t.name),
    "NoneType": lambda ours, t: ours.none,
    "UnicodeType": lambda ours, t: ours.unicode_type,
    "RawPointer": lambda ours, t: ours.voidptr,
    "NestedArray": lambda ours, t: ours.NestedArray(t.dtype, t.shape),
    "Array": lambda ours, t: ours.Array(t.dtype, t.ndim, t.layout, not t.mutable, t.aligned),
    "Record": lambda ours, t: ours.from_dtype(t.dtype),
    "CPointer": lambda ours, t: ours.CPointer(t.dtype),
    "BaseTuple": lambda ours, t: ours.BaseTuple.from_types(t.types, getattr(t, "instance_class", None)),
    "IntEnumMember": lambda ours, t: ours.IntEnumMember(t.instance_class, t.dtype),
    "EnumMember": lambda ours, t: ours.EnumMember(t.instance_class, t.dtype),
    "Optional": lambda ours, t: ours.Optional(t.type),
    "Omitted": lambda ours, t: ours.Omitted(t.value),
    "CharSeq": lambda ours, t: ours.CharSeq(t.count),
    "UnicodeCharSeq": lambda ours, t: ours.UnicodeCharSeq(t.count),
    "NPDatetime": lambda ours, t: ours.NPDatetime(t.unit),
    "NPTimedelta": lambda ours, t: ours.NPTimedelta(t.unit),
    "VectorType": lambda ours, t: ours.VectorType(t.base_type, t.num_elements),
    "NumberClass": lambda ours, t: ours.NumberClass(t.instance_type),
    "DType": lambda ours, t: ours.DType(t.dtype),
}


def from_numba(theirs: Any) -> Type:
    """Our type for one of Numba's."""
    for name in _numba_classes(theirs):
        if name in _CONVERTERS:
            return _CONVERTERS[name](cupola.types, theirs)
    raise TypeError(f"Numba's type {theirs} cannot be used in a kernel")


def equals_numba_type(ours: Type, other: object) -> bool:
    """Whether `other` is Numba's object for the same type."""
    try:
        return is_numba_type(other) and from_numba(other) == ours
    except (TypeError, AttributeError):
        return False
