"""Reductions and other functions of whole arrays and tuples. Each runs serially in the calling thread."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from cupola import types
from cupola.compiler.library import implements, inexact_type, item_type, literal_unroll
from cupola.compiler.library.summing import add_up, at_least_single

_KERNEL_LIBRARY = True


def _total_type(item: Any) -> Any:
    """NumPy's: narrow integers are summed in 64 bits."""
    if isinstance(item, types.Boolean | types.Integer):
        return types.int64 if getattr(item, "signed", True) else types.uint64
    return item


def _sum(a: Any, zero: Any, skip_nan: bool) -> Any:
    return add_up(a.size, lambda i: zero if skip_nan and a.flat[i] != a.flat[i] else type(zero)(a.flat[i]), zero)


def _product(a: Any, one: Any, skip_nan: bool) -> Any:
    total = at_least_single(one)
    for item in a.flat:
        if not skip_nan or item == item:
            total *= type(one)(item)
    return total


def _count(a: Any, skip_nan: bool) -> Any:
    if not skip_nan:
        return a.size
    count = 0
    for item in a.flat:
        count += item == item
    return count


def _mean(a: Any, zero: Any, skip_nan: bool) -> Any:
    total = _sum(a, zero, skip_nan)
    return total / type(total)(_count(a, skip_nan))


def _variance(a: Any, zero: Any, skip_nan: bool, ddof: Any) -> Any:
    centre = _mean(a, zero, skip_nan)

    def term(i: int) -> Any:
        offset = (centre if skip_nan and a.flat[i] != a.flat[i] else a.flat[i]) - centre
        return offset.real * offset.real + offset.imag * offset.imag

    total = add_up(a.size, term, zero.real)
    return total / type(total)(max(_count(a, skip_nan) - ddof, 0))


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


def _along(a: Any, axis: Any, result: Any, reduce: Any) -> Any:
    """`reduce` of a whole array, number or tuple, or of each line along a constant axis."""
    items = np.asarray(a)
    if axis is None:
        return reduce(items)
    lines = np.moveaxis(items, axis, -1)
    if lines.ndim == 1:
        return reduce(lines)
    out = np.empty(lines.shape[:-1], result)
    for index in np.ndindex(out.shape):
        out[index] = reduce(lines[index])
    return out


def _register_total(name: str, compute: Callable[..., Any], result_type: Callable[[Any], Any], start: int) -> None:
    for skip_nan in (False, True):

        @implements(*_spellings(name, skip_nan))
        def choose(a: types.Type, axis: Any = None, dtype: Any = None, *, _skip_nan: bool = skip_nan) -> Any:
            if (item := item_type(a)) is None:
                return None
            result = dtype.instance_type if isinstance(dtype, types.NumberClass) else result_type(item)

            def total(a: Any, axis: Any = None, dtype: Any = None) -> Any:
                zero = result(start) if dtype is None else np.dtype(dtype).type(start)
                return _along(a, axis, type(zero), lambda line: type(zero)(compute(line, zero, _skip_nan)))

            return total


