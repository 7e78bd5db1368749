"""The algorithms' arguments on the host: sequences, operators, initial values and scratch memory."""

from __future__ import annotations

import dataclasses
import enum
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from cupola import _cuda, cuda, types
from cupola.cuda._collectives.items import like, to_words, zero_of
from cupola.cuda.kernels._support import library_kernel

_KERNEL_LIBRARY = True


def _logical_and(a: Any, b: Any) -> bool:
    return bool(a) and bool(b)


def _logical_or(a: Any, b: Any) -> bool:
    return bool(a) or bool(b)


def _identity(a: Any) -> Any:
    return a


class OpKind(enum.Enum):
    """The usual operators. Any function that a kernel can call serves as well."""

    PLUS = enum.member(operator.add)
    MINUS = enum.member(operator.sub)
    MULTIPLIES = enum.member(operator.mul)
    DIVIDES = enum.member(operator.truediv)
    MODULUS = enum.member(np.fmod)
    EQUAL_TO = enum.member(operator.eq)
    NOT_EQUAL_TO = enum.member(operator.ne)
    GREATER = enum.member(operator.gt)
    LESS = enum.member(operator.lt)
    GREATER_EQUAL = enum.member(operator.ge)
    LESS_EQUAL = enum.member(operator.le)
    LOGICAL_AND = enum.member(_logical_and)
    LOGICAL_OR = enum.member(_logical_or)
    LOGICAL_NOT = enum.member(operator.not_)
    BIT_AND = enum.member(operator.and_)
    BIT_OR = enum.member(operator.or_)
    BIT_XOR = enum.member(operator.xor)
    BIT_NOT = enum.member(operator.invert)
    IDENTITY = enum.member(_identity)
    NEGATE = enum.member(operator.neg)
    MINIMUM = enum.member(min)
    MAXIMUM = enum.member(max)


class SortOrder(enum.Enum):
    """Which way to sort."""

    ASCENDING = 0
    DESCENDING = 1


class Determinism(enum.Enum):
    """How alike the roundings of two reductions must be."""

    NOT_GUARANTEED = 0
    RUN_TO_RUN = 1
    GPU_TO_GPU = 2


class DoubleBuffer:
    """Two arrays, both of which a sort may use. Afterwards `current()` has the result."""

    def __init__(self, d_current: Any, d_alternate: Any) -> None:
        self.d_buffers, self.selector = [d_current, d_alternate], 0

    def current(self) -> Any:
        """The array that holds the data."""
        return self.d_buffers[self.selector]

    def alternate(self) -> Any:
        """The other one."""
        return self.d_buffers[1 - self.selector]


def gpu_struct(field_dict: Any, name: str = "AnonymousStruct") -> type:
    """A frozen dataclass with a `dtype`, from an annotated class, a structured dtype or a dictionary of types."""
    if isinstance(field_dict, type):
        made: Any = dataclasses.dataclass(field_dict, frozen=True)  # type: ignore[call-overload]
    else:
        given = {each: field_dict[each] for each in getattr(field_dict, "names", field_dict)}
        nested = (isinstance(each, dict) or getattr(each, "names", None) for each in given.values())
        fields = [
            (key, gpu_struct(of, key) if inner else of) for (key, of), inner in zip(given.items(), nested, strict=True)
        ]
        made = dataclasses.make_dataclass(name, fields, frozen=True)
    made.dtype = cuda.dtype_of(made)
    return made  # type: ignore[no-any-return]


class Iterator:
    """The base of the sequences that are worked out as they are read."""

    def _length(self) -> int | None:
        """None if it has no end."""
        return None


def length_of(items: Any) -> int | None:
    """Of an array or an iterator."""
    return items._length() if isinstance(items, Iterator) else len(items)


def count_of(name: str, count: Any) -> int:
    """A number of items."""
    if operator.index(count) < 0:
        raise ValueError(f"{name} cannot be negative, and is {count}")
    return operator.index(count)


def array(name: str, given: Any, least: int = 0) -> Any:
    """The argument `name` as a device array of one axis, with at `least` so many items."""
    if isinstance(given, Iterator):
        raise TypeError(f"{name} must be a device array, not an iterator")
    return sequence(name, given, least)


