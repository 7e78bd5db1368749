"""Between `cupola.types` and the compiler's own types."""

from __future__ import annotations

import importlib
from typing import Any

from cupola import types
from cupola._compiler import Type as Native
from cupola.compiler._classes import has_operators
from cupola.compiler._nested import Nested
from cupola.types._annotations import fields_of, is_frozen, is_named_tuple
from cupola.types._classes import declared_types
from cupola.types._numba import Foreign

_FLOAT_REPRS = {"float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64"}


def number_to_native(number: Any, weak: bool = False) -> Native:
    """A boolean, integer, real or complex type. A weak one is that of a Python literal."""
    if isinstance(number, types.Boolean):
        return Native("boolean", weak=weak)
    if isinstance(number, types.Integer):
        return Native("integer", scalar=f"i{number.bitwidth}", signed=number.signed, weak=weak)
    if isinstance(number, types.Complex):
        return Native("complex", [number_to_native(number.underlying_float)], weak=weak)
    if number.name not in _FLOAT_REPRS:
        return Native("packed_float", label=number.name, scalar=f"i{number.bitwidth}")
    return Native("real", scalar=_FLOAT_REPRS[number.name], weak=weak)


def class_details(cls: Any) -> dict[str, Any]:
    """What the compiler's types for a dataclass or a named tuple and for its instances have in common."""
    is_tuple = is_named_tuple(cls)
    return {
        "label": cls.__name__,
        "object": cls,
        "role": "named_tuple" if is_tuple else "frozen_class" if is_frozen(cls) else "mutable_class",
        "fields": [(name, 0, ()) for name in (cls._fields if is_tuple else fields_of(cls))],
        "has_operators": not is_tuple or has_operators(cls),
    }


def class_to_native(cls: type) -> Native:
    """The class itself, as a kernel calls it."""
    declared = () if is_named_tuple(cls) else declared_types(cls)
    return Native(
        "object", [to_native(types.none if each is None else each) for each in declared], **class_details(cls)
    )


def tuple_to_native(members: list[Native], cls: type) -> Native:
    """A tuple type, named if `cls` has fields."""
    if not hasattr(cls, "_fields"):
        return Native("tuple", members)
    return Native("tuple", members, **class_details(cls) | {"role": "other"})


def record_to_native(record: types.Record, readonly: bool = False) -> Native:
    """A reference to a record."""
    members, fields = [], []
    for name, member in record.members:
        nested = isinstance(member, types.NestedArray)
        members.append(to_native(member.dtype if nested else member))  # type: ignore[attr-defined]
        fields.append((name, record.offset(name), member.shape if nested else ()))  # type: ignore[attr-defined]
    details = class_details(record.instance_class) if isinstance(record, types.ClassRecord) else {"object": record}
    return Native("record", members, record.size, readonly=readonly, **details | {"fields": fields})


def argument_to_native(given: types.Type) -> Native:
    """The same as `to_native`, for an argument of the entry function, whose members may be fixed at compile time."""
    match given:
        case types.Literal() | types.Omitted() | types.Opaque():
            return Native("object", role="literal", label=str(given), object=given)
        case types.BaseTuple():
            return tuple_to_native(list(map(argument_to_native, given.types)), given.instance_class)
        case types.Structure():
            return Native(
                "structure", list(map(argument_to_native, given.types)), **class_details(given.instance_class)
            )
        case types.Closure():
            members = [
                Native("tuple", list(map(argument_to_native, each))) for each in (given.captures, given.defaults)
            ]
            source = vars(given).setdefault("_source", Nested(given.code, given.namespace, given.global_names))
            return Native("closure", members, label=given.code.co_name, object=source)
    return to_native(given)


