"""The algorithms in which each item is on its own: transforms and searches. Tuning finds their mapping."""

from __future__ import annotations

from typing import Any

from cupola import cuda
from cupola.compute._operands import OpKind, array, blocks_for, count_of, function, sequence
from cupola.cuda._collectives.items import data
from cupola.cuda.kernels._support import library_kernel

_KERNEL_LIBRARY = True

_THREADS = 256


@library_kernel
def _transform(out: Any, op: Any, count: int, *sources: Any) -> None:
    if (i := cuda.grid(1)) < count:
        out[i] = op(*[data(source[i]) for source in sources])


@library_kernel
def _search(out: Any, less: Any, count: int, values: Any, items: Any, size: int, upper: cuda.Constant[bool]) -> None:
    if (i := cuda.grid(1)) < count:
        value, low, high = data(values[i]), 0, size
        while low < high:
            middle = (low + high) >> 1
            item = data(items[middle])
            if not less(value, item) if upper else less(item, value):
                low = middle + 1
            else:
                high = middle
        out[i] = low


def _launch(kernel: Any, d_out: Any, op: Any, count: int, stream: Any, *more: Any) -> None:
    out = sequence("d_out", d_out, count)
    if count:
        kernel[blocks_for(count, _THREADS), _THREADS, stream or 0](out, function("op", op), count, *more)


def unary_transform(d_in: Any, d_out: Any, op: Any, num_items: int, stream: Any = None) -> None:
    """`d_out[i] = op(d_in[i])` for each `i` below `num_items`."""
    count = count_of("num_items", num_items)
    _launch(_transform, d_out, op, count, stream, sequence("d_in", d_in, count))


def binary_transform(d_in1: Any, d_in2: Any, d_out: Any, op: Any, num_items: int, stream: Any = None) -> None:
    """`d_out[i] = op(d_in1[i], d_in2[i])` for each `i` below `num_items`."""
    count = count_of("num_items", num_items)
    _launch(_transform, d_out, op, count, stream, sequence("d_in1", d_in1, count), sequence("d_in2", d_in2, count))


def _bound(d_data: Any, size: int, d_values: Any, count: int, d_out: Any, comp: Any, stream: Any, upper: bool) -> None:
    size, count = count_of("num_items", size), count_of("num_values", count)
    values, items = sequence("d_values", d_values, count), array("d_data", d_data, size)
    _launch(_search, d_out, OpKind.LESS if comp is None else comp, count, stream, values, items, size, upper)


def lower_bound(
    *, d_data: Any, num_items: int, d_values: Any, num_values: int, d_out: Any, comp: Any = None, stream: Any = None
) -> None:
    """For each value, how many of the sorted `d_data` are less."""
    _bound(d_data, num_items, d_values, num_values, d_out, comp, stream, False)


def upper_bound(
    *, d_data: Any, num_items: int, d_values: Any, num_values: int, d_out: Any, comp: Any = None, stream: Any = None
) -> None:
    """For each value, how many of the sorted `d_data` are not greater."""
    _bound(d_data, num_items, d_values, num_values, d_out, comp, stream, True)
