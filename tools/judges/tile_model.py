"""The functions of `cupola.tile` that generated programs call, as NumPy has them. A tile is an array."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy import (  # noqa: F401
    abs,
    broadcast_to,
    ceil,
    expand_dims,
    float16,
    float32,
    float64,
    floor,
    full,
    int8,
    int16,
    int32,
    int64,
    isnan,
    maximum,
    minimum,
    reshape,
    uint8,
    uint16,
    uint32,
    uint64,
    where,
    zeros,
)

bool_, tfloat32, bfloat16 = np.bool_, np.float32, ml_dtypes.bfloat16
float8_e4m3fn, float8_e5m2 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
PaddingMode = SimpleNamespace(ZERO=0, NEG_ZERO=-0.0, NAN=np.nan, POS_INF=np.inf, NEG_INF=-np.inf)
permute, cat = np.transpose, np.concatenate

Shape = Sequence[int]
block = [0, 0, 0]
"""The index of the block that runs."""


class Slice(NamedTuple):
    start: int
    length: int


def bid(axis: int) -> int:
    return block[axis]


def cdiv(a: int, b: int) -> int:
    return -(-a // b)


def arange(size: int, *, dtype: Any, start: int = 0, step: int = 1) -> Any:
    return (start + step * np.arange(size)).astype(dtype)


def astype(x: Any, dtype: Any) -> Any:
    x = np.asarray(x)
    return (x if x.dtype.isbuiltin == 1 else x.astype(float)).astype(dtype)


def bitcast(x: Any, dtype: Any) -> Any:
    return np.array(x).view(dtype)


def pack_to_bytes(x: Any) -> Any:
    return np.array(x).flatten().view(np.uint8)


def transpose(x: Any, axis0: int = 0, axis1: int = 1) -> Any:
    return np.swapaxes(x, axis0, axis1)


def _window(index: Shape, shape: Shape, extents: Shape) -> tuple[Any, ...]:
    if not all(0 <= i * length < extent for i, length, extent in zip(index, shape, extents, strict=True)):
        raise IndexError("a tile lies outside")
    return (*(slice(i * length, (i + 1) * length) for i, length in zip(index, shape, strict=True)), ...)


def extract(x: Any, index: Shape, shape: Shape) -> Any:
    return x[_window(index, shape, x.shape)]


def insert(x: Any, index: Shape, value: Any) -> Any:
    result = np.array(x)
    store(result, index, value)
    return result


def load(array: Any, index: Shape, shape: Shape, order: Any = None, padding_mode: Any = None, **hints: Any) -> Any:
    view, lengths = array.transpose(order) if order else array, shape or (1,) * array.ndim
    part = view[_window(index, lengths, view.shape)]
    tile = np.empty(lengths, array.dtype) if part.shape == lengths else np.full(lengths, padding_mode * 1, array.dtype)
    tile[tuple(map(slice, part.shape))] = part
    return tile.reshape(shape)


def store(array: Any, index: Shape, tile: Any, order: Any = None, **hints: Any) -> None:
    view, tile = array.transpose(order) if order else array, np.array(tile, ndmin=array.ndim)
    part = view[_window(index, tile.shape, view.shape)]
    part[...] = tile[tuple(map(slice, part.shape))]


def _chosen(array: Any, indices: Any, values: Any, mask: Any) -> tuple[Any, tuple[Any, ...], Any]:
    """Which elements take part, their places in the array, and a copy of all the values."""
    *indices, values, chosen = map(np.array, np.broadcast_arrays(*indices, values, mask))
    for index, extent in zip(indices, array.shape, strict=True):
        chosen &= (index >= 0) & (index < extent)
    return chosen, tuple(index[chosen] for index in indices), astype(values, array.dtype)


def gather(array: Any, indices: Any, mask: Any = True, padding_value: Any = 0) -> Any:
    chosen, places, result = _chosen(array, indices, padding_value, mask)
    result[chosen] = array[places]
    return result


def scatter(array: Any, indices: Any, value: Any, mask: Any = True) -> None:
    chosen, places, values = _chosen(array, indices, value, mask)
    array[places] = values[chosen]


def load_advanced_indexing(array: Any, indices: Any, padding_mode: Any) -> Any:
    axes = (each.start + np.arange(each.length) if isinstance(each, Slice) else each for each in indices)
    return gather(array, np.ix_(*axes), padding_value=padding_mode)


def _atomic(combine: Any, array: Any, indices: Any, update: Any) -> Any:
    """The old values are right if no two indices are equal."""
    chosen, places, updates = _chosen(array, indices, update, True)
    old = gather(array, indices)
    combine.at(array, places, updates[chosen])
    return old


atomic_add, atomic_max, atomic_min, atomic_and, atomic_or, atomic_xor = (
    functools.partial(_atomic, each)
    for each in (np.add, np.maximum, np.minimum, np.bitwise_and, np.bitwise_or, np.bitwise_xor)
)


def atomic_xchg(array: Any, indices: Any, update: Any) -> Any:
    old = gather(array, indices)
    scatter(array, indices, update)
    return old


def atomic_cas(array: Any, indices: Any, expected: Any, desired: Any) -> Any:
    old = gather(array, indices, padding_value=expected)
    scatter(array, indices, desired, old == expected)
    return old


def _reduction(function: Callable[..., Any], dtype: Any = None) -> Callable[..., Any]:
    return lambda x, axis, keepdims=False: np.asarray(function(x, axis, keepdims=keepdims), dtype or x.dtype)


sum, prod, max, min = map(_reduction, (np.sum, np.prod, np.max, np.min))
argmax, argmin = _reduction(np.argmax, np.int32), _reduction(np.argmin, np.int32)


def scan(x: Any, axis: int, func: Callable[[Any, Any], Any], identity: Any, reverse: bool = False) -> Any:
    result = np.array(x)
    steps = np.moveaxis(result, axis, 0)[:: -1 if reverse else 1]
    for i in range(1, len(steps)):
        steps[i] = func(steps[i - 1], steps[i])
    return result


def reduce(x: Any, axis: int, func: Callable[[Any, Any], Any], identity: Any, keepdims: bool = False) -> Any:
    return np.take(scan(x, axis, func, identity), [-1] if keepdims else -1, axis)


def cumsum(x: Any, axis: int, reverse: bool = False) -> Any:
    flip = functools.partial(np.flip, axis=axis if reverse else ())
    return flip(np.cumsum(flip(x), axis, x.dtype))


def mma(x: Any, y: Any, acc: Any, use_fast_acc: bool = False) -> Any:
    return (x.astype(float) @ y.astype(float) + acc).astype(acc.dtype)


def matmul(x: Any, y: Any) -> Any:
    return np.asarray(x.astype(float) @ y.astype(float)).astype(x.dtype)