def to_native(given: types.Type) -> Native:
    """The compiler's form of a type whose values exist at run time."""
    match given:
        case types.Literal():
            return to_native(types.unliteral(given))
        case types.Boolean() | types.Number():
            return number_to_native(given)
        case types.Array():
            layout = "C" if given.is_c_contig or given.ndim == 0 else given.layout
            aligned = given.aligned or isinstance(given.dtype, types.Record)  # A record's fields answer for themselves.
            members = [to_native(given.dtype)]
            return Native("array", members, given.ndim, layout=layout, readonly=given.readonly, aligned=aligned)
        case types.NoneType():
            return Native("none")
        case types.BaseTuple():
            return tuple_to_native([to_native(member) for member in given.types], given.instance_class)
        case types.Record():
            return record_to_native(given)
        case types.Structure():
            return Native("structure", list(map(to_native, given.types)), **class_details(given.instance_class))
        case types.PythonNumber():
            return number_to_native(given.dtype, weak=True)
        case types.MatrixType():
            return Native("vector", [to_native(given.dtype)], given.shape[0] * given.shape[1], rows=given.shape[0])
        case types.NPDatetime() | types.NPTimedelta():
            return Native("datetime" if isinstance(given, types.NPDatetime) else "timedelta", label=given.unit)
        case types.CharSeq() | types.UnicodeCharSeq():
            unit = types.uint8 if isinstance(given, types.CharSeq) else types.uint32
            return Native("chars", [to_native(unit)], given.count)
        case types.VectorType():
            return Native("vector", [to_native(given.dtype)], given.count)
        case types.EnumMember():
            cls, is_integer = given.instance_class, isinstance(given, types.IntEnumMember)
            details: Any = {"signed": is_integer, "has_operators": has_operators(cls)}
            return Native("enumeration", [to_native(given.dtype)], label=cls.__name__, object=cls, **details)
        case types.Optional():
            return Native("optional", [to_native(given.type)])
        case types.CPointer():
            return Native("pointer", [to_native(given.dtype)])
        case types.RawPointer():
            return Native("pointer", [Native("none")])
        case types.TensorMap():
            return Native("tensor_map")
        case types.UnicodeType():
            return Native("string")
        case Foreign():
            return importlib.import_module("cupola.compiler.bridge.models").foreign_to_native(given)  # type: ignore[no-any-return]
    raise TypeError(f"a value of type {given} cannot be used in a kernel")


def from_native(native: Native) -> types.Type:
    """The public type for one of the compiler's. What has none, such as a range or a function, is `Opaque`."""
    kind, members = native.kind, native.members
    match kind:
        case "none":
            return types.none
        case "boolean" | "integer" | "real" | "complex" | "packed_float":
            return getattr(types, native.name)  # type: ignore[no-any-return]
        case "array":
            return types.Array(from_native(members[0]), native.count, native.layout, native.readonly, native.aligned)
        case "tuple":
            return types.BaseTuple.from_types(map(from_native, members), native.object)
        case "record":
            return types.ClassRecord(native.object) if native.label else native.object  # type: ignore[no-any-return]
        case "structure" if native.object is not None:
            return types.Structure(native.object, map(from_native, members))
        case "vector" if native.rows:
            return types.MatrixType(from_native(members[0]), native.rows, native.count // native.rows)
        case "datetime" | "timedelta":
            return (types.NPDatetime if kind == "datetime" else types.NPTimedelta)(native.label.decode())
        case "chars":
            return (types.CharSeq if members[0].name == "uint8" else types.UnicodeCharSeq)(native.count)
        case "vector":
            return types.VectorType(from_native(members[0]), native.count)
        case "enumeration":
            return (types.IntEnumMember if native.signed else types.EnumMember)(native.object, from_native(members[0]))
        case "optional":
            return types.Optional(from_native(members[0]))
        case "pointer":
            return types.voidptr if members[0].kind == "none" else types.CPointer(from_native(members[0]))
        case "foreign":
            return native.object  # type: ignore[no-any-return]
        case "tensor_map":
            return types.TensorMap()
        case "text" | "string":
            return types.unicode_type
        case "object" if native.role == "type":
            return types.NumberClass(from_native(members[0]))
    return types.Opaque(native.object if kind == "object" and native.object is not None else native.name)
