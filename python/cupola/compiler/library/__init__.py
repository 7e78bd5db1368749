"""The part of the kernel language that is written in the kernel language.

A module that sets `_KERNEL_LIBRARY` needs no decorators on its functions. They are compiled with weak scalars, so a
literal keeps float32 arithmetic in float32, and without debug checks; an error in one is reported at its caller.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cupola import types
from cupola.compiler import _overloads

Chooser = Callable[..., Any]


def implements(*names: str) -> Callable[[Chooser], Chooser]:
    """Register a chooser, which takes argument types, for builtins and for methods written as "array.name"."""

    def register(choose: Chooser) -> Chooser:
        for name in names:
            overload = _overloads.Overload(choose, {})
            owner, _, member = name.partition(".")
            if owner in ("array", "tuple"):
                _overloads.add_member(types.Array if owner == "array" else types.BaseTuple, member, True, overload)
            else:
                _overloads.add(name, overload)
        return choose

    return register
