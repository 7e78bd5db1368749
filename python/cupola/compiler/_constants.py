"""Between Python objects and the compiler's constants: a type, and a number or some bytes for each of its parts."""

from __future__ import annotations

import contextlib
import enum
import functools
from collections.abc import Iterator
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from cupola import errors, types
from cupola._compiler import Type as Native
from cupola.compiler import _numba_registries, _overloads
from cupola.compiler._evaluated import host_function
from cupola.compiler._external import ExternFunction
from cupola.compiler._functions import Itself, NumbaKernel
from cupola.compiler._markers import builtin_name
from cupola.compiler._nested import Nested
from cupola.compiler._types import (
    class_details,
    class_to_native,
    from_native,
    number_to_native,
    record_to_native,
    to_native,
    tuple_to_native,
)
from cupola.types._annotations import fields_of, is_dataclass, is_named_tuple
from cupola.types._base import is_numba_type
from cupola.types._classes import declared_types
from cupola.types._conversion import from_ctypes
from cupola.types._vectors import Vector

Constant = tuple[Native, list[Any]]
_MAX_TUPLE_DEPTH = 64


def _object(value: Any, role: str, label: str = "", **more: Any) -> Constant:
    if not label:
        kind = "module" if isinstance(value, ModuleType) else "class" if isinstance(value, type) else "function"
        name = getattr(value, "__name__", None)
        label = f"{kind} {name}" if isinstance(name, str) else f"a {type(value).__name__}"
    return Native("object", role=role, label=label, object=value, **more), []


def _number_parts(value: Any, of: types.Type) -> list[Any]:
    if isinstance(of, types.Complex):
        return [float(value.real), float(value.imag)]
    if isinstance(of, types.Float) and of.bitwidth == 8:
        return [int(value.view(np.uint8))]
    return [float(value) if isinstance(of, types.Float) else int(value)]


def _array(of: types.Array, data: bytes | int, shape: Any, strides: Any) -> Constant:
    native = to_native(of)
    return native, [data, *shape, *(strides if native.layout == "A" else ())]


def _host_array(array: np.ndarray[Any, Any]) -> Constant:
    order: Any = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
    element = types.from_dtype(array.dtype)
    return _array(types.Array(element, array.ndim, order, readonly=True), array.tobytes(order), array.shape, ())


def _numpy_scalar(value: Any) -> Constant:
    of = types.typeof(value)
    if isinstance(of, types.Record):
        return record_to_native(of, readonly=True), [value.tobytes()]
    if isinstance(of, types.NPDatetime | types.NPTimedelta):
        return to_native(of), [int(value.view(np.int64))]
    return to_native(of), _number_parts(value, of)


def _names_type(value: Any) -> bool:
    if isinstance(value, type):
        return issubclass(value, np.generic) or from_ctypes(value) is not None
    return isinstance(value, types.Type | np.dtype) or is_numba_type(value)


def _compile_time_object(value: Any) -> Constant:
    if isinstance(value, Itself):
        return _object(value.callable_, "function")
    if (name := builtin_name(value)) is not None:
        return _object(value, "reading" if getattr(value, "_is_reading", False) else "builtin", name)
    if _names_type(value):
        return Native("object", [to_native(types.as_type(value))], role="type", object=value), []
    if isinstance(value, BaseException):
        return _object(value, "exception", f"{type(value).__name__}: {value}")
    if isinstance(value, type) and issubclass(value, BaseException):
        return _object(value, "exception", value.__name__)
    if callable(value) and (_overloads.is_overloaded(value) or _numba_registries.call_of(value)):
        return _object(value, "overloaded", f"{getattr(value, '__name__', 'the function')}()")
    if is_named_tuple(value) or is_dataclass(value):
        return class_to_native(value), []
    if isinstance(value, ExternFunction):
        return _object(value, "external", f"{value.name}()")
    if isinstance(value, FunctionType):
        return _object(value, "function")
    if (kernel := NumbaKernel.of(value)) is not None:
        return _object(kernel, "function", f"function {kernel.py_func.__name__}")
    is_jitted = not isinstance(value, ModuleType | type) and isinstance(getattr(value, "py_func", None), FunctionType)
    return _object(value, "function" if is_jitted else "other")


