"""The arguments of a launch, as the launcher has described them, and the types that a kernel gives them."""

from __future__ import annotations

import enum
from collections.abc import Collection, Iterator, Sequence
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from cupola import types
from cupola.compiler._bytecode import globals_read_by
from cupola.errors import NumbaNotImplementedError, NumbaTypeError, compatible
from cupola.types._annotations import constant_class, fields_of, resolve
from cupola.types._classes import declared_types, field_type
from cupola.types._constants import enum_type
from cupola.types._conversion import scalar_type
from cupola.types._numba import Foreign
from cupola.types._vectors import Vector

VARARGS = 0x04


class Value(NamedTuple):
    """An argument, or a member of one."""

    type: Any
    offset: int = 0
    members: tuple[Value, ...] = ()
    number: Any = None
    """A scalar itself: one of Python's numbers or of NumPy's, as it was given."""


def read_values(description: list[tuple[Any, ...]]) -> list[Value]:
    """The arguments that the launcher has described."""
    entries = iter(description)
    return [_read_value(entry, entries) for entry in entries]


def _read_value(entry: tuple[Any, ...], rest: Iterator[tuple[Any, ...]]) -> Value:
    kind, offset, *details = entry
    if kind == "none":
        return Value(types.none)
    if kind == "packed":
        return Value(details[0], offset)
    if kind == "object":
        return Value(types.typeof(details[0]) if isinstance(details[0], type) else types.Opaque(details[0]))
    if kind == "tuple":
        return _whole(details[0], offset, tuple(_read_value(next(rest), rest) for _ in range(details[1])))
    try:
        read = types.from_dtype if kind == "array" else scalar_type
        item = types.bfloat16 if isinstance(details[0], str) and details[0] == "bfloat16" else read(details[0])
    except NumbaNotImplementedError as error:
        raise compatible(NumbaTypeError)(f"a kernel cannot take this argument: {error}") from None
    if kind == "scalar":
        dtype, is_python, data = details
        number = np.frombuffer(data, dtype)[0]
        return Value(item, offset, number=number.item() if is_python else number)
    if kind == "record":
        return Value(item, offset)
    _, rank, layout, readonly, misaligned, _ = details
    if misaligned:
        raise ValueError(f"the items of an array of {item} do not lie at aligned addresses: pass its copy()")
    return Value(types.Array(item, rank, layout, readonly=readonly), offset)


def _whole(whole: Any, offset: int, members: tuple[Value, ...]) -> Value:
    if isinstance(whole, CodeType):
        return _function(whole, members)
    if isinstance(whole, Foreign):
        return Value(whole, offset, members)
    if issubclass(whole, enum.Enum) and not issubclass(whole, tuple):
        return Value(enum_type(whole, types.typeof), offset)
    given = [member.type for member in members]
    if issubclass(whole, tuple):
        return Value(
            whole.type if issubclass(whole, Vector) else types.BaseTuple.from_types(given, whole), offset, members
        )
    return Value(types.Structure(whole, given), offset, members)


def _function(code: CodeType, members: tuple[Value, ...]) -> Value:
    names, cells = globals_read_by(code), members[1 : 1 + len(code.co_freevars)]
    named = zip(names, members[1 + len(cells) :], strict=False)
    present = {name: value for name, value in named if value.type is not types.Opaque(...)}
    captures, defaults = (*cells, *present.values()), members[1 + len(cells) + len(names) :]
    of = (tuple(value.type for value in each) for each in (captures, defaults))
    return Value(types.Closure(code, members[0].type.value, tuple(present), *of), 0, captures + defaults)


class Typing:
    """Gives the arguments their types: fields as declared, and constants where they are asked for.

    Args:
        values: One for each parameter.
        annotations: Likewise.
        weak: Whether Python's own numbers stay marked as such.
        fixed: Which of the numbers, counted from the left, become constants besides.

    Attributes:
        types: One for each parameter.
        captured: For each number, whether a function has captured it.
    """

    def __init__(self, values: Sequence[Value], annotations: Sequence[Any], weak: bool, fixed: Collection[int]) -> None:
        self._weak, self._fixed = weak, fixed
        self.captured: list[bool] = []
        self.types = tuple(
            self._type(*each, False) for each in zip(values, map(constant_class, annotations), strict=True)
        )

    def _type(self, value: Value, constant: Any, captured: bool) -> Any:
        """`constant` is the `T` of a `Constant[T]` that covers the value."""
        given, inner = value.type, None if constant is None else Any
        if value.number is not None:
            return self._number_type(value, constant, captured)
        if isinstance(given, types.Structure) and value.members:
            cls = given.instance_class
            return types.Structure(
                cls, [self._field_type(cls, *each, inner, captured) for each in enumerate(value.members)]
            )
        if not value.members or isinstance(given, types.VectorBase | Foreign):
            return given
        members = [self._type(each, inner, captured or isinstance(given, types.Closure)) for each in value.members]
        if isinstance(given, types.BaseTuple):
            return types.BaseTuple.from_types(members, given.instance_class)
        count = len(given.captures)
        return types.Closure(
            given.code, given.namespace, given.global_names, tuple(members[:count]), tuple(members[count:])
        )

    def _field_type(self, cls: type, position: int, value: Value, constant: Any, captured: bool) -> Any:
        wanted, declared = field_type(cls, position, value.type), declared_types(cls)[position]
        if value.number is not None and (wanted is not value.type or wanted is declared):
            number = wanted.cast_python_value(value.number)
            value = Value(wanted, number=number if wanted is declared else np.asarray(number).item())
        elif wanted is not value.type:
            return wanted
        return self._type(value, constant_class(list(fields_of(cls).values())[position]) or constant, captured)

    def _number_type(self, value: Value, constant: Any, captured: bool) -> Any:
        number, position = value.number, len(self.captured)
        self.captured.append(captured)
        if constant is not None or position in self._fixed:
            number = _as_constant(number, constant)
            return types.literal(number) if isinstance(number, int) else types.NumberLiteral(number)
        is_weak = (self._weak or captured) and not isinstance(number, np.generic) and value.type is not types.uint64
        return types.PythonNumber(value.type) if is_weak else value.type


def _as_constant(number: Any, wanted: Any) -> Any:
    if wanted is int and not isinstance(number, int | np.integer | np.bool_):
        raise TypeError(f"a parameter that is a Constant[int] cannot take {number!r}")
    is_class = wanted in (bool, int, float, complex) or (isinstance(wanted, type) and issubclass(wanted, np.generic))
    return wanted(number) if is_class or isinstance(wanted, types.Number) else number


def parameter_names(func: Any) -> tuple[str, ...]:
    """In the order of `match_parameters`."""
    code = func.__code__
    count = code.co_argcount + code.co_kwonlyargcount
    names = code.co_varnames
    rest = names[count : count + 1] if code.co_flags & VARARGS else ()
    return (*names[: code.co_argcount], *rest, *names[code.co_argcount : count])


def annotations_of(func: Any) -> list[Any]:
    """The annotation of each parameter, or None."""
    try:
        given = func.__annotations__
    except NameError:  # Since 3.14 they are worked out only now.
        given = {}
    return [resolve(given.get(name), func.__globals__) for name in parameter_names(func)]
