"""Reductions and other functions of whole arrays and tuples. Each runs serially in the calling thread."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cupola import types
from cupola.compiler.library import implements

_KERNEL_LIBRARY = True


def _total_type(item: Any) -> Any:
    """NumPy's: narrow integers are summed in 64 bits."""
    if isinstance(item, types.Boolean | types.Integer):
        return types.int64 if getattr(item, "signed", True) else types.uint64
    return item


def _mean_type(item: Any) -> Any:
    return types.float64 if isinstance(item, types.Boolean | types.Integer) else item


def _sum(a: Any, total: Any, skip_nan: bool) -> Any:
    for item in a.flat:
        if not skip_nan or item == item:
            total += item
    return total


def _product(a: Any, total: Any, skip_nan: bool) -> Any:
    for item in a.flat:
        if not skip_nan or item == item:
            total *= item
    return total


def _count(a: Any, skip_nan: bool) -> Any:
    if not skip_nan:
        return a.size
    count = 0
    for item in a.flat:
        count += item == item
    return count


def _mean(a: Any, zero: Any, skip_nan: bool) -> Any:
    return _sum(a, zero, skip_nan) / type(zero)(_count(a, skip_nan))


def _variance(a: Any, zero: Any, skip_nan: bool) -> Any:
    centre, total = _mean(a, zero, skip_nan), zero.real
    for item in a.flat:
        if not skip_nan or item == item:
            offset = item - centre
            total += offset.real * offset.real + offset.imag * offset.imag
    return total / type(total)(_count(a, skip_nan))


def _deviation(a: Any, zero: Any, skip_nan: bool) -> Any:
    return math.sqrt(_variance(a, zero, skip_nan))


def _best(a: Any, beats: Any, skip_nan: bool) -> Any:
    """The position and value of the first extreme item. A NaN beats everything, unless it is skipped."""
    if a.size == 0:
        raise ValueError("an empty array has no least or greatest item")
    position, best = 0, a.flat[0]
    for index, item in enumerate(a.flat):
        if beats(item, best) or (best != best and item == item if skip_nan else item != item and best == best):
            position, best = index, item
    return position, best


def _spellings(name: str, skip_nan: bool) -> list[str]:
    return [f"numpy.nan{name}"] if skip_nan else [f"numpy.{name}", f"array.{name}"]


def _register_total(name: str, compute: Callable[..., Any], result_type: Callable[[Any], Any], start: int) -> None:
    for skip_nan in (False, True):

        @implements(*_spellings(name, skip_nan))
        def choose(a: types.Type, *, _skip_nan: bool = skip_nan) -> Any:
            if not isinstance(a, types.Array):
                return None
            result = result_type(a.dtype)
            return lambda a: compute(a, result(start), _skip_nan)


def _register_extreme(name: str, beats: Any, part: int, *aliases: str) -> None:
    for skip_nan in (False, True):

        @implements(*_spellings(name, skip_nan), *(() if skip_nan else aliases))
        def choose(a: types.Type, *, _skip_nan: bool = skip_nan) -> Any:
            return (lambda a: _best(a, beats, _skip_nan)[part]) if isinstance(a, types.Array) else None


_register_total("sum", _sum, _total_type, 0)
_register_total("prod", _product, _total_type, 1)
_register_total("mean", _mean, _mean_type, 0)
_register_total("var", _variance, _mean_type, 0)
_register_total("std", _deviation, _mean_type, 0)
_register_extreme("min", np.less, 1, "numpy.amin")
_register_extreme("max", np.greater, 1, "numpy.amax")
_register_extreme("argmin", np.less, 0)
_register_extreme("argmax", np.greater, 0)


def _is_vector(of: types.Type) -> bool:
    return isinstance(of, types.Array) and of.ndim == 1


@implements("min")
def _choose_min(*values: types.Type) -> Any:
    return (lambda a: a.min()) if len(values) == 1 and _is_vector(values[0]) else None


@implements("max")
def _choose_max(*values: types.Type) -> Any:
    return (lambda a: a.max()) if len(values) == 1 and _is_vector(values[0]) else None


@implements("sum")
def _choose_sum(iterable: types.Type, start: types.Type | None = None) -> Any:
    def add_up(iterable: Any, start: Any = 0) -> Any:
        for item in iterable:
            start = start + item
        return start

    return add_up


def _any(iterable: Any) -> bool:
    for item in iterable:
        if item:
            return True
    return False


def _all(iterable: Any) -> bool:
    for item in iterable:
        if not item:
            return False
    return True


implements("any")(lambda iterable: _any)
implements("all")(lambda iterable: _all)
implements("numpy.any", "array.any")(lambda a: (lambda a: _any(a.flat)) if isinstance(a, types.Array) else None)
implements("numpy.all", "array.all")(lambda a: (lambda a: _all(a.flat)) if isinstance(a, types.Array) else None)


@implements("numpy.count_nonzero")
def _choose_count_nonzero(a: types.Type) -> Any:
    def count_nonzero(a: Any) -> Any:
        count = 0
        for item in a.flat:
            count += bool(item)
        return count

    return count_nonzero if isinstance(a, types.Array) else None


@implements("operator.contains")
def _choose_contains(a: types.Type, b: types.Type) -> Any:
    def contains(a: Any, b: Any) -> bool:
        for item in a.flat:
            if item == b:
                return True
        return False

    return contains if isinstance(a, types.Array) else None


@implements("tuple.index")
def _choose_index(items: types.Type, value: types.Type) -> Any:
    def index(items: Any, value: Any) -> Any:
        for position, item in enumerate(items):
            if item == value:
                return position
        raise ValueError("the tuple does not hold the value")

    return index


def _inner(a: Any, b: Any, total: Any) -> Any:
    if a.size != b.size:
        raise ValueError("the inner dimensions of a product differ")
    for i in range(a.size):
        total = type(total)(total + a[i] * b[i])
    return total


@implements("numpy.dot", "array.dot", "numpy.matmul", "operator.matmul")
def _choose_dot(a: types.Type, b: types.Type) -> Any:
    if not (isinstance(a, types.Array) and isinstance(b, types.Array) and {a.ndim, b.ndim} <= {1, 2}):
        return None
    result: Any = types.from_dtype(np.result_type(types.as_dtype(a.dtype), types.as_dtype(b.dtype)))

    def dot(a: Any, b: Any) -> Any:
        if a.ndim == 1 and b.ndim == 1:
            return _inner(a, b, result(0))
        out = np.empty(a.shape[:-1] + b.shape[1:], result)
        for index in np.ndindex(out.shape):
            row = a if a.ndim == 1 else a[index[0]]
            out[index] = _inner(row, b if b.ndim == 1 else b[:, index[-1]], result(0))
        return out

    return dot


@implements("numpy.take", "array.take")
def _choose_take(a: types.Type, indices: types.Type) -> Any:
    def take(a: Any, indices: Any) -> Any:
        chosen = np.asarray(indices)
        out = np.empty(chosen.shape, a.dtype)
        for position, index in enumerate(chosen.flat):
            out.flat[position] = a.flat[index]
        return out

    if not isinstance(a, types.Array):
        return None
    return (lambda a, indices: a.flat[indices]) if isinstance(indices, types.Integer) else take


@implements("numpy.arange")
def _choose_arange(*bounds: types.Type) -> Any:
    def arange(*bounds: Any) -> Any:
        values = range(*bounds)
        out = np.empty(len(values), np.int64)
        for position, value in enumerate(values):
            out[position] = value
        return out

    return arange if all(isinstance(bound, types.Integer) for bound in bounds) else None