def to_constant(value: Any, keep_alive: list[Any], depth: int = 0) -> Constant:
    """What `value` is in a kernel. Device arrays are captured by address, and so added to `keep_alive`."""
    if value is None:
        return Native("none"), []
    if isinstance(value, enum.Enum):
        native, (_, parts) = to_native(types.typeof(value)), to_constant(value.value, keep_alive, depth + 1)
        parts = [value.value.encode() + b"\0"] if isinstance(value.value, str) else parts
        if not parts or len(parts) != len(native.parts):
            raise TypeError(f"the values of the enumeration {type(value).__name__} are not numbers or strings")
        return native, parts
    if isinstance(value, str | bytes):
        return Native("text" if isinstance(value, str) else "bytes", label=value), []
    if isinstance(value, np.generic):
        return _numpy_scalar(value)
    if isinstance(value, float | complex) or (isinstance(value, int) and -(2**63) <= value < 2**64):
        of = types.typeof(value)
        return number_to_native(of, weak=of is not types.uint64), _number_parts(value, of)
    if isinstance(value, int):
        return _object(value, "big_integer", f"an integer of {value.bit_length()} bits")
    if isinstance(value, Vector):
        return to_native(value.type), [
            part for item in np.ravel(np.asarray(value)) for part in _number_parts(item, value.type.dtype)
        ]
    if isinstance(value, tuple | slice) and not isinstance(value, Itself):
        if depth > _MAX_TUPLE_DEPTH:
            raise ValueError(f"tuples can be nested at most {_MAX_TUPLE_DEPTH} deep")
        items = tuple(tuple.__iter__(value)) if isinstance(value, tuple) else (value.start, value.stop, value.step)
        if isinstance(value, slice):
            items = tuple(None if bound is None else bound.__index__() for bound in items)
        natives, parts = _joined([to_constant(item, keep_alive, depth + 1) for item in items])
        return tuple_to_native(natives, type(value)) if isinstance(value, tuple) else Native("slice", natives), parts
    if isinstance(value, range):
        return Native("range", [to_native(types.int64)]), [value.start, value.stop, value.step]
    if isinstance(value, np.ndarray):
        return _host_array(value)
    if not isinstance(value, type | ModuleType) and (interface := getattr(value, "__cuda_array_interface__", None)):
        keep_alive.append(value)
        of = types.typeof(value)
        if isinstance(of, types.Array):
            return _array(of, interface["data"][0], interface["shape"], interface.get("strides"))
        return to_native(of), [interface["data"][0]]
    if is_dataclass(type(value)) and not hasattr(value, "py_func"):
        with contextlib.suppress(errors.TypingError, TypeError, ValueError, AttributeError):
            return _instance(value, keep_alive, depth)  # If it cannot be one, its attributes can still be read.
    if isinstance(value, MethodType) and builtin_name(value) is None:
        return _bound(value.__func__, [value.__self__], keep_alive)
    if isinstance(value, functools.partial) and not value.keywords:
        return _bound(value.func, list(value.args), keep_alive)
    return _compile_time_object(value)


def _joined(members: list[Constant]) -> tuple[list[Native], list[Any]]:
    return [native for native, _ in members], [part for _, parts in members for part in parts]


def _instance(value: Any, keep_alive: list[Any], depth: int) -> Constant:
    if depth > _MAX_TUPLE_DEPTH:
        raise errors.UnsupportedError(f"instances can be nested at most {_MAX_TUPLE_DEPTH} deep")
    cls: type = type(value)
    members = []
    for name, declared in zip(fields_of(cls), declared_types(cls), strict=True):
        field = getattr(value, name)
        keeps = field is None or declared is None or isinstance(declared, types.PythonNumber)
        members.append(to_constant(field if keeps else declared.cast_python_value(field), keep_alive, depth + 1))  # type: ignore[union-attr]
    natives, parts = _joined(members)
    return Native("structure", natives, **class_details(type(value))), parts


def _bound(function: Any, arguments: list[Any], keep_alive: list[Any]) -> Constant:
    bound = to_constant(function, keep_alive)
    for argument in arguments:
        natives, parts = _joined([bound, to_constant(argument, keep_alive)])
        bound = Native("method", natives), parts
    return bound


def _nested_function(source: Nested, captures: tuple[Any, ...], defaults: tuple[Any, ...]) -> Any:
    cells = tuple(map(CellType, captures[: len(source.code.co_freevars)]))
    function = FunctionType(source.code, source.namespace, None, defaults, cells)
    # The code of a generator expression trusts that it is given an iterator.
    return (lambda iterable: function(iter(iterable))) if source.code.co_name == "<genexpr>" else function


def _rebuild(native: Native, parts: Iterator[Any]) -> Any:
    kind = native.kind
    if kind in ("tuple", "slice"):
        members = [_rebuild(member, parts) for member in native.members]
        if native.label == b"list" and native.object is None:
            return members
        return tuple.__new__(native.object or tuple, members) if kind == "tuple" else slice(*members)
    if kind == "object" and native.role == "type" and native.object is None:
        return types.as_dtype(from_native(native.members[0]))
    match kind:
        case "none":
            return None
        case "closure":
            return _nested_function(native.object, *(_rebuild(member, parts) for member in native.members))
        case "object" if native.label == b"typeof" and native.members:
            return from_native(native.members[0])
        case "text" | "bytes":
            return native.label.decode() if kind == "text" else native.label
        case "object":
            return host_function(native.label.decode()) if native.object is None else native.object
        case "structure" if native.object is not None:
            instance = object.__new__(native.object)
            for name, member in zip(fields_of(native.object), native.members, strict=True):
                object.__setattr__(instance, name, _rebuild(member, parts))
            return instance
        case "vector":
            return from_native(native).cast_python_value(
                [_rebuild(native.members[0], parts) for _ in range(native.count)]
            )
        case "method":
            function, *bound = (_rebuild(member, parts) for member in native.members)
            return functools.partial(function, *bound)
        case "range":
            return range(next(parts), next(parts), next(parts))
        case "enumeration":
            return native.object(_rebuild(native.members[0], parts))
        case "integer":
            return next(parts) if native.signed else next(parts) % 2 ** int(native.name[4:])
        case "boolean" | "real":
            return bool(next(parts)) if kind == "boolean" else next(parts)
        case "complex":
            return complex(next(parts), next(parts))
        case "datetime" | "timedelta":
            return from_native(native).cast_python_value(next(parts))
    raise TypeError(f"a value of type {native.name} does not exist at compile time")


def from_constant(native: Native, parts: list[Any]) -> Any:
    """The Python object for a constant."""
    return _rebuild(native, iter(parts))
