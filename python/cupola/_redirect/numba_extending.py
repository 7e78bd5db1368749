"""`numba.cuda.extending` where Numba is installed: `cupola.extending`, whose overloads are then given Numba's types."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from cupola import extending as _ours
from cupola.compiler._numba_overloads import Adapted

__all__ = list(_ours.__all__)


def _adapting(decorator: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(decorator)
    def configure(*given: Any, **options: Any) -> Callable[[Any], Any]:
        add = decorator(*given, **options)
        return lambda choose: add(Adapted(choose)).function

    return configure


overload = _adapting(_ours.overload)
overload_attribute = _adapting(_ours.overload_attribute)
overload_method = _adapting(_ours.overload_method)


def __getattr__(name: str) -> Any:
    return getattr(_ours, name)
