"""Tells the launcher, once for each class or code, which members an instance or a function has."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from cupola import types
from cupola.compiler import _bytecode, _overloads
from cupola.compiler._markers import builtin_name
from cupola.types._annotations import fields_of

_ARRAY_PROTOCOLS = "__cuda_array_interface__", "__dlpack__", "_numba_type_"
_UNUSUAL = inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR


def field_names(instance: Any) -> tuple[str, ...] | None:
    """None if it is passed in some other way."""
    if isinstance(instance, enum.Enum):
        members = type(instance).__members__.values()
        return ("_value_",) if {type(each.value) for each in members} in ({int}, {float}) else None
    cls: type = type(instance)
    return None if any(hasattr(instance, name) for name in _ARRAY_PROTOCOLS) else tuple(fields_of(cls))


def _read_within(code: CodeType) -> Iterator[str]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from (*_bytecode.globals_read_by(inner), *_read_within(inner))


def global_names(function: FunctionType) -> tuple[str, ...] | None:
    """The globals that are passed with a plain function. None if it must count by its identity instead."""
    code, namespace = function.__code__, function.__globals__
    if builtin_name(function) or _overloads.is_overloaded(function) or namespace.get("_KERNEL_LIBRARY"):
        return None
    if code.co_kwonlyargcount or code.co_flags & _UNUSUAL or _bytecode.assigned_captures(code):
        return None
    # The functions inside it would freeze what they read, so that has to be no data.
    frozen = (namespace[name] for name in _read_within(code) if name in namespace)
    if not all(callable(value) or isinstance(value, ModuleType | types.Type) for value in frozen):
        return None
    return tuple(_bytecode.globals_read_by(code))
