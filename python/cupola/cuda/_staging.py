"""Launches whose arguments need Python first: host data, extensions, and the rarer kinds of value."""

from __future__ import annotations

import contextlib
import enum
import sys
from collections.abc import Callable, Collection
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from cupola import _cuda, types
from cupola.compiler import _numba_registries
from cupola.cuda import _handlers, _values
from cupola.cuda._host_arguments import HostValue, download, upload
from cupola.cuda.args import ArgHint, InOut
from cupola.cuda.cudadrv import devicearray
from cupola.cuda.cudadrv._streams import default_stream
from cupola.errors import TypingError
from cupola.types._annotations import is_dataclass
from cupola.types._classes import declared_types

_READ_NATIVELY = (int, float, complex, bool, type(None), devicearray.DeviceNDArray, devicearray.DeviceRecord)
_DEFAULT_STREAM = default_stream()  # With it, copies are only queued, and one wait at the end covers them all.


class ArgumentError(TypingError, TypeError):
    """A kernel cannot take such a value."""


class _Whole(NamedTuple):
    """A tuple, an instance or a function of which some members are not on the device yet."""

    whole: Any
    members: list[Any]


def launch(launcher: Any, values: list[Any], keywords: tuple[str, ...], extensions: list[Any]) -> None:
    """Launches with `values`, of which the last are named by `keywords`."""
    stream = launcher.stream
    afterwards: list[Callable[[], object]] = []
    if extensions:
        signatures = launcher.dispatcher.declared_signatures
        is_declared = len(signatures) == 1 and len(signatures[0].args) == len(values) and not keywords
        pairs = zip(values, signatures[0].args if is_declared else [None] * len(values), strict=True)
        values = [_handlers.apply(value, declared, extensions, stream, afterwards) for value, declared in pairs]
    hosts: list[HostValue] = []
    values = [_prepare(value, InOut, hosts) for value in values]
    is_alone = not any(map(_is_on_device, values))
    queue = stream or _DEFAULT_STREAM
    if hosts:
        upload(hosts, queue)
    values = list(map(_finish, values))

    for callback in launcher.pre_launch_callbacks:
        callback(launcher.dispatcher._overload_of(values, keywords), launcher)
    positional = len(values) - len(keywords)
    unchanged = launcher._launch_prepared(*values[:positional], **dict(zip(keywords, values[positional:], strict=True)))
    if hosts:
        download(hosts, unchanged, queue, is_alone)
    for retrieve in afterwards:
        retrieve()


def prepare_on_device(values: Any) -> list[Any]:
    """The values as the launcher reads them. Raises TypeError for host data."""
    hosts: list[HostValue] = []
    prepared = [_prepare(value, InOut, hosts) for value in values]
    if hosts:
        raise TypeError("a graph cannot copy a host argument in and back: pass a device array")
    return list(map(_finish, prepared))


def _prepare(value: Any, hint: type[ArgHint], hosts: list[HostValue], depth: int = 0) -> Any:
    if type(value) in _READ_NATIVELY or isinstance(value, _cuda.Packed | _cuda.Composite):
        return value
    if isinstance(value, ArgHint):
        return _prepare(value.value, type(value), hosts, depth)
    if depth == 64:
        raise ValueError("tuples and instances can be nested at most 64 deep")
    if isinstance(value, _handlers.Members):
        return _Whole(value.of, [_prepare(member, hint, hosts, depth + 1) for member in value.members])
    if isinstance(value, tuple):
        return _Whole(type(value), [_prepare(member, hint, hosts, depth + 1) for member in tuple.__iter__(value)])
    if isinstance(value, FunctionType):
        return _prepare_function(value, hint, hosts, depth)
    cls: type = type(value)
    if is_dataclass(cls) and (found := _cuda.members_of(value, depth)):
        given = map(_as_field, (member for member, _ in found[1]), declared_types(cls))
        return _Whole(cls, [_prepare(member, hint, hosts, depth + 1) for member in given])
    if isinstance(value, np.void) and value.dtype.names is not None:
        host: Any = value
    elif type(value) is not np.ndarray and _cuda.is_on_device(value):
        return value
    elif isinstance(value, np.ndarray) or (hasattr(type(value), "__dlpack__") and not isinstance(value, np.generic)):
        host = devicearray.host_array(value)
    else:
        return pack(value)
    hosts.append(HostValue(host, hint))
    return hosts[-1]


