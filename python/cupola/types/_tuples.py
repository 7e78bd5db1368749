"""Tuples and named tuples."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from cupola.types._base import Type, checked_count, checked_type


class BaseTuple(Type):
    """The base of the tuple types: a sequence of the members' `types`.

    `instance_class` is the named tuple's class, or `tuple`.
    """

    types: tuple[Type, ...]
    instance_class: type = tuple

    @classmethod
    def from_types(cls, tys: Iterable[Type], pyclass: type | None = None) -> BaseTuple:
        """The tuple type with these members; a uniform one when they are all the same."""
        members = tuple(map(checked_type, tys))
        if pyclass is None or not hasattr(pyclass, "_fields"):
            return Tuple(members)
        return NamedUniTuple(members[0], len(members), pyclass) if _uniform(members) else NamedTuple(members, pyclass)

    @property
    def count(self) -> int:
        """The number of members."""
        return len(self.types)

    def __len__(self) -> int:
        return len(self.types)

    def __iter__(self) -> Iterator[Type]:
        return iter(self.types)

    def __getitem__(self, index: Any) -> Any:
        return self.types[index]


class BaseNamedTuple(BaseTuple):
    """The base of the named tuple types."""

    @property
    def fields(self) -> tuple[str, ...]:
        """The members' names."""
        return self.instance_class._fields  # type: ignore[attr-defined]


class UniTuple(BaseTuple):
    """A tuple of `count` values of type `dtype`."""

    def __init__(self, dtype: Type, count: int) -> None:
        self.dtype = checked_type(dtype)
        self.types = (self.dtype,) * checked_count(count, "the length of a tuple")
        self.name = f"UniTuple({self.dtype} x {count})"

    def _arguments(self) -> tuple[Any, ...]:
        return self.dtype, self.count


class Tuple(BaseTuple):
    """A tuple of values of different types. When they are all the same, this makes a `UniTuple`."""

    def __new__(cls, types: Iterable[Type]) -> Any:
        members = tuple(map(checked_type, types))
        if _uniform(members):
            return UniTuple(members[0], len(members))
        made = super().__new__(cls)
        made.types = members
        return made

    def __init__(self, types: Iterable[Type]) -> None:
        self.name = f"Tuple({', '.join(map(str, self.types))})"

    def _arguments(self) -> tuple[Any, ...]:
        return (self.types,)


class NamedUniTuple(BaseNamedTuple):
    """An instance of the named tuple `cls` whose members all have type `dtype`."""

    def __init__(self, dtype: Type, count: int, cls: type) -> None:
        self.dtype = checked_type(dtype)
        self.types = (self.dtype,) * checked_count(count, "the length of a tuple")
        self.instance_class = cls
        self.name = f"{cls.__name__}({self.dtype} x {count})"

    def _arguments(self) -> tuple[Any, ...]:
        return self.dtype, self.count, self.instance_class


class NamedTuple(BaseNamedTuple):
    """An instance of the named tuple `cls`."""

    def __init__(self, types: Iterable[Type], cls: type) -> None:
        self.types = tuple(map(checked_type, types))
        self.instance_class = cls
        self.name = f"{cls.__name__}({', '.join(map(str, self.types))})"

    def _arguments(self) -> tuple[Any, ...]:
        return self.types, self.instance_class


def _uniform(members: tuple[Type, ...]) -> bool:
    return len(set(members)) == 1
