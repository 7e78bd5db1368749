"""The two registries that extensions for Numba-CUDA-MLIR name. Only registering with one imports Numba."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from cupola import errors


def _of(module: str, name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(importlib.import_module(f"cupola.cuda.{module}").registry, name)


class TypingRegistry:
    """Typing templates are Numba's there too."""

    def __getattr__(self, name: str) -> Any:
        return _of("cudadecl", name)


def _refuse(*given: Any) -> None:
    raise errors.LoweringError("it builds operations with Numba-CUDA-MLIR's own bindings of MLIR")


class LoweringRegistry:
    """A library that has such lowerings can be imported. A kernel that needs one is refused."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        decorator = _of("cudaimpl", name)

        def register(*key: Any) -> Callable[[Any], Any]:
            decorator(*key)(_refuse)
            return lambda function: function

        return register
