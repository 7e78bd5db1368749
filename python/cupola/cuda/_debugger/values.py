"""From the words that a traced thread has reported to Python objects."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cupola import errors, types
from cupola._compiler import Type as Native
from cupola.compiler._constants import from_constant
from cupola.compiler._types import from_native

Memory = Callable[[int, int], memoryview | None]
"""The bytes at an address, if the thread can reach so many."""


class Unavailable:
    """Stands for a value that cannot be shown, and says why."""

    def __init__(self, what: str) -> None:
        self._what = what

    def __repr__(self) -> str:
        return f"<{self._what}>"


def _signed(word: int, bits: int = 64) -> int:
    return (word + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def _dtype(native: Native) -> np.dtype[Any]:
    if native.kind == "structure" and native.object is not None:
        return types.as_dtype(native.object)
    return types.as_dtype(from_native(native))


def _item(native: Native, words: Iterator[int]) -> Any:
    """One whose parts lie end to end in memory."""
    dtype = _dtype(native)
    size = dtype.itemsize // len(native.parts)
    data = b"".join((next(words) % 256**size).to_bytes(size, "little") for _ in native.parts)
    return np.frombuffer(data, dtype)[0]


def _view(memory: Memory, address: int, dtype: np.dtype[Any], shape: list[int], strides: list[int]) -> Any:
    if 0 in shape:
        return np.empty(shape, dtype)
    reaches = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    before = -sum(reach for reach in reaches if reach < 0)
    size = sum(map(abs, reaches)) + dtype.itemsize
    is_sane = min(shape, default=1) > 0 and before <= address and size < 2**63
    if not is_sane or (data := memory(address - before, size)) is None:
        return Unavailable(f"{dtype} array of shape {tuple(shape)} at {address:#x}, outside the thread's memory")
    return np.ndarray(shape, dtype, data, before, strides)


def _array(native: Native, words: Iterator[int], memory: Memory) -> Any:
    address, dtype = next(words), _dtype(native.members[0])
    shape = [_signed(next(words)) for _ in range(native.count)]
    if native.layout == "A":
        strides = [_signed(next(words)) for _ in shape]
    else:
        inner_first = slice(None, None, -1 if native.layout == "C" else 1)
        strides = list(itertools.accumulate(shape[inner_first], int.__mul__, initial=dtype.itemsize))[:-1][inner_first]
    view = _view(memory, address, dtype, shape, strides)
    if isinstance(view, Unavailable):
        return view
    view.flags.writeable = not native.readonly
    return view.view(np.recarray) if dtype.names else view


def _string(address: int, memory: Memory) -> str:
    letters = itertools.takewhile(lambda data: data and data[0], (memory(each, 1) for each in itertools.count(address)))
    return b"".join(filter(None, letters)).decode(errors="replace")


def _instance(native: Native, members: list[Any]) -> Any:
    instance = object.__new__(native.object)
    for (name, is_boxed), member in zip(native.fields, members, strict=True):
        object.__setattr__(instance, name, member[()] if is_boxed and isinstance(member, np.ndarray) else member)
    return instance


def _decode(native: Native, words: Iterator[int], memory: Memory) -> Any:
    def members() -> list[Any]:
        return [decode(member, words, memory) for member in native.members]

    match native.kind:
        case "boolean" | "integer" | "real" | "complex" | "packed_float" | "datetime" | "timedelta" | "chars":
            item = _item(native, words)
            return item.item() if item.dtype.kind in "biu" or item.dtype in (np.float64, np.complex128) else item
        case "array":
            return _array(native, words, memory)
        case "record":
            view = _view(memory, next(words), _dtype(native), [1], [0])
            if isinstance(view, Unavailable):
                return view
            return _instance(native, list(view[0])) if native.label else view.view(np.recarray)[0]
        case "tuple" if native.label == b"list" and native.object is None:
            return members()
        case "tuple":
            return tuple.__new__(native.object or tuple, members())
        case "structure" if native.object is not None:
            return _instance(native, members())
        case "optional":
            return members()[0] if next(words) & 1 else None
        case "enumeration":
            return native.object(*members())
        case "vector":
            return from_native(native).cast_python_value([members()[0] for _ in range(native.count)])
        case "slice":
            return slice(*members())
        case "range":
            return range(*map(_signed, words))
        case "pointer" | "tensor_map":
            return next(words)
        case "string":
            return _string(next(words), memory)
        case "none" | "text" | "bytes" | "object":
            return from_constant(native, [])
    return Unavailable(native.name)


def decode(native: Native, words: Iterator[int], memory: Memory) -> Any:
    """Takes one word for each part of the type. Arrays and records are views."""
    own = list(itertools.islice(words, len(native.parts)))
    try:
        return _decode(native, iter(own), memory)
    except (errors.NumbaError, ImportError, TypeError, ValueError) as error:
        return Unavailable(f"{native.name}: {error}")
