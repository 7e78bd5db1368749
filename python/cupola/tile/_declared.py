"""The type of an array argument whose parameter has an `ArrayAnnotation`."""

from __future__ import annotations

from typing import Any

from cupola import types


class DeclaredArray(types.Array):
    """It is passed as `array` is.

    Args:
        index_bits: The width of the integers in its `shape` and `strides`.
        shape: For each axis, its length if that is a constant of the kernel, and else None. It may be empty.
        strides: Likewise, in elements.
    """

    def __init__(
        self,
        array: types.Array,
        index_bits: int = 32,
        shape: tuple[int | None, ...] = (),
        strides: tuple[int | None, ...] = (),
    ) -> None:
        super().__init__(array.dtype, array.ndim, array.layout, array.readonly, array.aligned)
        self.array, self.index_bits = array, index_bits
        self.shape, self.strides = (tuple(each) or (None,) * array.ndim for each in (shape, strides))

    def _arguments(self) -> tuple[Any, ...]:
        return self.array, self.index_bits, self.shape, self.strides
