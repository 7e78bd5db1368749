"""Runs the arguments of `static_eval` and its like in Python.

What is known only at run time takes part as a symbol. The compiler gets back the steps by which the result is made.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable
from types import MethodType
from typing import Any, NoReturn

from cupola._compiler import Type as Native
from cupola.compiler._markers import Marker
from cupola.tile import _values
from cupola.tile._classes import Array, Tile
from cupola.tile._deferring import Deferred
from cupola.tile._errors import StaticException, TileError, TileStaticAssertionError, TileStaticEvalError, TileTypeError
from cupola.tile._markers import recorder
from cupola.types._annotations import is_dataclass

_MAX_ROUNDS = 1000
_MEMBER, _TUPLE = Marker("tile.member", ""), Marker("tuple.build", "")
_CONSTANT_KINDS = ("none", "boolean", "integer", "real", "text", "bytes", "slice", "range", "object")


class Symbol:
    """A value of the running kernel. Its type is known only if it was given, and not computed."""

    def __init__(self, owner: _Recording, place: int, native: Native | None = None) -> None:
        self._owner, self._place, self._native = owner, place, native

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._owner.call(getattr, self, name)

    def __getitem__(self, index: Any) -> Any:
        return self._owner.call(operator.getitem, self, index)

    def __call__(self, *args: Any, **keywords: Any) -> NoReturn:
        raise TileStaticEvalError(f"a function of the kernel cannot be called inside {self._owner.name}()")

    def _refuse(self) -> NoReturn:
        raise TileStaticEvalError(f"{self!r} has no value at compile time, and {self._owner.name}() needs one")

    __bool__ = __index__ = __float__ = __iter__ = _refuse

    def __repr__(self) -> str:
        return f"<{self._native.name if self._native else 'a computed value'}>"


class _TileSymbol(Symbol, Tile):
    def _element(self) -> Native:
        if self._native is None:
            raise AttributeError  # Then `__getattr__` records the question.
        return self._native.members[0] if self._native.kind == "tile" else self._native

    dtype = property(lambda self: _values.dtype_of(self._element()))
    shape = property(lambda self: self._element() and tuple(self._native.shape))
    ndim = property(lambda self: self._element() and len(self._native.shape))

    def __repr__(self) -> str:
        return f"<tile[{self.dtype}, {self.shape}]>" if self._native else "<a computed tile>"


def _recording_method(name: str, is_reflected: bool = False) -> Any:
    function = getattr(operator, f"__{name}__", divmod)
    return lambda self, *others: self._owner.call(function, *((*others, self) if is_reflected else (self, *others)))


for _name in "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift divmod".split():
    setattr(_TileSymbol, f"__{_name}__", _recording_method(_name))
    setattr(_TileSymbol, f"__r{_name}__", _recording_method(_name, is_reflected=True))
for _name in "eq ne lt le gt ge neg pos invert abs".split():
    setattr(_TileSymbol, f"__{_name}__", _recording_method(_name))


class _ArraySymbol(Symbol, Array):
    def __init__(self, owner: _Recording, place: int, native: Native, parts: list[Any]) -> None:
        super().__init__(owner, place, native)
        self._fixed = native.shape or [-1] * 2 * native.count
        for axis, length in enumerate(parts[1 : 1 + native.count]):
            self._fixed[axis] = self._fixed[axis] if length is None else length
        if native.layout == "C" and native.count:
            self._fixed[-1] = 1

    def _measures(self, name: str, first: int) -> tuple[Any, ...]:
        fixed = self._fixed[first : first + self.ndim]
        whole, index = self._owner.call(getattr, self, name), self._owner.call
        return tuple(each if each >= 0 else index(operator.getitem, whole, axis) for axis, each in enumerate(fixed))

    dtype = property(lambda self: _values.dtype_of(self._native.members[0]))
    ndim = property(lambda self: self._native.count)
    shape = property(lambda self: self._measures("shape", 0))
    strides = property(lambda self: self._measures("strides", self.ndim))

    def __repr__(self) -> str:
        return f"<array[{self.dtype}, ({', '.join('?' * self.ndim)})]>"


class _Recording:
    """The steps of one evaluation, as `frontend/tiles/python.cpp` takes them. The arguments are at place 0."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.steps: list[tuple[Any, ...]] = []

    def _add(self, *step: Any) -> int:
        self.steps.append(step)
        return len(self.steps)

    def call(self, callee: Any, /, *args: Any, **keywords: Any) -> Symbol:
        places = tuple(map(self.place_of, (*args, *keywords.values())))
        result = _TileSymbol(self, self._add(callee, places, tuple(keywords)))
        return (result[0], result[1]) if getattr(callee, "__name__", "") == "divmod" else result  # type: ignore[return-value]

    def call_builtin(self, callee: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Symbol:
        if not getattr(callee, "_is_arithmetic", False):
            raise TileStaticEvalError(f"{callee.__name__}() cannot be called inside {self.name}()")
        return self.call(callee, *args, **keywords)

    def place_of(self, value: Any) -> int:
        if isinstance(value, Symbol):
            if value._owner is not self:
                raise TileStaticEvalError(f"{value!r} belongs to another evaluation")
            return value._place
        if isinstance(value, MethodType) and isinstance(value.__self__, Symbol):
            return self.call(getattr, value.__self__, value.__name__)._place
        if not _holds_symbol(value):
            return self._add(value)
        if isinstance(value, tuple | list):
            return self.call(type(value) if hasattr(value, "_fields") else _TUPLE, *value)._place
        return self.call(type(value), **_values.fields(value))._place

    def receive(self, native: Native, parts: list[Any], place: Callable[[], int]) -> Any:
        """`parts` are None where they are not known."""
        if native.kind in ("tuple", "structure") or (native.kind, native.label) == ("handle", b"dict"):
            place = functools.cache(place)
            return _values.assemble(
                native,
                [
                    self.receive(*each, lambda index=index: self._add(_MEMBER, (place(), self._add(index)), ()))  # type: ignore[misc]
                    for index, each in enumerate(_values.split(native, parts))
                ],
            )
        if native.kind in _CONSTANT_KINDS and None not in parts:
            return _values.from_constant(native, parts)
        if native.kind == "array":
            return _ArraySymbol(self, place(), native, parts)
        is_tile = native.kind in ("tile", "boolean", "integer", "real", "packed_float")
        return (_TileSymbol if is_tile else Symbol)(self, place(), native)


def _holds_symbol(value: Any) -> bool:
    if is_dataclass(type(value)):
        value = list(_values.fields(value).values())
    return any(map(_holds_symbol, value)) if isinstance(value, tuple | list) else isinstance(value, Symbol)


def _static_eval(expression: Callable[[], Any]) -> Any:
    return expression()


def _static_iter(iterable: Callable[[], Any]) -> tuple[Any, ...]:
    given = iterable()
    if not hasattr(given, "__iter__") and not hasattr(given, "__getitem__"):
        raise TileTypeError(f"static_iter() takes an iterable, not {type(given).__name__}")
    items = tuple(itertools.islice(given, _MAX_ROUNDS + 1))
    if len(items) > _MAX_ROUNDS:
        raise TileStaticEvalError(f"static_iter() can take at most {_MAX_ROUNDS} items")
    return items


def _static_assert(condition: Callable[[], Any], message: Callable[[], Any] = lambda: None) -> None:
    holds = condition()
    if not isinstance(holds, bool):
        raise TileTypeError(f"the condition of static_assert() must be a constant boolean, not {holds!r}")
    if not holds:
        text = "" if (given := message()) is None else str(given)
        raise TileStaticAssertionError("Static assertion failed" + (text and f": {text}"))


def _static_exception(exception: Callable[[], Any]) -> NoReturn:
    raise exception()


_FORMS: dict[str, Any] = {
    "static_eval": _static_eval,
    "static_iter": _static_iter,
    "static_assert": _static_assert,
    "static_exception": _static_exception,
}


def evaluate(native: Native, parts: list[Any]) -> tuple[tuple[Any, ...], ...]:
    """The steps for a call. The type has its name, its arguments, and which of their parts are known."""
    recording = _Recording(name := native.label.decode())
    known = [part if is_known else None for part, is_known in zip(parts, native.shape, strict=True)]
    given = recording.receive(native.members[0], known, lambda: 0)
    is_deferred = bool(given) and isinstance(given[0], Deferred)
    arguments = given[0].bind(*given[1:]) if is_deferred else [lambda value=value: value for value in given]
    if not 1 <= len(arguments) <= _FORMS[name].__code__.co_argcount:
        raise TileTypeError(f"{name}() does not take {len(arguments)} arguments")
    token = recorder.set(recording.call_builtin)
    try:
        result = _FORMS[name](*arguments)
    except TileError:
        raise
    except Exception as error:
        raise StaticException(f"{name}() raised {type(error).__name__}{str(error) and ': '}{error}") from error
    finally:
        recorder.reset(token)
    recording.call(_MEMBER, recording.call(_TUPLE, result), 0)
    return tuple(recording.steps)