def _register_spread(name: str, finish: Any) -> None:
    for skip_nan in (False, True):

        @implements(*_spellings(name, skip_nan))
        def choose(a: types.Type, axis: Any = None, *, ddof: Any = None, _skip_nan: bool = skip_nan) -> Any:
            if (item := item_type(a)) is None:
                return None
            result = inexact_type(item)

            def spread(a: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
                zero = result(0)
                real = type(zero.real)
                return _along(a, axis, real, lambda line: real(finish(_variance(line, zero, _skip_nan, ddof))))

            return spread


def _register_extreme(name: str, beats: Any, part: int, *aliases: str) -> None:
    for skip_nan in (False, True):

        @implements(*_spellings(name, skip_nan), *(() if skip_nan else aliases))
        def choose(a: types.Type, axis: Any = None, *, _skip_nan: bool = skip_nan) -> Any:
            item = item_type(a)
            result = item if part else types.int64

            def of_line(line: Any) -> Any:
                found = _best(line, beats, _skip_nan)
                if _skip_nan and part == 0 and found[1] != found[1]:
                    raise ValueError("all items are NaN, so none is the least or the greatest")
                return found[part]

            return item and (lambda a, axis=None: _along(a, axis, result, of_line))


_register_total("sum", _sum, _total_type, 0)
_register_total("prod", _product, _total_type, 1)
_register_total("mean", _mean, inexact_type, 0)
_register_spread("var", np.positive)
_register_spread("std", math.sqrt)
_register_extreme("min", np.less, 1, "numpy.amin")
_register_extreme("max", np.greater, 1, "numpy.amax")
_register_extreme("argmin", np.less, 0)
_register_extreme("argmax", np.greater, 0)
implements("numpy.average")(lambda a, axis=None: item_type(a) and (lambda a, axis=None: np.mean(a, axis)))
implements("numpy.ptp")(lambda a: item_type(a) and (lambda a: np.subtract(np.max(a), np.min(a))))


def _register_running(name: str, combine: Any, start: int) -> None:
    @implements(f"numpy.{name}", f"array.{name}")
    def choose(a: types.Type) -> Any:
        result = _total_type(item_type(a))

        def running(a: Any) -> Any:
            out, total = np.empty(a.size, result), result(start)
            for position, item in enumerate(a.flat):
                out[position] = total = result(combine(total, item))
            return out

        return running if isinstance(a, types.Array) else None


_register_running("cumsum", np.add, 0)
_register_running("cumprod", np.multiply, 1)


def _register_least(name: str, pick: Any) -> None:
    def among(items: Any) -> Any:
        rest = iter(items)
        for best in rest:  # noqa: B007
            break
        else:
            raise ValueError("an empty sequence has no least or greatest item")
        for item in rest:
            best = pick((best, item))
        return best

    def by_key(*values: Any, key: Any) -> Any:
        best = None
        for item in values[0] if len(values) == 1 else values:
            score = key(item)
            if best is None or (score < best[0] if pick is min else score > best[0]):
                best = score, item
        if best is None:
            raise ValueError("an empty sequence has no least or greatest item")
        return best[1]

    implements(name)(lambda *values, key: by_key)

    @implements(name)
    def choose(values: types.Type) -> Any:
        if isinstance(values, types.Array):
            return among if values.ndim == 1 else None
        return among if isinstance(values, types.Opaque) else None


_register_least("min", min)
_register_least("max", max)


def _register_fold(name: str, combine: Any, neutral: Any) -> None:
    def fold(iterable: Any, start: Any = neutral) -> Any:
        for item in iterable:
            start = combine(start, item)
        return start

    def fold_tuple(iterable: Any, start: Any = neutral) -> Any:
        return fold(literal_unroll(iterable), start)  # So that constants give a constant, which can be a shape.

    @implements(name)
    def choose(iterable: types.Type, start: types.Type | None = None) -> Any:
        return fold_tuple if isinstance(iterable, types.BaseTuple) and len(iterable.types) <= 64 else fold


_register_fold("sum", operator.add, 0)
_register_fold("math.prod", operator.mul, 1)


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


def _register_test(name: str, test: Any) -> None:
    @implements(f"numpy.{name}", f"array.{name}")
    def choose(a: types.Type, axis: Any = None) -> Any:
        return item_type(a) and (lambda a, axis=None: _along(a, axis, np.bool_, lambda line: test(line.flat)))


_register_test("any", _any)
_register_test("all", _all)


def _count_nonzero(a: Any) -> Any:
    count = 0
    for item in a.flat:
        count += bool(item)
    return count


@implements("numpy.count_nonzero")
def _choose_count_nonzero(a: types.Type, axis: Any = None) -> Any:
    return item_type(a) and (lambda a, axis=None: _along(a, axis, np.int64, _count_nonzero))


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


@implements("tuple.count")
def _choose_count(items: types.Type, value: types.Type) -> Any:
    def count(items: Any, value: Any) -> Any:
        found = 0
        for item in items:
            found += item == value
        return found

    return count
