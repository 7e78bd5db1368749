"""The registry of overloads: Python functions that take argument types and give an implementation."""

from __future__ import annotations

import bisect
import importlib
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from cupola.compiler import _numba_overloads
from cupola.compiler._markers import builtin_name
from cupola.compiler._numba_registries import Operation
from cupola.types._numba import for_extension

Chooser = Callable[..., Any]
_TOPICS = "complex_math integers linear numpy_rules ordering packed_floats reductions scalars selection summing".split()


class Overload(NamedTuple):
    """One way to implement a function."""

    choose: Chooser
    jit_options: dict[str, Any]
    prefer_literal: bool = False
    is_specific: bool = False
    """Registered for the CUDA target itself, and so tried before the generic ones."""
    is_library: bool = False


class Snippet(NamedTuple):
    """What an intrinsic gives: a signature, and MLIR whose last function implements it."""

    signature: Any
    mlir: str


class Intrinsic:
    """The chooser for a function that gives a signature and MLIR text, or that is written in Numba's form."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def _takes(self, count: int, keywords: dict[str, Any]) -> bool:
        import inspect

        try:
            return bool(inspect.signature(self.function).bind(*range(count), **keywords))
        except TypeError:
            return False

    def _wants_context(self, count: int, keywords: dict[str, Any]) -> bool:
        """Numba's form has one more parameter. Where a call fits either way, the name of the first decides."""
        if not self._takes(count + 1, keywords):
            return False
        first = "".join(getattr(getattr(self.function, "__code__", None), "co_varnames", ())[:1])
        return "ctx" in first or "context" in first or ("numba" in sys.modules and not self._takes(count, keywords))

    def __call__(self, *argument_types: Any, **named: Any) -> Snippet | Operation | None:
        if self._wants_context(len(argument_types), named):
            return Operation("intrinsic", self.function)
        found = self.function(*argument_types, **named)
        if found is not None and not (isinstance(found, tuple) and len(found) == 2 and isinstance(found[1], str)):
            name = self.function.__name__
            raise TypeError(f"the intrinsic {name} must return a signature and MLIR text, not {found!r}")
        return found and Snippet(*found)


class Member:
    """A method or an attribute of the types of one class. It is the callee under which its overloads stand."""

    def __init__(self, owner: Any, name: str, is_method: bool) -> None:
        self.owner, self.__name__, self.is_method = owner, name, is_method

    def __call__(self, *args: Any) -> Any:
        raise NotImplementedError(f"{self.__name__} can be used only in a kernel or a device function")


_overloads: dict[str | int, tuple[Any, list[Overload]]] = {}
_members: dict[str, list[Member]] = {}


def _key(callee: Any) -> str | int:
    return callee if isinstance(callee, str) else builtin_name(callee) or id(callee)


def add(callee: Any, overload: Overload) -> None:
    """Register an overload of a Python object, or of the builtin with that name."""
    known = _overloads.setdefault(_key(callee), (callee, []))[1]
    if isinstance(_overloads[_key(callee)][0], str):  # The library knows a builtin by its name alone.
        _overloads[_key(callee)] = callee, known
    bisect.insort(known, overload, key=lambda each: (each.is_library, not each.is_specific))


def member(owner: Any, name: str, is_method: bool) -> Member:
    """The callee for a method or an attribute, of a type or a class of types."""
    members = _members.setdefault(name, [])
    found = next((each for each in members if each.owner == owner and each.is_method == is_method), None)
    if found is None:
        members.append(found := Member(owner, name, is_method))
    return found


def add_member(owner: Any, name: str, is_method: bool, overload: Overload) -> None:
    """Register an overload of a method or an attribute."""
    add(member(owner, name, is_method), overload)


def callees() -> list[Any]:
    """All that has overloads, with us or with Numba."""
    for function in _numba_overloads.functions():
        if builtin_name(function) is None:
            is_overloaded(function)
    for name in _numba_overloads.member_names():
        find_member(None, name)
    known = [*(callee for callee, _ in list(_overloads.values())), *_numba_overloads.functions()]
    return list({_key(callee): callee for callee in known}.values())


def of_program(callee: Any) -> list[Overload]:
    """The overloads of any callee that are not part of the language."""
    key = _key(callee)
    return find_own(key) if isinstance(key, str) else [each for each in find(callee) if not each.is_library]


def is_overloaded(callee: Any) -> bool:
    """Whether any overload is registered for the object."""
    if id(callee) not in _overloads:
        for choose in _numba_overloads.choosers(callee):
            add(callee, Overload(choose, {}))
    return id(callee) in _overloads


def _load_library() -> None:
    for topic in _TOPICS:
        importlib.import_module(f"cupola.compiler.library.{topic}")


def find_own(builtin: str) -> list[Overload]:
    """The overloads of a builtin that the program has registered, with us or with Numba."""
    ours = [each for each in _overloads.get(builtin, (None, []))[1] if not each.is_library]
    return ours + [Overload(choose, {}) for choose in _numba_overloads.choosers_of_builtin(builtin)]


def find_in_library(builtin: str) -> list[Overload]:
    """The overloads of a builtin that are part of the language."""
    _load_library()
    return [each for each in _overloads.get(builtin, (None, []))[1] if each.is_library]


def find(callee: Any) -> list[Overload]:
    """The overloads of an object that is no builtin, in the order in which to try them."""
    return _overloads.get(id(callee), (None, []))[1]


def is_library_member(member: Member) -> bool:
    """Whether the program has added nothing to it."""
    return all(each.is_library for each in find(member))


def find_member(owner: Any, name: str) -> Member | None:
    """The member `name` of the type `owner`."""
    _load_library()
    for typ, is_method, choose in _numba_overloads.new_members(name):
        add_member(typ, name, is_method, Overload(choose, {}))
    owner = for_extension(owner)
    for member in _members.get(name, ()):
        if isinstance(owner, member.owner) if isinstance(member.owner, type) else owner == member.owner:
            return member
    return None