def _as_field(value: Any, declared: Any) -> Any:
    is_vector = isinstance(declared, types.VectorBase) and isinstance(value, np.ndarray | list)
    return declared.cast_python_value(value) if is_vector else value


def _prepare_function(function: FunctionType, hint: type[ArgHint], hosts: list[HostValue], depth: int) -> Any:
    """One that reads what cannot be passed, such as a dictionary, is compiled as it is, with all that frozen."""
    if found := _cuda.members_of(function, depth):
        own: list[HostValue] = []
        with contextlib.suppress(ArgumentError):
            members = [
                _fixed(each) if is_constant else _prepare(each, hint, own, depth + 1) for each, is_constant in found[1]
            ]
            hosts += own
            return _Whole(found[0], members)
    return _fixed(function)


def _fixed(value: Any) -> Any:
    return _cuda.Packed(types.Opaque(value), b"")


def _is_on_device(value: Any) -> bool:
    if isinstance(value, _Whole):
        return any(map(_is_on_device, value.members))
    return not isinstance(value, (HostValue, int, float, complex, np.generic, type(None), _cuda.Packed))


def _finish(value: Any) -> Any:
    if isinstance(value, _Whole):
        return _cuda.Composite(value.whole, tuple(map(_finish, value.members)))
    if isinstance(value, HostValue):
        readonly = not value.writeable and isinstance(value.host, np.ndarray)
        return value.device._as_readonly() if readonly else value.device
    return value


def pack(value: Any) -> Any:
    """A value that is no array and no tuple, as the launcher reads it."""
    if (condition := getattr(value, "__cuda_graph_condition__", None)) is not None:
        return np.uint64(condition)
    if (ctypes := sys.modules.get("ctypes")) and isinstance(value, ctypes._SimpleCData):
        return np.uint64(value.value or 0) if isinstance(value, ctypes.c_void_p) else np.asarray(value)[()]
    if type(value).__module__.startswith(("cupola._handles", "cupola.bindings")) and not isinstance(value, enum.Enum):
        return np.uint64(int(value))
    if isinstance(value, str):
        return _cuda.Packed(types.literal(str(value)), b"")
    try:
        found = types.typeof(value)
    except ValueError as error:
        advice = "pass an array or a tuple" if isinstance(value, Collection) else "a class must be a @dataclass"
        if _numba_registries.registered_type(value) is not None:
            advice = "give cuda.jit the library's argument handler, among its extensions"
        raise ArgumentError(f"a kernel cannot take a {type(value).__name__} as an argument: {advice}") from error
    if isinstance(found, types.Opaque):
        return _cuda.Packed(found, b"")
    if isinstance(found, types.TensorMap):
        return value
    if isinstance(found, (types.Number, types.Boolean)):
        return types.as_dtype(found).type(value)
    if isinstance(found, (types.EnumMember, types.NPDatetime, types.NPTimedelta)):
        return _cuda.Packed(found, _bytes_of(value))
    raise ArgumentError(f"a kernel cannot take a value of type {found} as an argument")


def _bytes_of(value: Any) -> bytes:
    """A number or a date; or an enum member or a tuple of such, without padding."""
    if isinstance(value, enum.Enum):
        if isinstance(value.value, str):
            raise ArgumentError(
                f"a kernel cannot take {value} as an argument, since its value is a string: use a global"
            )
        return _bytes_of(value.value)
    if isinstance(value, tuple):
        return b"".join(map(_bytes_of, value))
    return np.asarray(value, types.as_dtype(types.typeof(value))).tobytes()


def description_of(value: Any, is_for_tiles: bool = False) -> Any:
    """What the launcher says of an argument."""
    hosts: list[HostValue] = []
    prepared = _prepare(value, InOut, hosts)
    for each in hosts:  # A stand-in with the layout that the copy would have.
        each.device = devicearray.auto_device(each.host, copy=False)[0]
    return _cuda.describe(_finish(prepared), is_for_tiles)


def describe(value: Any) -> _values.Value:
    """An argument as a launch reads it."""
    return _values.read_values(description_of(value))[0]
