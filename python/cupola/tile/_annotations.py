"""What the annotation of a tile kernel's parameter can say."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from cupola.tile._dtypes import DType, int32, int64

_T = TypeVar("_T")


@dataclass(frozen=True)
class ConstantAnnotation:
    """In `Annotated`, it makes the argument's value a part of the code."""


def _check_width(name: str, dtype: Any) -> None:
    if dtype not in (int32, int64):
        raise ValueError(f"{name} must be int32 or int64, not {dtype}")


@dataclass(frozen=True, kw_only=True)
class ArrayAnnotation:
    """In `Annotated`, it says what the kernel knows of an array.

    Attributes:
        index_dtype: The type of its `shape` and `strides`, int32 or int64.
        static_shape_dims: The axes whose lengths are constants. The kernel is compiled for each value.
        static_stride_dims: The axes whose strides are.
    """

    index_dtype: DType = int32
    static_shape_dims: tuple[int, ...] = ()
    static_stride_dims: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        _check_width("index_dtype", self.index_dtype)
        for name in "static_shape_dims", "static_stride_dims":
            axes = getattr(self, name)
            if not isinstance(axes, tuple) or not all(type(axis) is int for axis in axes):
                raise TypeError(f"{name} must be integers in a tuple, not {axes!r}")


@dataclass(frozen=True, kw_only=True)
class ScalarAnnotation:
    """In `Annotated`, it gives the `dtype` that a Python integer becomes: int32 or int64."""

    dtype: DType

    def __post_init__(self) -> None:
        _check_width("dtype", self.dtype)


@dataclass(frozen=True, kw_only=True)
class ListAnnotation:
    """In `Annotated`, it applies `element` to each array of a list: an `ArrayAnnotation`, or a type that has one."""

    element: Any

    def __post_init__(self) -> None:
        notes = getattr(self.element, "__metadata__", (self.element,))
        found = [note for note in notes if isinstance(note, ArrayAnnotation)]
        if len(found) != 1:
            raise TypeError(f"element must be an ArrayAnnotation, or a type that has just one, not {self.element!r}")
        object.__setattr__(self, "element", found[0])


Constant = Annotated[_T, ConstantAnnotation()]
"""`n: Constant[int]` compiles the kernel for each value of `n`."""

IndexedWithInt64 = Annotated[_T, ArrayAnnotation(index_dtype=int64)]
"""For an array with a length or a stride of 2**31 or more."""

ScalarInt64 = Annotated[_T, ScalarAnnotation(dtype=int64)]
"""For an integer that may not fit in 32 bits."""
