"""Saying which way a launch copies a host argument."""

from __future__ import annotations

from typing import Any

__all__ = ["ArgHint", "In", "InOut", "Out", "wrap_arg"]


class ArgHint:
    """A host array or record, and whether a launch copies it to the device and back."""

    _copies_in = _copies_back = True

    def __init__(self, value: Any) -> None:
        self.value = value


class In(ArgHint):
    """A host argument that is not copied back."""

    _copies_back = False


class Out(ArgHint):
    """A host argument that is not copied to the device first."""

    _copies_in = False


class InOut(ArgHint):
    """A host argument that is copied both ways, as one without a hint is."""


def wrap_arg(value: Any, default: type[ArgHint] = InOut) -> ArgHint:
    """`value` with the hint `default`, unless it has one."""
    return value if isinstance(value, ArgHint) else default(value)
