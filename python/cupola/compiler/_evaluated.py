"""The Python functions behind builtins, for the calls that the frontend has the host run on constants."""

from __future__ import annotations

import builtins
import enum
import importlib
import itertools
from collections.abc import Callable, Iterable, MappingView, Set
from types import GeneratorType
from typing import Any

from cupola import types
from cupola.compiler import _classes

_MAX_ITEMS = 16384
# Those whose result is never much longer than the string.
_TEXT_METHODS = """
    capitalize casefold count endswith find index isalnum isalpha isascii isdecimal isdigit isidentifier islower
    isnumeric isprintable isspace istitle isupper lower lstrip partition removeprefix removesuffix rfind rindex
    rpartition rsplit rstrip split splitlines startswith strip swapcase title upper
""".split()


def _items(iterable: Iterable[Any]) -> tuple[Any, ...]:
    items = tuple(itertools.islice(iterable, _MAX_ITEMS + 1))
    if len(items) > _MAX_ITEMS:
        raise ValueError(f"a constant sequence can have at most {_MAX_ITEMS} items; keep so much data in an array")
    return tuple(_items(item) if isinstance(item, list) else item for item in items)


def _freeze_for_consteval(value: Any) -> Any:
    """A tuple in place of a collection that kernels cannot hold, so that a loop can run over it."""
    return _items(value) if hasattr(value, "__iter__") and not isinstance(value, dict | type) else value


def _freeze(value: Any) -> Any:
    sequences: Any = list | Set | dict | MappingView | str | bytes | enum.EnumType | GeneratorType
    return _items(value) if isinstance(value, sequences) else value


def _freeze_indexed(value: Any) -> Any:
    return _items(value) if isinstance(value, list | bytes) else None


def _is_instance(of: types.Type, cls: Any) -> bool:
    """Whether values of a type belong to a class, or the type itself does to a class of types."""
    if not isinstance(cls, type):
        raise TypeError(f"isinstance() takes a class, not {cls!r}")
    if isinstance(own := getattr(of, "instance_class", None), type) and issubclass(own, cls):
        return True
    is_numbas = cls.__module__.startswith("numba")
    return isinstance(of, getattr(types, cls.__name__, cls) if is_numbas else cls)


def _call_text_method(method: tuple[str, str], arguments: tuple[Any, ...]) -> Any:
    found = getattr(*method)(*arguments)
    return _items(found) if isinstance(found, list) else found


def _target_options(capability: int, *flags: bool) -> dict[str, Any]:
    named = zip(("fastmath", "debug", "lineinfo", "boundscheck"), flags, strict=True)
    return {"chip": f"sm_{capability}", "cc": divmod(capability, 10), **dict(named)}


_OWN: dict[str, Callable[..., Any]] = {
    "class.constructor": _classes.constructor,
    "class.constructs": _classes.constructs,
    "class.default": _classes.default,
    "class.default_sort": _classes.default_sort,
    "class.inherited": _classes.inherited,
    "class.record": types.ClassRecord,
    "class.record_if_any": _classes.record_if_any,
    "class.shares": _classes.shares,
    "object.callee": _classes.callee,
    "consteval.freeze": _freeze_for_consteval,
    "consteval.options": _target_options,
    "enum.is_value": lambda cls: issubclass(cls, str | float),
    "enum.type": types.as_type,
    "isinstance.by_type": _is_instance,
    "sequence.by_index": _freeze_indexed,
    "sequence.freeze": _freeze,
    "text.call": _call_text_method,
    "text.has_method": _TEXT_METHODS.__contains__,
}


def host_function(name: str) -> Any:
    """The object that a builtin's name stands for."""
    if name in _OWN:
        return _OWN[name]
    module, _, leaf = name.rpartition(".")
    return getattr(importlib.import_module(module) if module else builtins, leaf)
