"""What the sorts share on the host: their arrays, and the way from the input to the output through scratch memory."""

from __future__ import annotations

from typing import Any, NamedTuple

from cupola import cuda
from cupola.compute._elementwise import unary_transform
from cupola.compute._operands import DoubleBuffer, OpKind, SortOrder, array, scratch, sequence


class Pair(NamedTuple):
    """Keys, and their values or None."""

    keys: Any
    values: Any


def is_descending(order: Any) -> bool:
    """Reads the argument `order`."""
    if not isinstance(order, SortOrder):
        raise TypeError(f"order must be a SortOrder, not {order!r}")
    return order is SortOrder.DESCENDING


def _ends(name: str, source: Any, target: Any, count: int) -> tuple[Any, Any]:
    if isinstance(source, DoubleBuffer):
        source, target = source.current(), source.alternate()
    if (source is None) != (target is None):
        raise ValueError(f"d_in_{name} and d_out_{name} must be given together")
    if source is None:
        return None, None
    return sequence(f"d_in_{name}", source, count), array(f"d_out_{name}", target, count)


def _overlap(a: Any, b: Any) -> bool:
    def span(items: Any) -> tuple[int, int]:
        first = items.__cuda_array_interface__["data"][0]
        last = first + (len(items) - 1) * items.strides[0]
        return min(first, last), max(first, last) + items.itemsize

    if not isinstance(a, cuda.DeviceNDArray):  # An iterator may read anything.
        return a is not None
    return span(a)[0] < span(b)[1] and span(b)[0] < span(a)[1]


class Sort:
    """The arrays of one sort of `count` items."""

    def __init__(self, given: tuple[Any, Any, Any, Any], count: int, stream: Any) -> None:
        """`given` are the keys' input and output, and then the values'."""
        if given[0] is None:
            raise TypeError("d_in_keys must be a device array, not None")
        self._buffers = [each for each in given if isinstance(each, DoubleBuffer)]
        ends = _ends("keys", *given[:2], count), _ends("values", *given[2:], count)
        self.source, self.target = (Pair(*each) for each in zip(*ends, strict=True))
        self.count, self.stream = count, stream or 0

    def spare(self) -> Pair:
        """New arrays like the output."""
        return Pair(*(None if each is None else scratch(self.count, each.dtype, self.stream) for each in self.target))

    def copy(self, source: Pair, target: Pair) -> None:
        """Of `count` items."""
        for items, out in zip(source, target, strict=True):
            if items is not None:
                unary_transform(items, out, OpKind.IDENTITY, self.count, self.stream)

    def route(self, passes: int) -> list[tuple[Pair, Pair]]:
        """What each pass reads and writes, so that the last writes the output. A pass cannot write what it reads."""
        source, needs_copy = self.source, passes % 2 == 1 and any(map(_overlap, self.source, self.target))
        if passes > 1 or needs_copy:
            spare = self.spare()
        if needs_copy:
            self.copy(source, spare)
            source = spare
        stops = [source, *(spare if (passes - done) % 2 == 0 else self.target for done in range(passes))]
        return list(zip(stops, stops[1:], strict=False))

    def finish(self) -> None:
        """Makes the output the current array of each `DoubleBuffer`."""
        for buffer in self._buffers:
            buffer.selector ^= 1
