"""The builders that Numba's own `vectorize` and `guvectorize` import for `target="cuda"`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cupola import cuda


class CUDAVectorize:
    """Collects signatures, and then makes the ufunc."""

    def __init__(
        self, func: Callable[..., Any], identity: Any = None, cache: bool = False, targetoptions: Any = None
    ) -> None:
        self._function = func
        self._options = targetoptions or {}
        self._signatures: list[Any] = []

    def add(self, sig: Any) -> None:
        self._signatures.append(sig)

    def disable_compile(self) -> None:
        """A ufunc with signatures compiles for no others anyway."""

    def build_ufunc(self) -> Any:
        return cuda.vectorize(self._signatures, **self._options)(self._function)


class CUDAGUFuncVectorize(CUDAVectorize):
    """The same for a generalized ufunc."""

    def __init__(self, func: Callable[..., Any], sig: str, writable_args: Any = (), **settings: Any) -> None:
        super().__init__(func, **settings)
        self._options = {**self._options, "writable_args": writable_args}
        self._layout = sig

    def build_ufunc(self) -> Any:
        return cuda.guvectorize(self._signatures, self._layout, **self._options)(self._function)
