"""Loads and stores of several neighbouring items at once."""
# mypy: disable-error-code="empty-body"

from __future__ import annotations

from typing import Any

from cupola.compiler._markers import builtin

__all__ = ["load", "store"]


@builtin("cuda.vector.load")
def load(array: Any, indices: Any, shape: int | tuple[int], alignment: int | None = None) -> Any:
    """A vector of `shape` items along the last axis, from `array[indices]` on.

    `alignment` promises that the first item's address is a multiple of so many bytes, which allows one wide access.
    """


@builtin("cuda.vector.store")
def store(array: Any, index: Any, vector: Any, alignment: int | None = None) -> None:
    """Store the items of a vector or a tuple along the last axis, from `array[index]` on."""
