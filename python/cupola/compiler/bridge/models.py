"""The compiler's type for each of Numba's, from its data model, and Numba's for each of the compiler's."""

from __future__ import annotations

import functools
from typing import Any

from llvmlite import ir
from numba.core import datamodel
from numba.core import types as theirs
from numba.core.datamodel import models

from cupola import errors, types
from cupola._compiler import Type as Native
from cupola.compiler import _numba_registries
from cupola.compiler._types import from_native, to_native
from cupola.types._numba import Foreign, from_numba, to_numba

_PARTS = {"i1": theirs.boolean, "f32": theirs.float32, "f64": theirs.float64, "ptr": theirs.voidptr}
_FLOATS = {"half": "f16", "float": "f32", "double": "f64"}


class Guest(theirs.Type):  # type: ignore[misc]
    """Stands among Numba's types for one of ours that it lacks. Its values are structs of the parts."""

    def __init__(self, ours: types.Type) -> None:
        self._cupola_type = ours
        super().__init__(str(ours))

    @property
    def key(self) -> types.Type:
        return self._cupola_type


def _guest_model(manager: Any, guest: Guest) -> Any:
    ours = guest.key
    if isinstance(ours, types.VectorType) and ours.count <= 4:
        members = [(name, as_numba(ours.dtype)) for name in "xyzw"[: ours.count]]
    else:
        parts = [_PARTS.get(part) or getattr(theirs, f"int{part.lstrip('bfi')}") for part in to_native(ours).parts]
        members = [(f"part{position}", part) for position, part in enumerate(parts)]
    return models.StructModel(manager, guest, members)


def _float_model(manager: Any, of: Any) -> Any:
    """Numba-CUDA keeps a float16 as its bits, and extensions count on that."""
    return models.PrimitiveModel(manager, of, ir.IntType(16)) if of.bitwidth == 16 else models.FloatModel(manager, of)


class _Manager(datamodel.DataModelManager):  # type: ignore[misc]
    """Also takes our types, which an extension may name in its signatures and members."""

    def lookup(self, of: Any) -> Any:
        return super().lookup(as_numba(of))


#: The data models that hold for kernels alone. Numba's own serve where it has none.
for_kernels = datamodel.DataModelManager()
for_kernels.register(Guest, _guest_model)
for_kernels.register(theirs.Float, _float_model)
manager = _Manager(for_kernels.chain(datamodel.default_manager)._handlers)


def as_numba(given: Any) -> Any:
    """Numba's object for a type, whoever made it."""
    return to_numba(given, Guest) if isinstance(given, types.Type) else given


def model_of(of: Any) -> Any:
    """Raises TypingError if there is none."""
    try:
        return manager.lookup(of)
    except KeyError as error:
        raise errors.TypingError(f"the type {of} has no data model for {error.args[0].__name__}") from None


def member_types(of: Any) -> list[Any] | None:
    """Those of its data model, if that is a struct."""
    model = model_of(of)
    if not isinstance(model, models.StructModel):
        return None
    return [as_numba(model.get_type(position)) for position in range(model.field_count)]


def elements(of: ir.Type) -> list[ir.Type] | None:
    """Those of a struct, an array or a vector."""
    if isinstance(of, ir.ArrayType | ir.VectorType):
        return [of.element] * of.count
    return list(of.elements) if isinstance(of, ir.BaseStructType) else None


def _plain_data(of: ir.Type) -> Native:
    if (inner := elements(of)) is not None and not getattr(of, "packed", False):
        return Native("tuple", list(map(_plain_data, inner)))
    if isinstance(of, ir.PointerType):
        return to_native(types.voidptr)
    if str(of) in _FLOATS:
        return Native("real", scalar=_FLOATS[str(of)])
    if isinstance(of, ir.IntType) and of.width in (1, 8, 16, 32, 64):
        return Native("boolean") if of.width == 1 else Native("integer", scalar=str(of))
    if isinstance(of, ir.IntType) and of.width % 64 == 0:
        return Native("tuple", [to_native(types.uint64)] * (of.width // 64))
    raise errors.TypingError(f"a kernel cannot hold a value of the LLVM type {of}")


def _least_alignment(of: ir.Type) -> int:
    """Where it exceeds that of the parts."""
    if isinstance(of, ir.VectorType):
        return 1 << (of.count * _least_alignment(of.element) - 1).bit_length()
    return min(16, {"half": 2, "float": 4, "double": 8}.get(str(of)) or getattr(of, "width", 8) // 8)


@functools.cache
def foreign_to_native(foreign: Foreign) -> Native:
    """Its members are those of its struct, or else one that has the shape of its LLVM type."""
    of = foreign.theirs
    value_type = model_of(of).get_value_type()
    inner = member_types(of)
    members = [_plain_data(value_type)] if inner is None else list(map(_member_to_native, inner))
    alignment = max(_least_alignment(value_type), getattr(of, "alignof_", 1))
    return Native("foreign", members, alignment, label=foreign.name, object=foreign)


def _member_to_native(of: Any) -> Native:
    """What would not have Numba's parts as one of our types stays foreign."""
    is_array = isinstance(of, theirs.Array) and isinstance(model_of(of), models.ArrayModel)
    if is_array or isinstance(of, theirs.Number | theirs.Boolean | theirs.Record | Guest):
        return to_native(from_numba(of))
    if isinstance(of, theirs.BaseTuple):
        return Native("tuple", list(map(_member_to_native, of.types)))  # type: ignore[attr-defined]
    return foreign_to_native(Foreign(of))


def result_to_native(of: Any) -> Native:
    """For what an operation gives."""
    match of:
        case theirs.StringLiteral():
            return Native("text", label=of.literal_value)
        case theirs.NumberClass() | theirs.TypeRef():
            return Native("object", [to_native(from_numba(of.instance_type))], role="type")
        case theirs.UnicodeType():
            raise errors.TypingError("it makes a string, which needs Numba's runtime")
        case theirs.Array() if not isinstance(model_of(of), models.ArrayModel):
            return foreign_to_native(Foreign(of))
    return to_native(from_numba(of))


def argument_to_numba(native: Native, given: types.Type) -> Any:
    """For what an operation takes. `given` is its public type, which may be a literal one."""
    if native.role == "type" and (registered := _numba_registries.registered_type(native.object)) is not None:
        return as_numba(registered)
    if native.kind == "slice":
        return theirs.slice2_type if native.members[2].kind == "none" else theirs.slice3_type
    if native.kind == "tuple" and not isinstance(given, types.Literal):
        members = [argument_to_numba(member, from_native(member)) for member in native.members]
        return theirs.BaseTuple.from_types(members, native.object)
    return as_numba(given)
