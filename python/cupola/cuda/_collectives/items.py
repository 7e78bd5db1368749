"""Items of any type, as plain data that threads can hand to each other."""
# mypy: disable-error-code="empty-body"

from __future__ import annotations

from typing import Any

import numpy as np

from cupola import cuda
from cupola.compiler._markers import builtin

_KERNEL_LIBRARY = True


@builtin("value.data")
def data(value: Any) -> Any:
    """What `value` holds now, with no reference to memory."""


@builtin("value.dtype")
def dtype_for(value: Any) -> Any:
    """The dtype of an array that holds `data(value)`."""


@builtin("value.zero_from")
def zero_from(function: Any) -> Any:
    """Zeros of the type of `data(function())`. The function is not run."""


@builtin("value.like")
def like(model: Any, value: Any) -> Any:
    """`value` in the type of `data(model)`."""


@builtin("value.fields")
def fields(value: Any) -> Any:
    """The members of a tuple, an instance or a record, as a tuple."""


@builtin("value.to_words")
def to_words(value: Any) -> Any:
    """The bits of `data(value)` as a tuple of uint32."""


@builtin("value.from_words")
def from_words(model: Any, words: Any) -> Any:
    """The reverse."""


def zero_of(dtype: Any) -> Any:
    """Zeros of the type that the items of such an array have."""
    return zero_from(lambda: cuda.local.array(1, dtype)[0])


def combine(op: Any, a: Any, b: Any) -> Any:
    """`op(a, b)` in the type of `a`."""
    return like(a, op(a, b))


def shuffled(shuffle: Any, value: Any, lane: Any) -> Any:
    """A shuffle of all lanes, in as few words as the value has."""
    return from_words(value, tuple(shuffle(-1, word, lane) for word in to_words(value)))


def is_several(items: Any) -> bool:
    """Whether a thread has given several items, as against one."""
    return isinstance(items, (list, np.ndarray))


def listed(items: Any) -> Any:
    """A thread's items as a list of data of one type."""
    if not is_several(items):
        return [data(items)]
    first = data(items[0])
    return [like(first, item) for item in items]


def as_given(given: Any, items: Any) -> Any:
    """A list of results in the form of what the thread gave: a list, a new array or one item."""
    if not isinstance(given, np.ndarray):
        return list(items) if is_several(given) else items[0]
    out = cuda.local.array(len(items), given.dtype)
    for k in cuda.literal_unroll(range(len(items))):
        out[k] = items[k]
    return out


def fold(items: Any, op: Any) -> Any:
    """A list of items, combined in their order."""
    total = items[0]
    for item in cuda.literal_unroll(items[1:]):
        total = combine(op, total, item)
    return total


def running(items: Any, op: Any, has_prefix: Any, prefix: Any) -> Any:
    """The inclusive scan of a list, after `prefix` if there is one."""
    totals = [combine(op, prefix, items[0]) if has_prefix else items[0]]
    for item in cuda.literal_unroll(items[1:]):
        totals = totals + [combine(op, totals[-1], item)]
    return totals
