"""The base of the struct and union classes."""

from __future__ import annotations

import importlib
from typing import Any, ClassVar, Self

from cupola import _bindings, _pickling


class Struct(_bindings.Record):
    """A C struct or union. It starts as zeros, takes fields as keywords, and is a buffer of its own bytes.

    `Class(address)` is a view of a struct that is stored elsewhere. A pointer field keeps its target alive.
    """

    __slots__ = ()
    _shown: ClassVar[tuple[str, ...]] = ()

    def getPtr(self) -> int:
        """The address of the struct, as `slot_address`."""
        return self.slot_address

    @property
    def ptr(self) -> int:
        """The address of the struct, as `slot_address`."""
        return self.slot_address

    @classmethod
    def from_buffer(cls, buffer: Any) -> Self:
        """A copy of the struct at the start of `buffer`."""
        return cls(bytearray(memoryview(buffer)))

    @classmethod
    def from_ptr(cls, ptr: int) -> Self:
        """A copy of the struct at an address."""
        if not ptr:
            raise ValueError("the address is null")
        return cls.from_buffer(cls(ptr))

    def __dir__(self) -> list[str]:
        """Programs go through this to print or compare the fields, and know to leave out `getPtr` alone."""
        helpers = {*dir(Struct)} - {"getPtr"}
        return [
            name for name in super().__dir__() if name.startswith("_") or name not in helpers or name in self._shown
        ]

    def __eq__(self, other: object) -> bool:
        if type(other).__name__ != type(self).__name__ or not isinstance(other, Struct):
            return NotImplemented
        return bytes(self) == bytes(other)

    def __copy__(self) -> Self:
        return _copy_of(self)

    def __deepcopy__(self, memo: object) -> Self:
        return _copy_of(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce_value(type(self), bytearray(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in self._shown)})"


def _copy_of(struct: Any) -> Any:
    copy = type(struct)()
    copy._whole = struct
    return copy


def reduce_value(cls: Any, contents: object) -> tuple[Any, ...]:
    """How a struct or an enum's member is pickled. The class of one release cannot be found by its name alone."""
    if cls._release is None:
        return _pickling.versioned(cls, contents)
    return _pickling.versioned(_value_at_release, cls.__module__, cls._release, cls.__name__, contents)


def _value_at_release(module: str, release: int, name: str, contents: object) -> Any:
    """Stored pickles name this function."""
    return getattr(importlib.import_module(module).at_version(release), name)(contents)
