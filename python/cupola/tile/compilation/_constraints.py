"""What an exported kernel may take for granted of each argument."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

from cupola.tile._dtypes import DType, int32, int64, uint32
from cupola.types._annotations import is_dataclass

ConstantValue = bool | int | float | str | None | enum.Enum | DType


def _require(name: str, value: Any, cls: Any) -> None:
    if not isinstance(value, cls):
        raise TypeError(f"{name} must be of type {getattr(cls, '__name__', cls)}, not {value!r}")


def _group_names(given: Iterable[str]) -> tuple[str, ...]:
    names = tuple(given)
    if isinstance(given, str) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"alias_groups must be a sequence of strings, not {given!r}")
    if len(set(names)) < len(names):
        raise ValueError(f"alias_groups names a group twice: {names}")
    return names


@dataclass(frozen=True)
class ScalarConstraint:
    """A number of this `dtype`."""

    dtype: DType

    def __post_init__(self) -> None:
        _require("dtype", self.dtype, DType)


@dataclass(frozen=True)
class ArrayConstraint:
    """An array. What holds for each axis is a sequence, or one value for them all. Strides count elements.

    Attributes:
        index_dtype: The type in which its lengths and strides are passed.
        stride_lower_bound_incl: The least that each stride can be, or None.
        alias_groups: Two arrays may share memory only if they have one of these names in common.
        may_alias_internally: Whether two of its own elements may.
        stride_constant: Each stride, or None where it varies.
        shape_constant: Each length, likewise.
        stride_divisible_by: A factor of each stride.
        shape_divisible_by: A factor of each length.
        base_addr_divisible_by: A factor of its address.
    """

    dtype: DType
    ndim: int
    _: KW_ONLY
    index_dtype: DType
    stride_lower_bound_incl: Any
    alias_groups: Any
    may_alias_internally: bool
    stride_constant: Any = None
    shape_constant: Any = None
    stride_divisible_by: Any = 1
    shape_divisible_by: Any = 1
    base_addr_divisible_by: int = 1

    def __post_init__(self) -> None:
        _require("dtype", self.dtype, DType)
        for name, least in ("ndim", 0), ("base_addr_divisible_by", 1):
            _require(name, getattr(self, name), int)
            if getattr(self, name) < least:
                raise ValueError(f"{name} must be at least {least}, not {getattr(self, name)}")
        if self.index_dtype not in (int32, uint32, int64):
            raise ValueError(f"index_dtype must be int32, uint32 or int64, not {self.index_dtype}")
        shape, strides = self._for_each_axis("shape_constant", 0), self._for_each_axis("stride_constant")
        bounds = self._for_each_axis("stride_lower_bound_incl")
        for axis, (stride, bound) in enumerate(zip(strides, bounds, strict=True)):
            if stride is not None and bound is not None and stride < bound:
                raise ValueError(f"stride_constant[{axis}] is {stride}, which is below its lower bound {bound}")
        vars(self).update(
            alias_groups=_group_names(self.alias_groups),
            may_alias_internally=bool(self.may_alias_internally),
            shape_constant=shape,
            stride_constant=strides,
            shape_divisible_by=self._factors("shape", shape),
            stride_divisible_by=self._factors("stride", strides),
            stride_lower_bound_incl=tuple(b if s is None else None for s, b in zip(strides, bounds, strict=True)),
        )

    def _for_each_axis(self, name: str, least: int | None = None) -> tuple[Any, ...]:
        given = getattr(self, name)
        values = (given,) * self.ndim if given is None or isinstance(given, int) else tuple(given)
        if len(values) != self.ndim:
            raise ValueError(f"{name} must have a value for each of {self.ndim} axes, not {given}")
        for value in values:
            if value is not None and type(value) is not int:
                raise TypeError(f"{name} must hold integers, not {value!r}")
            if value is not None and least is not None and value < least:
                raise ValueError(f"{name} cannot hold {value}: the least is {least}")
        return values

    def _factors(self, what: str, constants: tuple[Any, ...]) -> tuple[int, ...]:
        """A constant makes its factor needless."""
        factors = [factor or 1 for factor in self._for_each_axis(f"{what}_divisible_by", 1)]
        for axis, (constant, factor) in enumerate(zip(constants, factors, strict=True)):
            if constant is not None and constant % factor != 0:
                raise ValueError(f"{what}_constant[{axis}] is {constant}, and so not divisible by {factor}")
        return tuple(factor if constant is None else 1 for constant, factor in zip(constants, factors, strict=True))


@dataclass(frozen=True)
class MulticastArrayConstraint:
    """An `array` that several GPUs share."""

    array: ArrayConstraint

    def __post_init__(self) -> None:
        _require("array", self.array, ArrayConstraint)


@dataclass(frozen=True)
class ListConstraint:
    """A list of arrays like `element`. Its `alias_groups` are those of the list's own memory."""

    element: ArrayConstraint
    _: KW_ONLY
    alias_groups: Any
    elements_may_alias: bool

    def __post_init__(self) -> None:
        _require("element", self.element, ArrayConstraint)
        vars(self).update(
            alias_groups=_group_names(self.alias_groups), elements_may_alias=bool(self.elements_may_alias)
        )


