"""What a dataclass, or the class of a named tuple or an enumeration, defines for itself."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from cupola import types
from cupola.errors import TypingError
from cupola.types._annotations import is_frozen, is_named_tuple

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
    """The method or property that values of the class have under this name, if it is the program's.

    "name=" asks for the setter of a property.
    """
    if name.endswith("="):
        return getattr(own_member(cls, name[:-1]), "fset", None)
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


def shares(cls: type, name: str) -> bool:
    """Whether instances have the attribute just as their class does: a constant, or a class or static method."""
    for found in _definitions(cls, name):
        if isinstance(found, classmethod | staticmethod):
            return _is_own(found)
        return not hasattr(type(found), "__get__") and not issubclass(cls, enum.Enum)
    return False


def inherited(after: type, cls: type, name: str) -> tuple[Any, str]:
    """What `super(after, instance).name` finds for an instance of `cls`, and whether it is a method or a property."""
    for base in cls.__mro__[cls.__mro__.index(after) + 1 :]:
        if (found := vars(base).get(name)) is not None:
            if isinstance(found, property):
                return found.fget, "property"
            return (found, "method") if isinstance(found, FunctionType) else (getattr(super(after, cls), name), "")
    raise TypingError(f"no base of {after.__name__} has the attribute '{name}'")


def _has_own_init(cls: Any) -> bool:
    return _is_own(cls.__init__) and not cls.__init__.__code__.co_qualname.startswith("__create_fn__")


def _parameters(cls: Any) -> tuple[tuple[str, ...], int]:
    if not _is_own(cls.__init__) or _has_own_init(cls):
        return (), 0
    code = cls.__init__.__code__
    return code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount], code.co_argcount - 1


def constructor(cls: type) -> tuple[tuple[str, ...], int, bool]:
    """A dataclass's parameters, how many can be positional, and whether it has an `__init__` of its own instead."""
    for name in "__new__", "__getattribute__", "__init__" if is_frozen(cls) else "__setattr__":
        if _has_own_init(cls) if name == "__init__" else _is_own(next(_definitions(cls, name))):
            raise TypingError(f"{cls.__name__} defines its own {name}, which a kernel cannot run; use a class method")
    return *_parameters(cls), _has_own_init(cls)


def default_sort(cls: Any, name: str) -> str:
    """How a field gets a value if none is given: "value", "factory", "unset" if the class assigns it, or ""."""
    if is_named_tuple(cls):
        return "value" if name in cls._field_defaults else ""
    from dataclasses import MISSING

    field = cls.__dataclass_fields__[name]
    if field.default is not MISSING or field.default_factory is not MISSING:
        return "value" if field.default is not MISSING else "factory"
    return "" if name in _parameters(cls)[0] else "unset"


def default(cls: Any, name: str) -> Any:
    """The default of a field, or its factory."""
    if is_named_tuple(cls):
        return cls._field_defaults[name]
    field = cls.__dataclass_fields__[name]
    return field.default if default_sort(cls, name) == "value" else field.default_factory


def record_if_any(cls: type) -> types.Type | None:
    """The class's record, if all its fields have a fixed size."""
    try:
        return types.ClassRecord(cls)
    except TypingError:
        return None


def callee(value: Any) -> Any:
    """What a call of an object runs. For a class of enums: its members, and the bits that a flag may have or None."""
    if isinstance(value, enum.EnumType) and not shares(value, "_missing_"):
        keeps_all = getattr(value, "_boundary_", None) is enum.KEEP
        mask = (-1 if keeps_all else value._flag_mask_) if issubclass(value, enum.Flag) else None  # type: ignore[attr-defined]
        return tuple(value.__members__.values()), mask
    if isinstance(value, type):
        raise TypingError(
            f"class {value.__name__} cannot be called in a kernel; make it a @dataclass with typed fields"
        )
    if own_member(type(value), "__call__") is None:
        raise TypingError(f"a {type(value).__name__} cannot be called in a kernel")
    return value.__call__
