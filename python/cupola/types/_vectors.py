"""Small vectors and matrices: their types, and their values on the host."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from cupola._pickling import versioned
from cupola.types._base import Type, checked_count, checked_type, host_dtype, is_numba_type

_C_NAMES = {
    **{"int8": "char", "int16": "short", "int32": "int", "int64": "long longlong"},
    **{"uint8": "uchar", "uint16": "ushort", "uint32": "uint", "uint64": "ulong ulonglong"},
    **{"float16": "half", "float32": "float", "float64": "double"},
}


class VectorBase(Type):
    """The base of the vector and matrix types: numbers of type `dtype` in a fixed `shape`, held in registers."""

    dtype: Type
    shape: tuple[int, ...]

    def __call__(self, *args: Any) -> Any:
        """A value, from what makes one in a kernel. With types, a signature."""
        if all(isinstance(each, Type) or is_numba_type(each) for each in args):
            return super().__call__(*args)
        return self.cast_python_value(args[0] if len(args) == 1 else np.concatenate([np.ravel(each) for each in args]))

    def cast_python_value(self, value: Any) -> Vector:
        items = np.asarray(value).astype(host_dtype(self.dtype))
        if items.ndim and items.shape not in (self.shape, (np.prod(self.shape),)):
            raise ValueError(f"{self} cannot be made of {items.size} numbers in the shape {items.shape}")
        return _as_vector(items.reshape(self.shape) if items.ndim else np.full(self.shape, items))  # type: ignore[no-any-return]


class VectorType(VectorBase):
    """One to four numbers with the fields x, y, z and w, such as `float32x4`."""

    def __init__(self, dtype: Type, count: int) -> None:
        self.dtype = self.base_type = checked_type(dtype)
        self.count = self.num_elements = checked_count(count, "the length of a vector")
        self.shape = (self.count,)
        self.attr_names = tuple("xyzw"[: self.count])
        self.name = f"{self.dtype}x{self.count}"

    def _arguments(self) -> tuple[Any, ...]:
        return self.dtype, self.count

    @property
    def aliases(self) -> list[str]:
        """Its names in CUDA C++, such as "float4"."""
        return [f"{name}{self.count}" for name in _C_NAMES.get(self.dtype.name, "").split()]

    @property
    def user_facing_object(self) -> VectorType:
        """What a kernel calls to make a vector: the type itself."""
        return self


class MatrixType(VectorBase):
    """A matrix such as `float32x3x4`, which has three rows of four numbers."""

    def __init__(self, dtype: Type, rows: int, columns: int) -> None:
        self.dtype = checked_type(dtype)
        self.shape = checked_count(rows, "the number of rows"), checked_count(columns, "the number of columns")
        self.name = f"{self.dtype}x{rows}x{columns}"

    def _arguments(self) -> tuple[Any, ...]:
        return self.dtype, *self.shape


def _element(position: int) -> property:
    def read(self: Vector) -> Any:
        if len(self.shape) > 1 or position >= len(self):
            raise AttributeError(f"a {self.type} has no element {'xyzw'[position]}")
        return self[position]

    return property(read)


def _as_array(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, Vector) else value


def _as_vector(result: Any) -> Any:
    """What NumPy gave, as a vector if it can be one."""
    if not isinstance(result, np.ndarray) or result.dtype.kind not in "biuf":
        return result
    if result.ndim not in (1, 2) or not all(0 < extent <= 4 for extent in result.shape):
        return result
    make: Any = VectorType if result.ndim == 1 else MatrixType
    return tuple.__new__(_value_class(make(result.dtype, *result.shape)), map(_as_vector, result))


class Vector(np.lib.mixins.NDArrayOperatorsMixin, tuple[Any, ...]):  # type: ignore[misc]
    """A vector or a matrix on the host: a tuple of its elements or rows, with the arithmetic of a NumPy array."""

    __slots__ = ()
    type: VectorBase
    x, y, z, w = map(_element, range(4))
    __eq__, __ne__, __hash__ = tuple.__eq__, tuple.__ne__, tuple.__hash__

    @property
    def shape(self) -> tuple[int, ...]:
        return self.type.shape

    def __repr__(self) -> str:
        return f"{self.type}({repr(np.asarray(self).tolist())[1:-1]})"

    def __reduce__(self) -> tuple[Any, ...]:
        return versioned(self.type, np.asarray(self))

    def __getitem__(self, index: Any) -> Any:
        return tuple.__getitem__(self, index) if isinstance(index, int) else _as_vector(np.asarray(self)[index])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"a {self.type} has no attribute {name!r}")
        found = getattr(np.asarray(self), name)
        return functools.partial(_through_numpy, found) if callable(found) else _as_vector(found)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(list(self), dtype or host_dtype(self.type.dtype))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        if any(each is self for each in keywords.get("out", ())):  # As in `v += w`, which makes a new vector.
            del keywords["out"]
        result = _through_numpy(getattr(ufunc, method), *inputs, **keywords)
        return keywords["out"][0] if "out" in keywords else result

    def __array_function__(self, function: Callable[..., Any], classes: Any, args: Any, keywords: Any) -> Any:
        return _through_numpy(getattr(function, "_implementation", function), *args, **keywords)


def _through_numpy(function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    return _as_vector(function(*map(_as_array, args), **keywords))


@functools.cache
def _value_class(of: VectorBase) -> type[Vector]:
    """Each type has a class of its own, by which the launcher knows it."""
    return type(of.name, (Vector,), {"type": of, "__slots__": ()})
