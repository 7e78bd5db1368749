"""Between Python objects and the constants of a tile kernel."""

from __future__ import annotations

import enum
from typing import Any

import numpy as np

from cupola import types
from cupola._compiler import Type as Native
from cupola.compiler import _constants, _types
from cupola.compiler._constants import Constant
from cupola.tile._declared import DeclaredArray
from cupola.tile._dtypes import DType, by_name, foreign_pointer_dtype, tfloat32
from cupola.tile._errors import TileTypeError
from cupola.types._annotations import fields_of, is_dataclass, is_frozen, is_named_tuple

_MAX_DEPTH = 64


def _element(dtype: DType) -> Native:
    if isinstance(dtype.type, types.CPointer):
        return Native("pointer", [_element(DType.of(dtype.type.dtype))])
    if dtype is tfloat32 or (isinstance(dtype.type, types.Float) and dtype.bitwidth <= 8):
        return Native("packed_float", label=dtype.name, scalar="f32" if dtype is tfloat32 else "i8")
    return _types.number_to_native(dtype.type)


def dtype_of(element: Native) -> DType:
    """The dtype for the compiler's type of an element."""
    found = foreign_pointer_dtype(dtype_of(element.members[0])) if element.kind == "pointer" else by_name(element.name)
    assert found is not None
    return found


def _as_dtype(value: Any) -> DType | None:
    """Ours for one of NumPy's or PyTorch's."""
    if isinstance(value, np.dtype | types.Number) or (isinstance(value, type) and issubclass(value, np.generic)):
        return DType.of(types.as_type(value))
    if type(value).__module__ == "torch" and type(value).__name__ == "dtype":
        return by_name(str(value).removeprefix("torch."))
    return value if isinstance(value, DType) else None


def _class_details(cls: type) -> dict[str, Any]:
    if is_dataclass(cls) and not is_frozen(cls):
        raise TileTypeError(f"a tile kernel can use only frozen dataclasses, and {cls.__name__} is not frozen")
    return _types.class_details(cls)


def fields(instance: Any) -> dict[str, Any]:
    """Those of an instance of a dataclass."""
    return {name: getattr(instance, name) for name in fields_of(instance.__class__)}


def to_constant(value: Any, depth: int = 0) -> Constant:
    """What `value` is in a tile kernel. Python's own numbers are loose."""
    if depth > _MAX_DEPTH:
        raise ValueError(f"constants can be nested at most {_MAX_DEPTH} deep")
    if isinstance(value, enum.Enum):
        return Native("object", label=f"{type(value).__name__}.{value.name}", object=value), []
    if type(value) is int and 2**63 <= value < 2**64:
        return _types.number_to_native(types.uint64, weak=True), [value]
    if value is None or type(value) in (bool, int, float, str):
        return _constants.to_constant(value, [])
    if (dtype := _as_dtype(value)) is not None:
        return Native("object", [_element(dtype)], role="type", object=dtype), []
    if isinstance(value, np.ndarray | complex) or hasattr(type(value), "__cuda_array_interface__"):
        hint = "" if isinstance(value, complex) else "; pass it as an argument"
        raise TileTypeError(f"a tile kernel cannot have a constant of type {type(value).__name__}{hint}")
    if isinstance(value, np.generic):
        return _element(DType.of(types.typeof(value))), _constants.to_constant(value, [])[1]
    if type(value) is tuple or is_named_tuple(type(value)) or is_dataclass(type(value)):
        items = value if isinstance(value, tuple) else fields(value).values()
        members = [to_constant(item, depth + 1) for item in items]
        return _compound(type(value), [native for native, _ in members]), [p for _, parts in members for p in parts]
    if is_dataclass(value):  # The annotations of its fields convert nothing.
        return Native("object", [Native("none")] * len(fields_of(value)), **_class_details(value)), []
    if getattr(value, "_is_for_tiles", True) is False:
        raise TileTypeError(f"{value.__name__}() is marked as not for tile kernels")
    return _constants.to_constant(value, [])


def _compound(cls: type, members: list[Native]) -> Native:
    if issubclass(cls, tuple):
        return _types.tuple_to_native(members, cls)
    return Native("structure", members, **_class_details(cls))


def assemble(native: Native, members: list[Any]) -> Any:
    """A tuple, a list, a dictionary or an instance of a dataclass, from its members."""
    if native.kind == "handle":
        return {name: member for (name, _), member in zip(native.fields, members, strict=True)}
    if native.kind == "tuple":
        is_list = native.label == b"list" and native.object is None
        return members if is_list else tuple.__new__(native.object or tuple, members)
    instance = object.__new__(native.object)
    for name, member in zip(fields_of(native.object), members, strict=True):
        object.__setattr__(instance, name, member)
    return instance


def split(native: Native, parts: list[Any]) -> list[tuple[Native, list[Any]]]:
    """Each member of a tuple or a structure, with its share of `parts`."""
    rest = iter(parts)
    return [(member, [next(rest) for _ in member.parts]) for member in native.members]


def from_constant(native: Native, parts: list[Any]) -> Any:
    """The Python object for a constant."""
    if native.kind in ("tuple", "structure"):
        return assemble(native, [from_constant(*each) for each in split(native, parts)])
    if native.kind == "object" and native.role == "type":
        return dtype_of(native.members[0])
    return _constants.from_constant(native, parts)


def argument_to_native(given: types.Type) -> Native:
    """The compiler's type for an argument of a kernel."""
    match given:
        case types.Literal() | types.Omitted() | types.Opaque():
            return _types.argument_to_native(given)
        case types.BaseTuple() | types.Structure():
            return _compound(given.instance_class or tuple, list(map(argument_to_native, given.types)))
        case types.Array():
            declared = given if isinstance(given, DeclaredArray) else DeclaredArray(given)
            fixed = [-1 if each is None else each for each in (*declared.shape, *declared.strides)]
            return Native(
                "array",
                [_element(DType.of(given.dtype))],
                given.ndim,
                scalar="i64" if declared.index_bits == 64 else "i1",
                layout="C" if given.is_c_contig or given.ndim == 0 else given.layout,
                readonly=given.readonly,
                shape=fixed if max(fixed, default=-1) >= 0 else (),
            )
        case types.NoneType():
            return Native("none")
    return _element(DType.of(given))
