"""Suggests the name that a program may have meant."""

from __future__ import annotations

import builtins
import difflib
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from cupola import types
from cupola.compiler._host import Host

# How the frontend's two messages for an unknown name begin.
_UNKNOWN = re.compile(r"Unknown attribute '(?P<attribute>\w+)'|NameError: name '(?P<name>\w+)' is not defined")


def _members(of: Any) -> list[str]:
    if isinstance(of, types.Optional):
        return _members(of.type)
    if isinstance(of, types.Array):
        return [*dir(np.ndarray), *(_members(of.dtype) if isinstance(of.dtype, types.Record) else ())]
    cls = getattr(of, "instance_class", None)
    fields = [name for name, _ in of.members] if isinstance(of, types.Record) else []
    return [*fields, *dir(cls), *getattr(cls, "__dataclass_fields__", ())] if cls or fields else ["real", "imag"]


def _known(host: Host, sort: str, unknown: str) -> Iterator[str]:
    """The names beside which `unknown` was sought in vain."""
    for key, (owner, answer) in host.answers.items():
        if key[0] == sort and key[2] == unknown and not answer:
            yield from dir(owner) if sort == "attribute" else owner if isinstance(owner, dict) else ()
    if sort == "name":
        yield from (*host.variables, *vars(builtins))
    elif unknown in host.lacking:
        yield from _members(host.lacking[unknown])


def with_suggestion(message: str, host: Host) -> str:
    """The message of a failed compilation, and for an unknown name the nearest known one, if any is near."""
    if (found := _UNKNOWN.match(message)) is None or found.lastgroup is None:
        return message
    unknown = found[found.lastgroup]
    known = {name for name in _known(host, found.lastgroup, unknown) if isinstance(name, str) and name[:1] != "_"}
    if unknown in known:  # Python has it, and kernels do not.
        return message
    by_spelling = {name.lower(): name for name in sorted(known)}
    near = difflib.get_close_matches(unknown.lower(), by_spelling, 1, 0.75)
    return f"{message}. Did you mean '{by_spelling[near[0]]}'?" if near else message
