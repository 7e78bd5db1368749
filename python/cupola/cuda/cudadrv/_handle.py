"""Driver handles and addresses as integers."""

from __future__ import annotations

from typing import Any


class Handle(int):
    """An address or a driver handle. It is an integer, which like a ctypes pointer also has a `value`."""

    __slots__ = ()

    @property
    def value(self) -> int:
        """The plain integer."""
        return int(self)


def to_handle(pointer: Any) -> Handle:
    """Takes an integer, a ctypes pointer or integer, or a handle of `cupola.bindings`."""
    return Handle(getattr(pointer, "value", pointer) or 0)
