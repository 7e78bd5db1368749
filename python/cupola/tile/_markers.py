"""Functions that only tile kernels can call."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar, overload

F = TypeVar("F", bound=Callable[..., Any])

#: While Python evaluates an expression for a kernel: what takes a call of such a function, with its arguments.
recorder: ContextVar[Callable[..., Any] | None] = ContextVar("recorder", default=None)


def _stand_in(function: F) -> F:
    @functools.wraps(function)
    def on_host(*args: Any, **keywords: Any) -> Any:
        if (record := recorder.get()) is None:
            raise RuntimeError(f"{function.__name__}() can be called only in a tile kernel")
        return record(on_host, args, keywords)

    return on_host  # type: ignore[return-value]


def builtin(function: F) -> F:
    """Make a function or a method stand for the builtin of its name. Its body is never run."""
    return also_builtin(_stand_in(function))


def also_builtin(function: F) -> F:
    """The same for one whose body serves the host."""
    name = function.__qualname__
    function._builtin_name = name if "." in name else f"tile.{name}"  # type: ignore[attr-defined]
    return function


def arithmetic(function: F) -> F:
    """The same for one that `static_eval` can apply to tiles too."""
    marked: Any = builtin(function)
    marked._is_arithmetic = True
    return marked  # type: ignore[no-any-return]


@overload
def function(func: F, /, *, host: bool = False, tile: bool = True) -> F: ...
@overload
def function(func: None = None, /, *, host: bool = False, tile: bool = True) -> Callable[[F], F]: ...
def function(func: Any = None, /, *, host: bool = False, tile: bool = True) -> Any:
    """Say where a function may be called: from the `host`, and from a `tile` kernel.

    A kernel can call a plain function without this.
    """
    if func is None:
        return functools.partial(function, host=host, tile=tile)
    marked = func if host else _stand_in(func)
    marked._is_for_tiles = tile
    if not host:
        marked.py_func = getattr(func, "py_func", func)
    return marked
