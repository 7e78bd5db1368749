"""What the class of a named tuple or an enumeration defines for itself."""

from __future__ import annotations

from collections.abc import Iterator
from types import FunctionType
from typing import Any

_NO_OPERATORS = "__annotate_func__ __class_getitem__ __format__ __hash__ __init_subclass__ __repr__ __str__".split()


def _is_own(member: Any) -> bool:
    """Whether the program wrote it, as against `tuple`, `namedtuple` or `enum`."""
    function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
    if not isinstance(function, FunctionType):
        is_method = callable(function) or type(function).__module__ == "functools"
        return is_method and not hasattr(function, "__objclass__") and not hasattr(function, "__self__")
    module = function.__globals__.get("__name__") or ""
    return module not in ("collections", "enum", "typing") and not module.startswith("namedtuple_")


def _definitions(cls: type, name: str) -> Iterator[Any]:
    return (vars(base)[name] for base in cls.__mro__ if name in vars(base))


def _not_equal(self: Any, other: Any) -> bool:
    return not self == other


def own_member(cls: type, name: str) -> Any:
    """The method or property that values of the class have under this name, if it is the program's."""
    found = next(_definitions(cls, name), None)
    if found is object.__ne__ and own_member(cls, "__eq__"):
        return _not_equal
    return found if _is_own(found) and not isinstance(found, classmethod | staticmethod | type) else None


def has_operators(cls: type) -> bool:
    """Whether the class has special methods of its own that a kernel would have to heed."""
    for base in cls.__mro__[:-1]:
        for name, member in vars(base).items() if base.__module__ not in ("builtins", "enum") else ():
            if name.startswith("__") and name not in _NO_OPERATORS and not isinstance(member, type) and _is_own(member):
                return True
    return False


def constructs(cls: type) -> bool:
    """Whether making a value takes more than filling in its fields."""
    return any(_is_own(next(_definitions(cls, name))) for name in ("__new__", "__init__"))
