"""Keeps the compiler's own frames out of the traceback of a compile error."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from cupola.errors import TypingError

F = TypeVar("F", bound=Callable[..., Any])


def compiles(function: F) -> F:
    """For a way into the compiler. The error's message already shows the lines of the kernel."""

    @functools.wraps(function)
    def compile_kernel(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except TypingError as error:
            raise error.with_traceback(None) from error.__cause__

    return compile_kernel  # type: ignore[return-value]
