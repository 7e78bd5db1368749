"""How every sum of many numbers is taken, so that none is much less exact than NumPy's."""

from __future__ import annotations

from typing import Any

import numpy as np

from cupola import types
from cupola.compiler.library import HALF_COMPLEX, HALF_FLOATS, implements

_KERNEL_LIBRARY = True

_BLOCK = 128


def at_least_single(number: Any) -> Any:
    """A 16-bit float as a float32, and any other number as it is."""
    if isinstance(number, HALF_FLOATS):
        return np.float32(number)
    return np.complex64(number) if isinstance(number, HALF_COMPLEX) else number


def _add_range(start: int, stop: int, term: Any, total: Any) -> Any:
    for i in range(start, stop):
        total = type(total)(total + term(i))
    return total


def add_up(count: int, term: Any, zero: Any) -> Any:
    """The sum of `term(i)` for each `i` below `count`, of the type of `at_least_single(zero)`.

    In float32 a long sum would stall, as the total outgrows its terms. So blocks of it are added up in float64.
    """
    start = at_least_single(zero)
    if not isinstance(start, (np.float32, np.complex64)):
        return _add_range(0, count, term, start)
    wide = np.float64 if isinstance(start, np.float32) else np.complex128
    total = -wide(0)  # Adding this changes nothing, so the code for a short sum has no float64 in it.
    for first in range(0, count, _BLOCK):
        total += wide(_add_range(first, min(first + _BLOCK, count), term, start))
    return type(start)(total) if count else start


@implements("product.sum")
def _choose_sum_of_products(a: types.Type, b: types.Type, item: types.Type) -> Any:
    def sum_of_products(a: Any, b: Any, item: Any) -> Any:
        return item(add_up(a.size, lambda i: item(a.flat[i]) * item(b.flat[i]), item(0)))

    return sum_of_products
