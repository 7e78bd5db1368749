"""The types of the elements of tiles and arrays."""

from __future__ import annotations

from typing import Any

from cupola import types
from cupola.tile._markers import also_builtin

_BY_TYPE: dict[types.Type, DType] = {}


class DType:
    """The type of an element. In a kernel, calling it makes a scalar of that type.

    Attributes:
        name: As in "float32".
        bitwidth: The bits that an element takes.
        type: The same type in `cupola.types`.
    """

    def __init__(self, name: str, bitwidth: int, of: types.Type) -> None:
        self.name = self.__name__ = name
        self.bitwidth, self.type = bitwidth, of
        _BY_TYPE[of] = self

    @staticmethod
    def of(given: types.Type) -> DType:
        """The dtype for one of `cupola.types`."""
        if given not in _BY_TYPE:
            raise TypeError(f"tiles cannot hold elements of type {given}")
        return _BY_TYPE[given]

    def __call__(self, value: Any, /) -> Any:
        raise TypeError(f"{self.name}() can be called only in a tile kernel")

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<DType '{self.name}'>"

    def __reduce__(self) -> tuple[Any, ...]:
        return DType.of, (self.type,)


def by_name(name: str) -> DType | None:
    """The dtype that has this name here or in PyTorch."""
    return next((each for each in _BY_TYPE.values() if each.name in (name, name + "_")), None)


@also_builtin
def foreign_pointer_dtype(pointee_dtype: DType) -> DType:
    """The dtype of `Array.foreign_pointer` for an array of `pointee_dtype`."""
    if not isinstance(pointee_dtype, DType) or isinstance(pointee_dtype.type, types.CPointer):
        raise TypeError(f"a foreign pointer points to numbers, not to {pointee_dtype!r}")
    pointer = types.CPointer(pointee_dtype.type)
    return _BY_TYPE.get(pointer) or DType(f"foreign_pointer[{pointee_dtype}]", 64, pointer)


bool_ = DType("bool_", 8, types.boolean)
int8 = DType("int8", 8, types.int8)
int16 = DType("int16", 16, types.int16)
int32 = DType("int32", 32, types.int32)
int64 = DType("int64", 64, types.int64)
uint8 = DType("uint8", 8, types.uint8)
uint16 = DType("uint16", 16, types.uint16)
uint32 = DType("uint32", 32, types.uint32)
uint64 = DType("uint64", 64, types.uint64)
float16 = DType("float16", 16, types.float16)
bfloat16 = DType("bfloat16", 16, types.bfloat16)
float32 = DType("float32", 32, types.float32)
tfloat32 = DType("tfloat32", 32, types.tf32)
float64 = DType("float64", 64, types.float64)
float8_e4m3fn = DType("float8_e4m3fn", 8, types.f8E4M3FN)
float8_e5m2 = DType("float8_e5m2", 8, types.f8E5M2)
float8_e8m0fnu = DType("float8_e8m0fnu", 8, types.f8E8M0FNU)
float8_e5m3fnu = DType("float8_e5m3fnu", 8, types.Float("f8E5M3FNU", 8))
float4_e2m1fn = DType("float4_e2m1fn", 4, types.f4E2M1FN)
