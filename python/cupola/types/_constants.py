"""None and optionals, and the types of values that are known at compile time."""

from __future__ import annotations

import enum
import typing
from collections.abc import Callable

from cupola.errors import NumbaValueError, compatible
from cupola.types._base import Type, checked_type
from cupola.types._scalars import Boolean, EnumMember, Integer, IntEnumMember, boolean, int64, uint64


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
        self.literal_value = self.value = value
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


class NumberLiteral(Literal):
    """Any other number that is known at compile time."""

    def __init__(self, value: typing.Any) -> None:
        super().__init__(value, checked_type(type(value)))

    @property
    def key(self) -> typing.Any:
        return type(self.value), repr(self.value)


class PythonNumber(Type):
    """A `bool`, `int`, `float` or `complex` of Python's own, held as a `dtype`. Under NumPy's rules it yields."""

    def __init__(self, dtype: Type) -> None:
        self.dtype = checked_type(dtype)
        self.name = f"weak {self.dtype}"

    def _arguments(self) -> tuple[typing.Any, ...]:
        return (self.dtype,)


class Closure(Type):
    """A plain function as an argument: its code, and the types of what it reads.

    The `captures` are its free variables, and then the globals named by `global_names`.
    """

    def __init__(
        self,
        code: typing.Any,
        namespace: dict[str, typing.Any],
        global_names: tuple[str, ...],
        captures: tuple[Type, ...],
        defaults: tuple[Type, ...],
    ) -> None:
        self.code, self.namespace, self.global_names = code, namespace, global_names
        self.captures, self.defaults = captures, defaults
        self.types = captures + defaults
        self.name = f"function({code.co_name})"

    @property
    def key(self) -> typing.Any:
        return id(self.code), id(self.namespace), self.global_names, self.captures, self.defaults


def _type_of_number(value: typing.Any) -> Type:
    return type_of_int(value) if type(value) is int else checked_type(type(value))


def enum_type(cls: type[enum.Enum], typeof: Callable[[typing.Any], Type] = _type_of_number) -> Type:
    """The type of the members of an enumeration. Values that are not numbers need a `typeof`."""
    found = {typeof(member.value) for member in cls.__members__.values()}
    if len(found) != 1:
        raise ValueError(f"Cannot type heterogeneous enum {cls.__name__}: its values are {sorted(map(str, found))}")
    return (IntEnumMember if issubclass(cls, int) else EnumMember)(cls, found.pop())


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
