"""Numbers, dates, fixed-width text and enumerations."""

from __future__ import annotations

import importlib
from typing import Any

from cupola.types._base import Type, checked_count, checked_type, host_dtype


class _Scalar(Type):
    """A type whose values are NumPy scalars on the host."""

    def cast_python_value(self, value: Any) -> Any:
        return host_dtype(self).type(value)


class Boolean(_Scalar):
    """True or False."""

    bitwidth = 8

    def cast_python_value(self, value: Any) -> bool:
        return bool(value)


class Number(_Scalar):
    """The base of the integer, floating-point and complex types. Those of one class are ordered by width."""

    bitwidth: int

    def _rank(self) -> tuple[int, ...]:
        return (self.bitwidth,)

    def __lt__(self, other: Number) -> bool:
        return self._rank() < other._rank() if type(self) is type(other) else NotImplemented

    def __le__(self, other: Number) -> bool:
        return self._rank() <= other._rank() if type(self) is type(other) else NotImplemented


class Integer(Number):
    """A signed or unsigned integer of 8 to 64 bits."""

    def __init__(self, name: str, bitwidth: int | None = None, signed: bool | None = None) -> None:
        self.name = name
        self.bitwidth = int(name.lstrip("uint")) if bitwidth is None else bitwidth
        self.signed = name.startswith("int") if signed is None else signed

    def _arguments(self) -> tuple[Any, ...]:
        return self.name, self.bitwidth, self.signed

    def _rank(self) -> tuple[int, ...]:
        return self.bitwidth, not self.signed

    @classmethod
    def from_bitwidth(cls, bitwidth: int, signed: bool = True) -> Integer:
        """The integer type of that width."""
        if bitwidth not in (8, 16, 32, 64):
            raise ValueError(f"an integer has 8, 16, 32 or 64 bits, not {bitwidth}")
        return Integer(f"{'' if signed else 'u'}int{bitwidth}")

    @property
    def minval(self) -> int:
        """The least value."""
        return -(1 << self.bitwidth - 1) if self.signed else 0

    @property
    def maxval(self) -> int:
        """The greatest value."""
        return (1 << self.bitwidth - self.signed) - 1


class Float(Number):
    """A floating-point number."""

    def __init__(self, name: str, bitwidth: int | None = None) -> None:
        self.name = name
        self.bitwidth = int(name.removeprefix("float")) if bitwidth is None else bitwidth

    def _arguments(self) -> tuple[Any, ...]:
        return self.name, self.bitwidth


class Complex(Number):
    """A pair of floats of type `underlying_float`."""

    def __init__(self, name: str, underlying_float: Float) -> None:
        self.name = name
        self.underlying_float = underlying_float
        self.bitwidth = 2 * underlying_float.bitwidth

    def _arguments(self) -> tuple[Any, ...]:
        return self.name, self.underlying_float


# In the order of NumPy's NPY_DATETIMEUNIT, which has a gap at 3.
_TIME_UNITS = ("Y", "M", "W", None, "D", "h", "m", "s", "ms", "us", "ns", "ps", "fs", "as", "")


class _Time(_Scalar):
    type_name: str

    def __init__(self, unit: str) -> None:
        if unit is None or unit not in _TIME_UNITS:
            raise ValueError(f"{unit!r} is not a unit of {self.type_name}")
        self.name = f"{self.type_name}[{unit}]"
        self.unit = unit
        self.unit_code = _TIME_UNITS.index(unit)

    def _arguments(self) -> tuple[Any, ...]:
        return (self.unit,)

    def cast_python_value(self, value: Any) -> Any:
        import numpy as np

        return getattr(np, self.type_name)(value, *([self.unit] if self.unit else []))


class NPDatetime(_Time):
    """NumPy's `datetime64` in one unit, such as "D" or "ns"."""

    type_name = "datetime64"


class NPTimedelta(_Time):
    """NumPy's `timedelta64` in one unit; "" is the generic one."""

    type_name = "timedelta64"


class _Text(_Scalar):
    _character: str

    def __init__(self, count: int) -> None:
        self.count = checked_count(count, "the number of characters")
        self.name = f"[{self._character} x {self.count}]"

    def _arguments(self) -> tuple[Any, ...]:
        return (self.count,)


class CharSeq(_Text):
    """An item of a NumPy array of `count` bytes each (dtype "S")."""

    _character = "char"


class UnicodeCharSeq(_Text):
    """An item of a NumPy array of `count` code points each (dtype "U")."""

    _character = "unichr"


class EnumMember(Type):
    """A member of the enumeration `instance_class`, whose values have type `dtype`."""

    basename = "Enum"

    def __init__(self, cls: type, dtype: Type) -> None:
        self.instance_class = cls
        self.dtype = checked_type(dtype)
        self.name = f"{self.basename}<{self.dtype}>({cls.__name__})"

    def _arguments(self) -> tuple[Any, ...]:
        return self.instance_class, self.dtype


class IntEnumMember(EnumMember):
    """A member of an `IntEnum`, which also acts as an integer."""

    basename = "IntEnum"


boolean = Boolean("bool")
int8, int16, int32, int64 = Integer("int8"), Integer("int16"), Integer("int32"), Integer("int64")
uint8, uint16, uint32, uint64 = Integer("uint8"), Integer("uint16"), Integer("uint32"), Integer("uint64")
float16, float32, float64 = Float("float16"), Float("float32"), Float("float64")
bfloat16 = Float("bfloat16", 16)
tf32 = Float("tf32", 32)
# Each of these takes a byte, as in ml_dtypes.
f4E2M1FN, f6E2M3FN, f6E3M2FN = Float("f4E2M1FN", 8), Float("f6E2M3FN", 8), Float("f6E3M2FN", 8)
f8E3M4, f8E4M3, f8E4M3FN, f8E5M2 = Float("f8E3M4", 8), Float("f8E4M3", 8), Float("f8E4M3FN", 8), Float("f8E5M2", 8)
f8E4M3FNUZ, f8E4M3B11FNUZ, f8E5M2FNUZ = Float("f8E4M3FNUZ", 8), Float("f8E4M3B11FNUZ", 8), Float("f8E5M2FNUZ", 8)
f8E8M0FNU = Float("f8E8M0FNU", 8)
complex32 = Complex("complex32", float16)
complex64 = Complex("complex64", float32)
complex128 = Complex("complex128", float64)


def __getattr__(name: str) -> Any:
    """Pickles of format 1 look for `VectorType` here."""
    if name != "VectorType":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module("cupola.types._vectors").VectorType
