"""C's structs and unions. Each is a dataclass that holds plain words, and its members are properties over those.

The properties run on the host and in kernels alike.
"""

from __future__ import annotations

import dataclasses
import keyword
import operator
import sys
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from cupola import types

_KERNEL_LIBRARY = True


class Aggregate:
    """The base of the classes that `struct` and `union` make."""

    _word_: Any
    _size_: int
    _members_: tuple[str, ...]

    @classmethod
    def from_buffer_copy(cls, source: Any) -> Self:
        """An instance with the bytes of `source`, such as an item of an array of the class."""
        data = np.frombuffer(bytes(memoryview(source)), np.uint8)
        if data.size != cls._size_:
            raise ValueError(f"{cls.__name__} has {cls._size_} bytes, not {data.size}")
        made = cls()
        _bytes_of(made)[:] = data
        return made

    def __bytes__(self) -> bytes:
        return _bytes_of(self).tobytes()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)}' for name in self._members_)})"

    def __getstate__(self) -> dict[str, Any]:
        return {"_bytes_": _bytes_of(self).copy()}


def _bytes_of(instance: Aggregate) -> Any:
    if "_bytes_" not in vars(instance):
        vars(instance)["_bytes_"] = np.zeros(instance._size_, np.uint8)
    return vars(instance)["_bytes_"]


def _words_of(instance: Aggregate) -> tuple[Any, ...]:
    return tuple(_bytes_of(instance).view(instance._word_))


def _set_words(instance: Aggregate, words: tuple[Any, ...]) -> None:
    _bytes_of(instance).view(instance._word_)[:] = words


def _read(owner: Aggregate, offset: int, dtype: Any, shape: tuple[int, ...]) -> Any:
    """A number; or an array or an instance that shares the owner's memory."""
    if not isinstance(dtype, type):
        return np.ndarray(shape, types.as_dtype(dtype), _bytes_of(owner), offset)[()]
    inner = dtype()
    vars(inner)["_bytes_"] = _bytes_of(owner)[offset : offset + inner._size_]
    return inner


def _write(owner: Aggregate, offset: int, dtype: Any, shape: tuple[int, ...], value: Any) -> None:
    if isinstance(dtype, type):
        if not isinstance(value, dtype):
            raise TypeError(f"cannot store a {type(value).__name__} in a {dtype.__name__}")
        _bytes_of(_read(owner, offset, dtype, shape))[:] = _bytes_of(value)  # type: ignore[arg-type]
        return
    if isinstance(dtype, types.Integer):
        value = np.array(np.array(value, object) % 2**64, np.uint64)
    np.ndarray(shape, types.as_dtype(dtype), _bytes_of(owner), offset)[...] = value


_read._builtin_name = "member.read"  # type: ignore[attr-defined]
_write._builtin_name = "member.write"  # type: ignore[attr-defined]


def _whole_member(offset: int, dtype: Any, shape: tuple[int, ...]) -> property:
    is_integer = isinstance(dtype, types.Integer) and not shape

    def store(self: Any, value: Any) -> None:
        _write(self, offset, dtype, shape, operator.index(value) if is_integer else value)

    return property(lambda self: _read(self, offset, dtype, shape), store)


def _bit_field(offset: int, dtype: Any, shift: int, width: int) -> property:
    # In the arithmetic of int64, where a mask of all 64 bits is -1.
    mask = (1 << width) - 1 if width < 64 else -1
    sign = 1 << width - 1 if dtype.signed and width < 64 else 0
    unit, number = types.Integer.from_bitwidth(dtype.bitwidth), types.as_dtype(dtype).type

    def load(self: Any) -> Any:
        bits = int(_read(self, offset, unit, ())) >> shift & mask
        return number(np.int64((bits ^ sign) - sign))

    def store(self: Any, value: Any) -> None:
        old = int(_read(self, offset, unit, ()))
        _write(self, offset, unit, (), old ^ ((old >> shift ^ operator.index(value)) & mask) << shift)

    return property(load, store)


class _Member(NamedTuple):
    name: str | None
    dtype: Any
    shape: tuple[int, ...]
    width: int | None


