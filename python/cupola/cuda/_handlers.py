"""Runs the argument handlers that a kernel has as its `extensions`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cupola import _cuda, types
from cupola._compiler import Type as Native
from cupola.compiler import _numba_registries
from cupola.compiler._types import from_native, to_native
from cupola.cuda.args import ArgHint
from cupola.errors import TypingError
from cupola.types._numba import Foreign, for_extension


class Members(NamedTuple):
    """A value of a library's type, as the members of its data model; or one of a class, already taken apart."""

    of: Foreign | type
    members: list[Any]


def _type_of(value: Any) -> types.Type:
    registered = _numba_registries.registered_type(value)
    try:
        return types.typeof(value) if registered is None else types.as_type(registered)
    except (TypeError, ValueError, TypingError):
        return types.Opaque(type(value))


def apply(value: Any, declared: Any, handlers: Sequence[Any], stream: Any, after: list[Callable[[], object]]) -> Any:
    """What the kernel takes for `value`. `declared` is the parameter's type, if there is just one."""
    given = (
        declared if isinstance(declared, Foreign) else _type_of(value.value if isinstance(value, ArgHint) else value)
    )
    found = first = for_extension(given)
    for handler in reversed(handlers):
        found, value = handler.prepare_args(found, value, stream=stream, retr=after)
    if found is first:
        return value
    if isinstance(given, Foreign):
        return _whole(given, types.as_type(found), value)
    if isinstance(value, (int, float, complex, np.number)):
        found = types.as_type(found)
        if isinstance(found, (types.CPointer, types.RawPointer, types.Number, types.Boolean)):
            return _scalar(found, value)
    return value


def _scalar(of: types.Type, value: Any) -> Any:
    if isinstance(of, types.CPointer | types.RawPointer):
        return _cuda.Packed(of, np.array(value, np.uint64).tobytes())
    return of(value)


def _leaves(of: types.Type, value: Any) -> Iterator[Any]:
    if isinstance(of, types.BaseTuple):
        for each in zip(of.types, value, strict=True):
            yield from _leaves(*each)
    elif isinstance(of, types.CPointer | types.RawPointer):
        yield np.uint64(value)
    else:
        yield of(value) if isinstance(of, types.Number | types.Boolean) else value


def _whole(foreign: Foreign, of: types.Type, value: Any) -> Any:
    """The handler has spelled the value out, in any nesting."""
    leaves = list(_leaves(of, value))[::-1]
    misfit = TypeError(f"the argument handler gives {of} for {foreign}, whose data model has other members")

    def take(native: Native) -> Any:
        if native.kind in ("foreign", "tuple"):
            members = list(map(take, native.members))
            return Members(native.object, members) if native.kind == "foreign" else tuple(members)
        if not leaves:
            raise misfit
        leaf, wanted = leaves.pop(), from_native(native)
        if isinstance(leaf, np.number | np.bool_) and native.kind not in ("array", "record"):
            return _scalar(wanted, leaf)
        if not _fits(types.typeof(leaf.value if isinstance(leaf, ArgHint) else leaf), wanted):
            raise misfit
        return leaf

    whole = take(to_native(foreign))
    if leaves:
        raise misfit
    return whole


def _fits(given: Any, wanted: Any) -> bool:
    if not (isinstance(given, types.Array) and isinstance(wanted, types.Array)):
        return bool(given == wanted)
    has_layout = wanted.layout in ("A", given.layout) or (given.ndim == 1 and given.layout != "A")
    return has_layout and (given.dtype, given.ndim) == (wanted.dtype, wanted.ndim) and given.readonly <= wanted.readonly