@dataclass(frozen=True)
class TupleConstraint:
    """A tuple, with a constraint for each of its `items`."""

    items: Any

    def __post_init__(self) -> None:
        vars(self).update(items=tuple(map(to_constraint, self.items)))


@dataclass(frozen=True)
class DataclassConstraint:
    """An instance of `cls`, with a constraint for each of its `fields`, in their order."""

    cls: Any
    fields: Any

    def __post_init__(self) -> None:
        vars(self).update(fields=tuple(map(to_constraint, self.fields)))
        if len(self.fields) != len(names := _field_names(self.cls)):
            raise TypeError(f"{self.cls.__name__} has {len(names)} fields, not {len(self.fields)}")

    @staticmethod
    def create(cls: type, /, **fields: Any) -> DataclassConstraint:
        """The same, with the fields given by name."""
        if fields.keys() != set(names := _field_names(cls)):
            raise TypeError(f"{cls.__name__} has the fields {', '.join(names)}, not {', '.join(fields)}")
        return DataclassConstraint(cls, [fields[name] for name in names])


def _field_names(cls: Any) -> list[str]:
    if not is_dataclass(cls):
        raise TypeError(f"cls must be a dataclass, not {cls!r}")
    return [field.name for field in dataclasses.fields(cls)]


@dataclass(frozen=True, eq=False)
class ConstantConstraint:
    """A `value` that is a part of the code, and is not passed."""

    value: ConstantValue

    def __post_init__(self) -> None:
        _require("value", self.value, ConstantValue)

    def _key(self) -> tuple[type, str]:
        return type(self.value), repr(self.value)  # 1, 1.0 and True differ, and a NaN equals itself.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ConstantConstraint) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


ParameterConstraint = (
    ScalarConstraint
    | ArrayConstraint
    | MulticastArrayConstraint
    | ListConstraint
    | TupleConstraint
    | DataclassConstraint
    | ConstantConstraint
)


def to_constraint(given: Any) -> ParameterConstraint:
    """A plain value stands for a constant, and a tuple or an instance for one with those members."""
    if isinstance(given, ParameterConstraint):
        return given
    if isinstance(given, tuple):
        return TupleConstraint(given)
    if is_dataclass(cls := type(given)):
        return DataclassConstraint(cls, [getattr(given, name) for name in _field_names(cls)])
    return ConstantConstraint(given)


def walk(constraints: Iterable[Any]) -> Iterator[Any]:
    """Each constraint, and after it those that it holds."""
    for each in constraints:
        yield each
        match each:
            case TupleConstraint(members) | DataclassConstraint(_, members):
                yield from walk(members)
            case ListConstraint(array) | MulticastArrayConstraint(array):
                yield array
