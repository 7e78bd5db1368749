"""`_StridedLayout`: a shape and its strides, without memory. `StridedMemoryView.view` applies one to a view's."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

_Axis = tuple[int, int]  # An extent and its stride.


def _permutation(order: Iterable[int], rank: int) -> list[int]:
    axes = [_axis_number(axis, rank) for axis in order]
    if sorted(axes) != list(range(rank)):
        raise ValueError(f"{tuple(axes)} is not a permutation of {rank} axes")
    return axes


def _axis_number(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for {rank} axes")
    return axis % rank


def _packed_strides(shape: Sequence[int], order: Iterable[int]) -> tuple[int, ...]:
    strides, step = [0] * len(shape), int(0 not in shape)
    for axis in reversed(list(order)):
        strides[axis], step = step, step * shape[axis]
    return tuple(strides)


def _placed(shape: Sequence[int], strides: Sequence[int] | None, itemsize: int, offset: int) -> _StridedLayout:
    layout = _StridedLayout(shape, strides, itemsize)
    layout._offset = offset
    return layout


class _StridedLayout:
    """Strides and offsets count items. A layout never changes.

    Strides of None mean C order. Those of a layout without items are zero.
    """

    def __init__(
        self, shape: Sequence[int], strides: Sequence[int] | None, itemsize: int, divide_strides: bool = False
    ) -> None:
        self._shape, self._itemsize, self._offset = tuple(map(operator.index, shape)), operator.index(itemsize), 0
        self._strides = None if strides is None else tuple(map(operator.index, strides))
        if self._itemsize <= 0 or any(extent < 0 for extent in self._shape):
            raise ValueError(f"the itemsize must be positive and no extent negative, got {itemsize} and {shape}")
        if self._strides is not None and len(self._strides) != self.ndim:
            raise ValueError(f"the shape {shape} and the strides {strides} differ in length")
        if self._strides is not None and divide_strides:
            if any(stride % itemsize for stride in self._strides):
                raise ValueError(f"the strides {strides} must be divisible by the itemsize {itemsize}")
            self._strides = tuple(stride // itemsize for stride in self._strides)
        if self._strides is not None and self.volume == 0:
            self._strides = (0,) * self.ndim

    @classmethod
    def dense(cls, shape: Sequence[int], itemsize: int, stride_order: str | Sequence[int] = "C") -> _StridedLayout:
        """A layout without gaps. `stride_order` is "C", "F", or the axes from the largest stride to the smallest."""
        rank = len(shape)
        if not isinstance(stride_order, str):
            return cls(shape, _packed_strides(shape, _permutation(stride_order, rank)), itemsize)
        if stride_order not in ("C", "F"):
            raise ValueError(f"stride_order must be 'C', 'F' or a permutation of the axes, got {stride_order!r}")
        return cls(shape, _packed_strides(shape, range(rank)[:: 1 if stride_order == "C" else -1]), itemsize)

    @classmethod
    def dense_like(cls, other: _StridedLayout, stride_order: str | Sequence[int] = "K") -> _StridedLayout:
        """As `dense`, with the shape and the itemsize of `other`. "K" keeps the order of its strides."""
        has_order = {"K": other.is_contiguous_any, "C": other.is_contiguous_c, "F": other.is_contiguous_f}
        if isinstance(stride_order, str) and has_order.get(stride_order) and other.slice_offset == 0:
            return other
        return cls.dense(other.shape, other.itemsize, other.stride_order if stride_order == "K" else stride_order)

    def to_dense(self, stride_order: str | Sequence[int] = "K") -> _StridedLayout:
        return self.dense_like(self, stride_order)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def strides(self) -> tuple[int, ...] | None:
        return self._strides

    @property
    def itemsize(self) -> int:
        return self._itemsize

    @property
    def slice_offset(self) -> int:
        """Where slicing has moved the first item."""
        return self._offset

    @property
    def slice_offset_in_bytes(self) -> int:
        return self._offset * self._itemsize

    @property
    def strides_in_bytes(self) -> tuple[int, ...] | None:
        return None if self._strides is None else tuple(stride * self._itemsize for stride in self._strides)

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def volume(self) -> int:
        return math.prod(self._shape)

    @property
    def _axes(self) -> list[_Axis]:
        strides = _packed_strides(self._shape, range(self.ndim)) if self._strides is None else self._strides
        return list(zip(self._shape, strides, strict=True))

    def _with(self, axes: Sequence[_Axis], shift: int = 0) -> _StridedLayout:
        return _placed([axis[0] for axis in axes], [axis[1] for axis in axes], self._itemsize, self._offset + shift)

    @property
    def stride_order(self) -> tuple[int, ...]:
        """The axes from the largest stride to the smallest."""
        axes = self._axes
        return tuple(sorted(range(self.ndim), key=lambda i: (-abs(axes[i][1]), -axes[i][0])))

    def _is_packed(self, order: Sequence[int]) -> bool:
        wanted = zip(self._axes, _packed_strides(self._shape, order), strict=True)
        return self.volume == 0 or all(extent == 1 or stride == packed for (extent, stride), packed in wanted)

    @property
    def is_contiguous_c(self) -> bool:
        return self._is_packed(range(self.ndim))

    @property
    def is_contiguous_f(self) -> bool:
        return self._is_packed(range(self.ndim)[::-1])

    @property
    def is_contiguous_any(self) -> bool:
        return self._is_packed(self.stride_order)

    @property
    def is_dense(self) -> bool:
        """Whether it is contiguous in some order, and has no offset."""
        return self._offset == 0 and self.is_contiguous_any

    @property
    def is_unique(self) -> bool:
        """Whether no two items share an address. It may be False for axes that interleave without meeting."""
        reach = 0
        for stride, extent in sorted((abs(stride), extent) for extent, stride in self._axes if extent > 1):
            if stride <= reach:
                return self.volume == 0
            reach += stride * (extent - 1)
        return True

    @property
    def offset_bounds(self) -> tuple[int, int]:
        """The offsets of the lowest and the highest item; (0, -1) without items."""
        if self.volume == 0:
            return 0, -1
        spans = [(extent - 1) * stride for extent, stride in self._axes]
        return self._offset + sum(min(span, 0) for span in spans), self._offset + sum(max(span, 0) for span in spans)

    @property
    def min_offset(self) -> int:
        return self.offset_bounds[0]

    @property
    def max_offset(self) -> int:
        return self.offset_bounds[1]

    def required_size_in_bytes(self) -> int:
        """The size of an allocation that holds every item."""
        if self.min_offset < 0:
            raise ValueError(f"the layout reaches {-self.min_offset} items before the start of its memory")
        return (self.max_offset + 1) * self._itemsize

    def permuted(self, axis_order: Sequence[int]) -> _StridedLayout:
        return self._with([self._axes[axis] for axis in _permutation(axis_order, self.ndim)])

    def squeezed(self) -> _StridedLayout:
        """Without the axes of one item. An empty layout becomes one axis."""
        return self._with([axis for axis in self._axes if axis[0] != 1] if self.volume else [(0, 0)])

    def unsqueezed(self, axis: int | Sequence[int]) -> _StridedLayout:
        """With axes of one item at these positions of the result."""
        given = list(axis) if isinstance(axis, Sequence) else [axis]
        places = sorted({_axis_number(each, self.ndim + len(given)) for each in given})
        if len(places) != len(given):
            raise ValueError(f"an axis is repeated in {axis}")
        shape = list(self._shape)
        for place in places:
            shape.insert(place, 1)
        return self.reshaped(shape) if places else self

    def broadcast_to(self, shape: Sequence[int]) -> _StridedLayout:
        axes = [(1, 0)] * (len(shape) - self.ndim) + self._axes
        if len(axes) != len(shape) or any(old not in (1, new) for (old, _), new in zip(axes, shape, strict=True)):
            raise ValueError(f"the shape {self._shape} cannot be broadcast to {shape}")
        return self._with([(new, stride if old == new else 0) for (old, stride), new in zip(axes, shape, strict=True)])

    def flattened_axis_mask(self) -> int:
        """Has bit `i` set if axis `i` can merge with the one before it."""
        axes = self._axes
        return sum(1 << i for i in range(1, self.ndim) if axes[i - 1][1] == axes[i][0] * axes[i][1])

    def flattened(self, start_axis: int = 0, end_axis: int = -1, mask: int | None = None) -> _StridedLayout:
        """Merges the neighbours that one stride can walk, among the axes of the range, or else those of `mask`."""
        if self.ndim == 0:
            return self._with([(1, 1)])
        if mask is None:
            first, last = _axis_number(start_axis, self.ndim), _axis_number(end_axis, self.ndim)
            mask = sum(1 << i for i in range(first + 1, last + 1))
        mask &= self.flattened_axis_mask()
        merged: list[_Axis] = []
        for i, (extent, stride) in enumerate(self._axes):
            merged.append((merged.pop()[0] * extent if mask >> i & 1 else extent, stride))
        return self._with(merged)

    def reshaped(self, shape: Sequence[int]) -> _StridedLayout:
        """The same items in C's order of indices, if strides can express that. One extent may be -1."""
        known = math.prod(extent for extent in shape if extent != -1)
        extents = [self.volume // known if extent == -1 and known else extent for extent in shape]
        if list(shape).count(-1) > 1 or min(extents, default=0) < 0 or math.prod(extents) != self.volume:
            raise ValueError(f"the shape {shape} does not hold {self.volume} items")
        if self.volume == 0:
            return self._with([(extent, 0) for extent in extents])
        runs, axes = self.squeezed().flattened()._axes, []
        left, stride = runs.pop()
        for extent in reversed(extents):
            if left == 1 and runs and extent != 1:
                left, stride = runs.pop()
            if left % extent:
                raise ValueError(f"the strides {self._strides} cannot give the shape {shape} without a copy")
            axes.append((extent, stride))
            left, stride = left // extent, stride * extent
        return self._with(axes[::-1])

    def _packing_unit(self, axis: int) -> int:
        """The most items that can become one along `axis`. Zero if that axis is not contiguous."""
        axes = self._axes
        extent, stride = axes.pop(_axis_number(axis, self.ndim))
        return math.gcd(extent, self._offset, *(other for _, other in axes)) if stride == 1 and extent > 0 else 0

    def max_compatible_itemsize(self, max_itemsize: int = 16, data_ptr: int = 0, axis: int = -1) -> int:
        """The largest itemsize that `repacked` accepts, among the divisors of `max_itemsize`."""
        return math.gcd(max_itemsize, data_ptr, self._itemsize * (self._packing_unit(axis) or 1))

    def repacked(self, itemsize: int, data_ptr: int = 0, axis: int = -1, keep_dim: bool = True) -> _StridedLayout:
        """The same bytes as items of another size, which changes the extent of the contiguous `axis`."""
        if itemsize == self._itemsize:
            return self
        unit = self._packing_unit(axis) * self._itemsize
        if itemsize <= 0 or unit == 0 or unit % itemsize or (itemsize > self._itemsize and data_ptr % itemsize):
            raise ValueError(f"{self} at {data_ptr:#x} cannot be repacked along axis {axis} to {itemsize} bytes")
        shape = list(self._shape)
        strides = [stride * self._itemsize // itemsize for _, stride in self._axes]
        shape[axis], strides[axis] = shape[axis] * self._itemsize // itemsize, 1
        if shape[axis] == 1 and not keep_dim:
            del shape[axis], strides[axis]
        return _placed(shape, strides, itemsize, self.slice_offset_in_bytes // itemsize)

    def sliced(self, slices: Any) -> _StridedLayout:
        """Indexes as NumPy does, with integers and slices."""
        indices = slices if isinstance(slices, tuple) else (slices,)
        if len(indices) > self.ndim:
            raise ValueError(f"{len(indices)} indices are too many for {self.ndim} axes")
        axes, shift = [], 0
        for index, (extent, stride) in zip(indices, self._axes, strict=False):
            if isinstance(index, slice):
                chosen = range(extent)[index]
                axes.append((len(chosen), stride * chosen.step))
                shift += chosen.start * stride if chosen else 0
            elif -extent <= operator.index(index) < extent:
                shift += index % extent * stride
            else:
                raise ValueError(f"index {index} is out of range for an axis of {extent} items")
        return self._with(axes + self._axes[len(indices) :], shift)

    __getitem__ = sliced

    def _key(self) -> tuple[Any, ...]:
        return tuple(self._axes), self._itemsize, self._offset

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, _StridedLayout) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        offset = f", slice_offset={self._offset}" if self._offset else ""
        return f"_StridedLayout(shape={self._shape}, strides={self._strides}, itemsize={self._itemsize}{offset})"
