"""How a Python object is known to be one of the compiler's builtins, and under which name."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_PREFIXES = {"builtins": "", "_operator": "operator."} | {
    name: f"{name}." for name in ("cmath", "copy", "dataclasses", "math")
}
_NUMPY_CLASSES = frozenset(
    "complexfloating datetime64 floating inexact integer number signedinteger timedelta64 unsignedinteger".split()
)
_NUMBA_NAMES = {
    **{name: name for name in "literal_unroll literally to_fixed_tuple trailing_zeros tuple_setitem".split()},
    "carray": "cuda.carray",
    "farray": "cuda.farray",
    "leading_zeros": "cuda.clz",
    "prange": "range",
    "typeof": "type",
}


def device_only(function: F, name: str) -> F:
    """A function that looks like `function` and raises when the host calls it."""

    @functools.wraps(function)
    def on_host(*args: Any, **keywords: Any) -> Any:
        raise NotImplementedError(f"{name} can be called only in a kernel or a device function")

    return on_host  # type: ignore[return-value]


def builtin(name: str) -> Callable[[F], F]:
    """Make a function stand for the builtin `name`. Its body is never run."""

    def decorate(function: F) -> F:
        stand_in = device_only(function, name)
        stand_in._builtin_name = name  # type: ignore[attr-defined]
        return stand_in

    return decorate


class Marker:
    """An object that stands for a builtin. A reading is one that gives a value wherever it is named."""

    def __init__(self, name: str, doc: str, is_reading: bool = False) -> None:
        self._builtin_name, self.__doc__, self._is_reading = name, doc, is_reading

    def __repr__(self) -> str:
        return f"<{self._builtin_name}, which has a value only in a kernel>"


def builtin_name(value: Any) -> str | None:
    """The name under which the table of builtins, or the library, knows `value`."""
    if value is Ellipsis or value is NotImplemented:
        return repr(value)
    if isinstance(own := getattr(value, "_builtin_name", None), str):
        return own
    name, module = getattr(value, "__name__", None), getattr(value, "__module__", None)
    if not callable(value) or not isinstance(name, str):
        return None
    if module in _PREFIXES and getattr(sys.modules[module], name, None) is value:
        return None if isinstance(value, type) and issubclass(value, BaseException) else _PREFIXES[module] + name
    if module in ("ctypes", "_ctypes") and name in ("POINTER", "cast", "pointer"):
        return "ctypes." + name
    numpy = sys.modules["numpy"]
    if vars(numpy).get(name) is value:
        is_scalar_class = isinstance(value, type) and issubclass(value, numpy.generic)
        return None if is_scalar_class and name not in _NUMPY_CLASSES else "numpy." + name
    if name == "as_strided" and isinstance(module, str) and module.startswith("numpy.lib"):
        return name
    if module == "numpy.linalg" and not isinstance(value, type):
        return "numpy.linalg." + name
    if name == "from_buffer" and type(getattr(value, "__self__", None)).__name__ in ("FFI", "CompiledFFI"):
        return "ffi.from_buffer"
    return _NUMBA_NAMES.get(name) if isinstance(module, str) and module.startswith("numba.") else None
