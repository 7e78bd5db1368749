"""Products, norms and small matrices. Each runs serially in the calling thread, unless a block shares it out."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cupola import types
from cupola.compiler._markers import builtin
from cupola.compiler.library import common_type, implements, inexact_type, item_type
from cupola.compiler.library.summing import add_up, at_least_single

_KERNEL_LIBRARY = True


def _inner(a: Any, b: Any, zero: Any) -> Any:
    if a.size != b.size:
        raise ValueError("the inner dimensions of a product differ")
    item = type(at_least_single(zero))
    return type(zero)(add_up(a.size, lambda i: item(a[i]) * item(b[i]), zero))


@builtin("product.fill")
def _fill_product(out: Any, a: Any, b: Any, item_at: Any) -> None:
    """Stores `item_at(i, j)` to each item of the new matrix `out`, unless the tensor cores make `a @ b`."""


def _product_of_arrays(a: types.Type, b: types.Type, dtype: Any = None) -> Any:
    if not (isinstance(a, types.Array) and isinstance(b, types.Array) and {a.ndim, b.ndim} <= {1, 2}):
        return None
    result = common_type(a.dtype, b.dtype)
    if dtype is not None:
        result, narrower = dtype, result
        if narrower != types.bfloat16 and common_type(narrower, result) != result:
            raise TypeError(f"the dtype of a product must hold that of its factors, {narrower}, and {result} does not")

    def product(a: Any, b: Any, *, dtype: Any = None) -> Any:
        if a.ndim == 1 and b.ndim == 1:
            return _inner(a, b, result(0))
        if a.shape[-1] != b.shape[0]:
            raise ValueError("the inner dimensions of a product differ")
        out = np.empty(a.shape[:-1] + b.shape[1:], result)
        if out.ndim == 2:
            _fill_product(out, a, b, lambda i, j: _inner(a[i], b[:, j], result(0)))
            return out
        for i in range(out.size):
            out[i] = _inner(a if a.ndim == 1 else a[i], b if b.ndim == 1 else b[:, i], result(0))
        return out

    return product


@implements("numpy.dot", "array.dot")
def _choose_dot(a: types.Type, b: types.Type) -> Any:
    if isinstance(a, types.Number) and isinstance(b, types.Number):
        return lambda a, b: np.multiply(a, b)
    if isinstance(a, types.BaseTuple) or isinstance(b, types.BaseTuple):
        return item_type(a) and item_type(b) and (lambda a, b: np.dot(np.asarray(a), np.asarray(b)))
    return _product_of_arrays(a, b)


@implements("numpy.matmul", "operator.matmul")
def _choose_matmul(a: types.Type, b: types.Type, *, dtype: Any = None) -> Any:
    if isinstance(dtype, types.NumberClass):
        return _product_of_arrays(a, b, dtype.instance_type)
    return None if isinstance(a, types.Number) or dtype not in (None, types.none) else _choose_dot(a, b)


def _are_vectors(*given: types.Type) -> bool:
    return all(isinstance(each, types.BaseTuple) or getattr(each, "ndim", None) == 1 for each in given)


@implements("numpy.inner")
def _choose_inner(a: types.Type, b: types.Type) -> Any:
    return (lambda a, b: np.dot(np.asarray(a), np.asarray(b))) if _are_vectors(a, b) else None


@implements("numpy.vdot")
def _choose_vdot(a: types.Type, b: types.Type) -> Any:
    if not (isinstance(a, types.Array) and isinstance(b, types.Array)):
        return None
    result = common_type(a.dtype, b.dtype)

    def vdot(a: Any, b: Any) -> Any:
        if a.size != b.size:
            raise ValueError("the sizes of the arrays differ")
        item = type(at_least_single(result(0)))
        return result(add_up(a.size, lambda i: item(a.flat[i]).conjugate() * item(b.flat[i]), result(0)))

    return vdot


@implements("numpy.outer")
def _choose_outer(a: types.Type, b: types.Type) -> Any:
    return (lambda a, b: np.asarray(a)[:, None] * np.asarray(b)) if _are_vectors(a, b) else None


@implements("numpy.cross")
def _choose_cross(a: types.Type, b: types.Type) -> Any:
    if not _are_vectors(a, b):
        return None
    result = common_type(item_type(a), item_type(b))

    def cross(a: Any, b: Any) -> Any:
        (p, q, r), (x, y, z) = np.asarray(a, result), np.asarray(b, result)
        return np.array((q * z - r * y, r * x - p * z, p * y - q * x), result)

    return cross


@implements("numpy.linalg.norm")
def _choose_norm(x: types.Type) -> Any:
    result = inexact_type(item_type(x))

    def norm(x: Any) -> Any:
        items, zero = np.asarray(x), result(0).real

        def term(i: int) -> Any:
            value = at_least_single(result(items.flat[i]))
            square = value.real * value.real
            return square + value.imag * value.imag if isinstance(value, np.complexfloating) else square

        return type(zero)(math.sqrt(add_up(items.size, term, zero)))

    return result and norm


@implements("math.dist")
def _choose_dist(p: types.Type, q: types.Type) -> Any:
    def dist(p: Any, q: Any) -> Any:
        total = 0.0
        for x, y in zip(p, q, strict=True):
            total = math.hypot(total, np.float64(x) - np.float64(y))
        return total

    return dist


@implements("numpy.trace", "array.trace")
def _choose_trace(a: types.Type) -> Any:
    return lambda a: np.diagonal(a).sum()


@implements("numpy.fill_diagonal")
def _choose_fill_diagonal(a: types.Type, val: types.Type) -> Any:
    return lambda a, val: np.diagonal(a).fill(val)


def _eye(N: Any, M: Any = None, *, dtype: Any = np.float64) -> Any:
    out = np.zeros((N, N if M is None else M), dtype)
    np.fill_diagonal(out, 1)
    return out


implements("numpy.eye")(lambda N, M=None, *, dtype=None: _eye)
implements("numpy.identity")(lambda n, dtype=None: lambda n, dtype=np.float64: _eye(n, dtype=dtype))
