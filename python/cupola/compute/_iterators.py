"""Sequences that are worked out as a kernel reads or writes them. Kernels of your own can take and index them too."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from cupola import cuda
from cupola.compute._operands import Iterator, function, initial, length_of, sequence
from cupola.cuda._collectives.items import data, fields, like

_KERNEL_LIBRARY = True


def _set(iterator: Iterator, **fields: Any) -> None:
    vars(iterator).update(fields)


@dataclass(frozen=True, init=False)
class CountingIterator(Iterator):
    """`start`, `start + 1` and so on, in the type of `start`."""

    start: Any

    def __init__(self, start: Any) -> None:
        _set(self, start=start[()] if isinstance(start, np.ndarray) else start)

    def __getitem__(self, index: Any) -> Any:
        return like(self.start, self.start + np.int64(index))


@dataclass(frozen=True, init=False)
class ConstantIterator(Iterator):
    """One value, over and over."""

    holder: Any

    def __init__(self, value: Any) -> None:
        _set(self, holder=initial("value", value))

    def __getitem__(self, index: Any) -> Any:
        return data(self.holder[0])


@dataclass(frozen=True, init=False)
class DiscardIterator(Iterator):
    """Takes any item, and keeps none."""

    def __init__(self, reference_iterator: Any = None) -> None:
        pass

    def __getitem__(self, index: Any) -> Any:
        return np.uint8(0)

    def __setitem__(self, index: Any, item: Any) -> None:
        pass


@dataclass(frozen=True, init=False)
class TransformIterator(Iterator):
    """Applies `transform_op` to each item that is read from `underlying`, or written to it."""

    underlying: Any
    op: Any

    def __init__(self, underlying: Any, transform_op: Any, value_type: Any = None, is_input: bool = True) -> None:
        _set(self, underlying=sequence("underlying", underlying), op=function("transform_op", transform_op))

    def _length(self) -> int | None:
        return length_of(self.underlying)

    def __getitem__(self, index: Any) -> Any:
        return data(self.op(data(self.underlying[index])))

    def __setitem__(self, index: Any, item: Any) -> None:
        self.underlying[index] = self.op(item)


class TransformOutputIterator(TransformIterator):
    """The same, for writing."""

    def __init__(self, underlying: Any, transform_op: Any, output_value_type: Any = None) -> None:
        super().__init__(underlying, transform_op)


@dataclass(frozen=True, init=False)
class PermutationIterator(Iterator):
    """`values[indices[i]]` for each `i`."""

    values: Any
    indices: Any

    def __init__(self, values: Any, indices: Any) -> None:
        _set(self, values=sequence("values", values), indices=sequence("indices", indices))

    def _length(self) -> int | None:
        return length_of(self.indices)

    def __getitem__(self, index: Any) -> Any:
        return data(self.values[self.indices[index]])

    def __setitem__(self, index: Any, item: Any) -> None:
        self.values[self.indices[index]] = item


@dataclass(frozen=True, init=False)
class ReverseIterator(Iterator):
    """A sequence from its last item back. One that has no end goes back from its first, as a count down does."""

    underlying: Any
    last: Any

    def __init__(self, underlying: Any) -> None:
        items = sequence("underlying", underlying)
        _set(self, underlying=items, last=0 if (length := length_of(items)) is None else length - 1)

    def _length(self) -> int | None:
        return length_of(self.underlying)

    def __getitem__(self, index: Any) -> Any:
        return data(self.underlying[self.last - np.int64(index)])

    def __setitem__(self, index: Any, item: Any) -> None:
        self.underlying[self.last - np.int64(index)] = item


@dataclass(frozen=True, init=False)
class ZipIterator(Iterator):
    """Tuples with an item of each sequence. What is written may also be an instance with as many fields."""

    members: Any

    def __init__(self, *members: Any) -> None:
        given = members[0] if len(members) == 1 and isinstance(members[0], list | tuple) else members
        _set(self, members=tuple(sequence("a member of a ZipIterator", each) for each in given))

    def _length(self) -> int | None:
        return min((length for each in self.members if (length := length_of(each)) is not None), default=None)

    def __getitem__(self, index: Any) -> Any:
        return tuple(data(each[index]) for each in self.members)

    def __setitem__(self, index: Any, item: Any) -> None:
        for each, part in zip(cuda.literal_unroll(self.members), fields(item), strict=True):
            each[index] = part


def CacheModifiedInputIterator(array: Any, modifier: str) -> Any:
    """The array itself: the compiler chooses how it is cached."""
    if modifier not in ("stream", "global", "volatile"):
        raise ValueError(f"modifier must be 'stream', 'global' or 'volatile', not {modifier!r}")
    return sequence("array", array)