def _member(given: Any) -> _Member:
    if not isinstance(given, tuple | list) or len(given) not in (2, 3):
        raise TypeError(f"a member is a name, a type and perhaps a number of bits, not {given!r}")
    name, of, width = given[0], given[1], given[2] if len(given) > 2 else None
    is_name = isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)
    if not is_name and (name is not None or width is None):
        raise ValueError(f"{name!r} cannot be the name of a member")
    if is_name and (name[0] == name[-1] == "_" or hasattr(Aggregate, name)):
        raise ValueError(f"the name {name} is reserved")
    shape: tuple[int, ...] = ()
    if not (isinstance(of, type) and issubclass(of, Aggregate)):
        of = types.as_type(of)
        if isinstance(of, types.UniTuple):
            shape, of = (of.count,), of.dtype
        if not isinstance(of, types.Number | types.Boolean):
            raise TypeError(f"the member {name} is {of}, and not a number, a UniTuple of numbers, a struct or a union")
    if width is not None:
        if shape or not isinstance(of, types.Integer):
            raise TypeError(f"the member {name} has a number of bits, so it must be an integer")
        if not (name is not None) <= (width := operator.index(width)) <= of.bitwidth:
            raise ValueError(f"the member {name} is {of}, and cannot have {width} bits")
    return _Member(name, of, shape, width)


def _round_up(number: int, step: int) -> int:
    return number + -number % step


def _lay_out(members: Iterable[_Member], overlap: bool) -> tuple[dict[str, property], int, int]:
    """The properties, the size and the alignment, by the rules of the System V ABI, which CUDA C++ has on Linux."""
    properties, end, alignment = dict[str, property](), 0, 1
    for name, of, shape, width in members:
        if name in properties:
            raise ValueError(f"there are two members named {name}")
        item, start = types.as_dtype(of), 0 if overlap else end
        step = 8 * item.alignment
        if not width or start % step + width > step:
            start = _round_up(start, step)
        end = max(end, start + (8 * np.dtype((item, shape)).itemsize if width is None else width))
        if name is not None:
            offset, alignment = start // step * item.alignment, max(alignment, item.alignment)
            properties[name] = (
                _bit_field(offset, of, start % step, width) if width else _whole_member(offset, of, shape)
            )
    if not properties or not end:
        raise ValueError("a struct or a union needs a member")
    return properties, _round_up(end, 8 * alignment) // 8, alignment


def _initialiser(names: Iterable[str]) -> Any:
    """It is written out, since kernels take no `**keywords`."""
    lines = [f"def __init__(_self_, {', '.join(f'{name}=None' for name in names)}):"]
    lines += (f"    if {name} is not None: _self_.{name} = {name}" for name in names)
    namespace: dict[str, Any] = {"_KERNEL_LIBRARY": True, "__name__": __name__}
    exec("\n".join(lines), namespace)
    return namespace["__init__"]


def _make(name: str, members: Sequence[Any], overlap: bool) -> Any:
    if not isinstance(name, str) or isinstance(members, str):
        raise TypeError(f"expected a list of members and then a name, not {members!r} and {name!r}")
    properties, size, alignment = _lay_out(map(_member, members), overlap)
    word, count = np.dtype(f"u{alignment}").type, size // alignment
    namespace = {
        **properties,
        "__annotations__": {"_words_": types.UniTuple(types.as_type(word), count)},
        "__init__": _initialiser(properties),
        "__module__": sys._getframe(2).f_globals.get("__name__", "__main__"),
        "_members_": tuple(properties),
        "_size_": size,
        "_word_": word,
        "_words_": (word(0),) * count,
    }
    made: Any = dataclasses.dataclass(type(name, (Aggregate,), namespace), init=False, repr=False)
    made._words_ = property(_words_of, _set_words)
    return made


def struct(fields: Sequence[Sequence[Any]], name: str | None = None) -> Any:
    """A class with the layout of a C struct. Its instances start as zeros, and take their members as arguments.

    Args:
        fields: For each member its name and its type: a number, a `UniTuple` of numbers, a struct or a union. A third
            item makes an integer a bit field of that many bits, which may be padding with the name None.
        name: The name of the class.
    """
    return _make("struct" if name is None else name, fields, overlap=False)


def union(variants: Sequence[Sequence[Any]], name: str | None = None) -> Any:
    """As `struct`, but all members start at the first byte, so that each sees the bits of the others."""
    return _make("union" if name is None else name, variants, overlap=True)