def sequence(name: str, given: Any, least: int = 0) -> Any:
    """The same, or an iterator."""
    if not isinstance(given, Iterator):
        if type(given) is not cuda.DeviceNDArray and not _cuda.is_on_device(given):
            raise TypeError(f"{name} must be a device array or an iterator, not a {type(given).__name__}")
        given = given if type(given) is cuda.DeviceNDArray else cuda.as_cuda_array(given)
        if given.ndim != 1 and not given.flags["C_CONTIGUOUS"]:
            raise ValueError(f"{name} has {given.ndim} axes, and so must be contiguous")
        given = given if given.ndim == 1 else given.reshape(-1)
    if (length := length_of(given)) is not None and length < least:
        raise ValueError(f"{name} has {length} items, but {least} are needed")
    return given


def function(name: str, op: Any) -> Any:
    """The argument `name` as something that a kernel calls."""
    if not isinstance(op, OpKind) and not callable(op):
        raise TypeError(f"{name} must be a function or an OpKind, not a {type(op).__name__}")
    return op.value if isinstance(op, OpKind) else op


def _as_tuples(value: Any) -> Any:
    if isinstance(value, np.void):
        return tuple(_as_tuples(value[name]) for name in value.dtype.names)  # type: ignore[union-attr]
    return tuple(map(_as_tuples, value)) if isinstance(value, np.ndarray) else value


@functools.lru_cache(maxsize=256)
def _naming(of: types.Type) -> Any:
    return _cuda.Packed(types.NumberClass(of), b"")


@dataclasses.dataclass(frozen=True)
class _Typed:
    """A value that a launch passes as plain numbers, with the dtype that it has in the kernel."""

    numbers: Any
    dtype: Any

    def __getitem__(self, index: Any) -> Any:
        return like(zero_of(self.dtype), self.numbers)


def initial(name: str, given: Any) -> Any:
    """A sequence whose first item is the initial value, or None. Its type is that of all intermediate results."""
    if given is None or isinstance(given, Iterator) or (type(given) is not np.ndarray and _cuda.is_on_device(given)):
        return given if given is None else sequence(name, given, 1)
    if isinstance(given, np.ndarray):
        if given.size != 1:
            raise ValueError(f"{name} must have one item, not {given.size}")
        given = given.reshape(-1)[0]
    return _Typed(_as_tuples(given), _naming(types.from_dtype(given.dtype))) if isinstance(given, np.void) else (given,)


@cuda.jit(device=True)
def _words(items: Any) -> Any:
    return to_words(items[0])


def words_in(items: Any) -> int:
    """How many 32-bit words an item of the sequence has."""
    if isinstance(items, cuda.DeviceNDArray) and items.dtype.kind in "biufc":
        return -(-items.itemsize // 4)
    if isinstance(items, tuple) and isinstance(items[0], np.number):
        return -(-items[0].itemsize // 4)
    return len(_words._overload_of([items]).signature.return_type)


def scratch(count: int, dtype: Any, stream: Any) -> Any:
    """Memory for one call. The heap hands it out again once the stream has passed its last use."""
    return cuda.device_array(max(count, 1), dtype, stream=stream)


def kernel(threads: int, blocks: int = 1) -> Callable[[Any], Any]:
    """Makes a kernel whose launch is already as it should be, with `blocks` resident on each multiprocessor."""
    return functools.partial(library_kernel, remap=False, launch_bounds=(threads, blocks))


@kernel(256)
def _fill_with_zeros(items: Any, count: int) -> None:
    for i in range(cuda.grid(1), count, cuda.gridsize(1)):
        items[i] = 0


def clear(items: Any, count: int, stream: Any) -> Any:
    """Sets the first `count` items to zero, and gives the array."""
    _fill_with_zeros[min(max(blocks_for(count, 1024), 1), 2048), 256, stream](items, count)
    return items


def blocks_for(count: int, per_block: int) -> int:
    """The quotient, rounded up."""
    return -(-count // per_block)


def multiprocessors() -> int:
    """Of the current device."""
    return int(cuda.get_current_device().MULTIPROCESSOR_COUNT)
