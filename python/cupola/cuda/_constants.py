"""Finds the arguments of a launch that a kernel needs as constants.

`literally(n)` may stand in any callee, and `n` may be worked out from any arguments. So the compiler is asked: first
with every number a constant, and then with fewer and fewer.
"""

from __future__ import annotations

from collections.abc import Callable, Collection

from cupola.compiler._diagnostics import NotLiteralError
from cupola.errors import TypingError


def find(
    error: TypingError, captured: list[bool], fixed: Collection[int], attempt: Callable[[set[int]], object]
) -> set[int]:
    """The numbers to fix so that `attempt` raises nothing: those of `fixed`, with which it gave `error`, and no more
    than it needs. Without `literally`, only those that a function has captured are tried.
    """
    asks = isinstance(error, NotLiteralError)
    open_ = [
        position for position, is_captured in enumerate(captured) if (asks or is_captured) and position not in fixed
    ]
    if not open_:
        raise error
    chosen = {*fixed, *open_}
    try:
        attempt(chosen)
    except NotLiteralError as later:
        if asks:
            raise
        return find(later, captured, fixed, attempt)
    groups = [open_]
    while groups:
        group = groups.pop()
        try:
            attempt(chosen.difference(group))
            chosen.difference_update(group)
        except TypingError:
            groups += [group[: len(group) // 2], group[len(group) // 2 :]] if len(group) > 1 else []
    return chosen
