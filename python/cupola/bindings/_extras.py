"""What cuda.bindings has beyond the libraries' own functions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from cupola import _bindings
from cupola.bindings._api import Api
from cupola.bindings._names import CONSTRUCTORS, DTYPES
from cupola.bindings._rows import dtype_of
from cupola.bindings._signatures import STATUS_TYPES


def get(view: Api, name: str, checked: bool) -> Any:
    if name == "sizeof":
        return sizeof
    if name == "check_status":
        return partial(_check_status, view)
    if name == "op_status_error":
        return partial(_status_in_words, view)
    if name in DTYPES:
        return dtype_of(view.types, DTYPES[name])
    if name.endswith("Error"):
        from cupola.bindings import _errors, _nvml_errors

        return _nvml_errors.CLASSES.get(name) or getattr(_errors, name)
    function = _constructor(view, name) if name in CONSTRUCTORS else _bindings.runtime_version
    if checked or name.startswith("make_"):
        return function
    success = view.types.get(STATUS_TYPES[view.api])(0)
    return wraps(function)(lambda *args, **keywords: (success, function(*args, **keywords)))


def sizeof(objType: Any) -> int:
    """The size in bytes of a struct or a handle class."""
    if isinstance(objType, type) and issubclass(objType, _bindings.Record):
        return memoryview(objType()).nbytes
    if not isinstance(objType, type) or not hasattr(objType, "_layout"):
        raise TypeError(f"sizeof() takes a struct or a handle class, not {objType!r}")
    return objType._layout[1]


def _check_status(view: Api, status: int) -> int:
    if status != 0:
        from cupola.bindings._failures import failure

        raise failure(view, "NVML", status)
    return 0


def _status_in_words(view: Api, status: int) -> str:
    member = view.types.get(STATUS_TYPES[view.api])._value2member_map_.get(abs(status))
    return f"unknown status {status}" if member is None else member.name.replace("_", " ").lower()


def _constructor(view: Api, name: str) -> Callable[..., Any]:
    import inspect

    type, fields = CONSTRUCTORS[name]
    signature = inspect.Signature([inspect.Parameter(each, inspect.Parameter.POSITIONAL_OR_KEYWORD) for each in fields])

    def construct(*args: Any, **keywords: Any) -> Any:
        given = signature.bind(*args, **keywords).arguments
        return view.types.get(type)(**{fields[argument]: value for argument, value in given.items()})

    construct.__signature__ = signature  # type: ignore[attr-defined]
    construct.__name__ = construct.__qualname__ = name
    return construct
