"""Converts between our types and Numba's own, by their class names: Numba is never imported."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from cupola.types import _names as ours
from cupola.types._base import Type, numba_classes
from cupola.types._conversion import as_dtype, from_dtype


class Foreign(Type):
    """A type that a library has given Numba. Only that library's extensions know what its values mean."""

    def __init__(self, theirs: Any) -> None:
        self.theirs, self.name = theirs, str(theirs)

    def _arguments(self) -> tuple[Any, ...]:
        return (self.theirs,)


def is_numbas(written: Any) -> bool:
    """Whether a class or a function is part of Numba or of one of its CUDA targets."""
    return (getattr(written, "__module__", None) or "").partition(".")[0] in ("numba", "numba_cuda_mlir")


def is_of_library(theirs: Any) -> bool:
    """Whether one of Numba's type objects is a library's: of its own class, or an opaque pointer that it has named."""
    return not is_numbas(type(theirs)) or type(theirs).__name__ == "Opaque"


def for_extension(given: Any) -> Any:
    """An extension knows a type of its own, and not our name for it."""
    return given.theirs if isinstance(given, Foreign) else given


# Our constructors convert the types among their arguments.
_CONVERTERS: dict[str, Callable[[Any], Type]] = {
    "Literal": lambda t: ours.literal(t.literal_value),
    "Boolean": lambda t: ours.boolean,
    "Bfloat16": lambda t: ours.bfloat16,
    "Number": lambda t: getattr(ours, t.name),
    "NoneType": lambda t: ours.none,
    "UnicodeType": lambda t: ours.unicode_type,
    "RawPointer": lambda t: ours.voidptr,
    "NestedArray": lambda t: ours.NestedArray(t.dtype, t.shape),
    "Array": lambda t: ours.Array(t.dtype, t.ndim, t.layout, not t.mutable, t.aligned),
    "Record": lambda t: from_dtype(t.dtype),
    "CPointer": lambda t: ours.CPointer(t.dtype),
    "BaseTuple": lambda t: ours.BaseTuple.from_types(t.types, getattr(t, "instance_class", None)),
    "IntEnumMember": lambda t: ours.IntEnumMember(t.instance_class, t.dtype),
    "EnumMember": lambda t: ours.EnumMember(t.instance_class, t.dtype),
    "Optional": lambda t: ours.Optional(t.type),
    "Omitted": lambda t: ours.Omitted(t.value),
    "CharSeq": lambda t: ours.CharSeq(t.count),
    "UnicodeCharSeq": lambda t: ours.UnicodeCharSeq(t.count),
    "NPDatetime": lambda t: ours.NPDatetime(t.unit),
    "NPTimedelta": lambda t: ours.NPTimedelta(t.unit),
    "VectorType": lambda t: ours.VectorType(t.base_type, t.num_elements),
    "NumberClass": lambda t: ours.NumberClass(t.instance_type),
    "DType": lambda t: ours.DType(t.dtype),
}


def from_numba(theirs: Any) -> Type:
    """Our type for one of Numba's."""
    if isinstance(theirs := getattr(theirs, "_cupola_type", theirs), Type):
        return theirs
    name = next((name for name in numba_classes(theirs) if name in _CONVERTERS), None)
    if is_of_library(theirs) and name not in ("Array", "BaseTuple", "NumberClass", "Record"):
        return Foreign(theirs)
    if name is None:
        raise TypeError(f"Numba's type {theirs} cannot be used in a kernel")
    return _CONVERTERS[name](theirs)


def to_numba(given: Any, lacking: Callable[[Type], Any] = lambda given: given) -> Any:
    """Numba's object for one of our types, once Numba is imported. `lacking` gives one for a type that it lacks."""
    theirs = sys.modules["numba.core.types"]
    match given:
        case Foreign():
            return given.theirs
        case ours.Literal() if isinstance(given.literal_value, int | str):
            return theirs.literal(given.literal_value)
        case ours.Boolean() | ours.Number() | ours.NoneType() | ours.UnicodeType() if hasattr(theirs, str(given)):
            return getattr(theirs, str(given))
        case ours.Array():
            item = to_numba(given.dtype, lacking)
            return theirs.Array(item, given.ndim, given.layout, readonly=given.readonly, aligned=given.aligned)
        case ours.BaseTuple():
            members = [to_numba(member, lacking) for member in given.types]
            return theirs.BaseTuple.from_types(members, given.instance_class)
        case ours.Optional():
            return theirs.Optional(to_numba(given.type, lacking))
        case ours.CPointer():
            return theirs.CPointer(to_numba(given.dtype, lacking))
        case ours.RawPointer():
            return theirs.voidptr
        case ours.EnumMember():
            return getattr(theirs, type(given).__name__)(given.instance_class, to_numba(given.dtype, lacking))
        case ours.NumberClass():
            return theirs.NumberClass(to_numba(given.instance_type, lacking))
        case ours.Record() | ours.NPDatetime() | ours.NPTimedelta() | ours.CharSeq() | ours.UnicodeCharSeq():
            return sys.modules["numba"].from_dtype(as_dtype(given))
    return lacking(given) if isinstance(given, Type) else given
