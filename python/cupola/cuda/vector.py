"""Loads and stores of several neighbouring items at once."""
# mypy: disable-error-code="empty-body"

from __future__ import annotations

from typing import Any

from cupola.compiler._markers import builtin

__all__ = ["load", "store"]


@builtin("cuda.vector.load")
def load(array: Any, indices: Any, shape: int | tuple[int, ...], alignment: int | None = None) -> Any:
    """A vector of `shape` items along the last axis, or a matrix along the last two, from `array[indices]` on.

    A single index counts through all the items of a C-contiguous array.
    `alignment` promises that the first item's address is a multiple of so many bytes, which allows one wide access.
    """


@builtin("cuda.vector.store")
def store(array: Any, index: Any, vector: Any, alignment: int | None = None) -> None:
    """Store a vector, a matrix or a tuple where `load` would find it."""
