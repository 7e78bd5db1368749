"""None and optionals, and the types of values that are known at compile time."""

from __future__ import annotations

import typing

from cupola.errors import NumbaValueError, compatible
from cupola.types._base import Type, checked_type
from cupola.types._scalars import Boolean, Integer, boolean, int64, uint64


class NoneType(Type):
    """The class of `none`, the type of None."""


class UnicodeType(Type):
    """The class of `unicode_type`, the type of a `str`."""


class Phantom(Type):
    """The class of `Any`, which matches every type."""


none = NoneType("none")
unicode_type = UnicodeType("unicode_type")
Any = Phantom("any")


class Optional(Type):
    """None, or a value of `type`."""

    def __init__(self, typ: Type) -> None:
        inner = checked_type(typ)
        self.type: Type = inner.type if isinstance(inner, Optional) else inner
        self.name = f"OptionalType({self.type})"

    def _arguments(self) -> tuple[typing.Any, ...]:
        return (self.type,)


class Literal(Type):
    """The type of one value, `literal_value`. Its ordinary type is `literal_type`."""

    literal_value: typing.Any
    literal_type: Type

    def __init__(self, value: typing.Any, ordinary: Type) -> None:
        self.literal_value = value
        self.literal_type = ordinary
        self.name = f"Literal[{type(value).__name__}]({value})"

    def _arguments(self) -> tuple[typing.Any, ...]:
        return (self.literal_value,)

    def cast_python_value(self, value: typing.Any) -> typing.Any:
        return self.literal_type.cast_python_value(value)


class IntegerLiteral(Literal, Integer):
    """An integer that is known at compile time."""

    def __init__(self, value: int) -> None:
        ordinary = type_of_int(value)
        Literal.__init__(self, int(value), ordinary)
        self.bitwidth, self.signed = ordinary.bitwidth, ordinary.signed


class BooleanLiteral(Literal, Boolean):
    """True or False, known at compile time."""

    def __init__(self, value: bool) -> None:
        Literal.__init__(self, bool(value), boolean)


class StringLiteral(Literal):
    """A string that is known at compile time."""

    def __init__(self, value: str) -> None:
        Literal.__init__(self, str(value), unicode_type)


def type_of_int(value: int) -> Integer:
    """The type of a Python integer: int64, or uint64 if only that holds it."""
    if not int64.minval <= value <= uint64.maxval:
        raise ValueError(f"Int value is too large: {value if abs(value) < 10**60 else 'it'} does not fit in 64 bits")
    return int64 if value <= int64.maxval else uint64


def literal(value: bool | int | str) -> Literal:
    """The literal type of a bool, an integer or a string."""
    for python_class, make in ((bool, BooleanLiteral), (int, IntegerLiteral), (str, StringLiteral)):
        if isinstance(value, python_class):
            return make(value)  # type: ignore[arg-type]
    raise compatible(NumbaValueError)(f"{value!r} cannot be a literal: only a bool, an int or a str can")


def unliteral(lit_type: Type) -> Type:
    """The ordinary type of a literal one; any other type unchanged."""
    return lit_type.literal_type if isinstance(lit_type, Literal) else lit_type


class Omitted(Type):
    """An argument that was left out, and so has the default `value`."""

    def __init__(self, value: typing.Any) -> None:
        self.value = value
        self.name = f"omitted(default={value!r})"

    def _arguments(self) -> tuple[typing.Any, ...]:
        return (self.value,)

    @property
    def key(self) -> typing.Any:
        return _value_key(self.value)


def _value_key(value: typing.Any) -> typing.Any:
    """Equal for two defaults only if they compile alike, which 1, 1.0 and True do not, nor 0.0 and -0.0."""
    if isinstance(value, tuple):
        return type(value), tuple(map(_value_key, value))
    if isinstance(value, (int, float, complex, str, bytes)):
        return type(value), repr(value)
    return type(value), id(value)


class Opaque(Type):
    """A Python object that exists only at compile time, such as a function or a module. Compared by identity."""

    def __init__(self, value: typing.Any) -> None:
        self.value = value
        self.name = f"{type(value).__name__}({getattr(value, '__name__', '...')})"

    def _arguments(self) -> tuple[typing.Any, ...]:
        return (self.value,)

    @property
    def key(self) -> typing.Any:
        return id(self.value)


class DTypeSpec(Opaque):
    """The base of the types of values that name a type. `value`, `dtype` and `instance_type` are all that type."""

    _label: str

    def __init__(self, dtype: Type) -> None:
        self.value = self.dtype = self.instance_type = checked_type(dtype)
        self.name = f"{self._label}({self.dtype})"


class NumberClass(DTypeSpec):
    """The type of a scalar class such as `np.float32` or `types.float32`."""

    _label = "class"


class DType(DTypeSpec):
    """The type of a NumPy dtype object."""

    _label = "dtype"
