"""What the annotations of a class's fields, and of a kernel's parameters, mean."""

from __future__ import annotations

import functools
import re
import sys
import typing
from collections.abc import Iterator
from typing import Annotated, Any, NoReturn, TypeVar

from cupola.errors import TypingError, compatible

_T = TypeVar("_T")


class _AtCompileTime:
    """Marks an annotation."""


Constant = Annotated[_T, _AtCompileTime]
"""`n: cuda.Constant[int]` compiles a version of the kernel for each value of `n`."""


def is_dataclass(cls: Any) -> bool:
    """Whether it is such a class, as against an instance."""
    return isinstance(cls, type) and hasattr(cls, "__dataclass_fields__")


def is_named_tuple(cls: Any) -> bool:
    """Whether it is the class of a named tuple."""
    return isinstance(cls, type) and issubclass(cls, tuple) and hasattr(cls, "_fields")


def is_frozen(cls: Any) -> bool:
    """Whether the instances of a dataclass or a named tuple are values."""
    return not is_dataclass(cls) or bool(cls.__dataclass_params__.frozen)


def resolve(annotation: Any, namespace: dict[str, Any], **more: Any) -> Any:
    """The object that an annotation names. Text that names something out of reach, such as a local, stays text."""
    text = getattr(annotation, "__forward_arg__", annotation)
    if not isinstance(text, str):
        return annotation
    try:
        found = eval(text, namespace, more)
    except (NameError, AttributeError, SyntaxError, TypeError):
        return Annotated[Any, _AtCompileTime] if re.match(r"(\w+\.)*Constant\b", text) else text
    return resolve(found, namespace, **more) if found != text else text


def constant_class(annotation: Any) -> Any:
    """`T` for `Constant[T]`, and None for any other annotation."""
    return annotation.__origin__ if _AtCompileTime in getattr(annotation, "__metadata__", ()) else None


def without_notes(annotation: Any) -> Any:
    """`T` for `Annotated[T, ...]`."""
    return annotation.__origin__ if typing.get_origin(annotation) is Annotated else annotation


def in_class(cls: type, annotation: Any) -> Any:
    """`resolve` for an annotation in the body of a class or of one of its bases."""
    for base in cls.__mro__[:-1]:
        namespace = vars(sys.modules.get(base.__module__, typing))
        annotation = resolve(annotation, dict(namespace), **{base.__name__: base})
    return annotation


@functools.lru_cache(maxsize=256)
def _own_fields(cls: Any) -> dict[str, Any]:
    if is_named_tuple(cls):
        given = {name: found for base in cls.__mro__ for name, found in getattr(base, "__annotations__", {}).items()}
        return {name: in_class(cls, given.get(name)) for name in cls._fields}
    import dataclasses

    return {field.name: in_class(cls, field.type) for field in dataclasses.fields(cls)}


def _classes_in(cls: type, annotation: Any) -> Iterator[type]:
    annotation = without_notes(annotation)
    if is_dataclass(annotation) or is_named_tuple(annotation):
        yield annotation
    for argument in typing.get_args(annotation) if typing.get_origin(annotation) is not typing.Literal else ():
        yield from _classes_in(cls, in_class(cls, argument))


@functools.lru_cache(maxsize=256)
def fields_of(cls: type) -> dict[str, Any]:
    """The annotation of each field of a dataclass or a named tuple, or None where it has none.

    Raises:
        TypingError: If the class holds itself.
    """
    for name, annotation in _own_fields(cls).items():
        reached, waiting = set(), list(_classes_in(cls, annotation))
        while waiting:
            if (inner := waiting.pop()) is cls:
                refuse_field(cls, name, "makes the class recursive; keep the instances in an array, and hold an index")
            if inner not in reached:
                reached.add(inner)
                waiting += (each for field in _own_fields(inner).values() for each in _classes_in(inner, field))
    return _own_fields(cls)


def refuse_field(cls: type, name: str, problem: str) -> NoReturn:
    """Raises a TypingError that shows the field's line, if the source can be had."""
    import inspect

    message = f"the field '{name}' of {cls.__name__} {problem}"
    try:
        lines, first = inspect.getsourcelines(cls)
    except (OSError, TypeError):
        lines, first = [], 0
    for number, line in enumerate(lines, first):
        if re.match(rf"\s*{name}\s*:", line):
            message += f'\n  File "{inspect.getfile(cls)}", line {number}, in {cls.__name__}\n    {line.strip()}'
    raise compatible(TypingError)(message)
