"""Finds the overloads and intrinsics that a kernel may use, and registers them where it is unpickled."""

from __future__ import annotations

import builtins
import functools
import importlib
import uuid
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from cupola._pickling import versioned
from cupola.compiler import _numba_overloads, _overloads
from cupola.compiler._markers import builtin_name
from cupola.compiler._numba_registries import is_standard
from cupola.compiler._overloads import Intrinsic, Member, Overload

_WRAPPERS: dict[str, Any] = {"intrinsic": Intrinsic, "numba": _numba_overloads.Adapted}

# What names a chooser in every process, so that one which arrives twice is registered once.
_origins: dict[Any, uuid.UUID] = {}


class Extension:
    """One of the program's overloads, and the function or `Member` that it is for."""

    def __init__(self, callee: Any, overload: Overload) -> None:
        self.callee, self.overload = callee, overload
        self._wrapper = next((name for name, cls in _WRAPPERS.items() if isinstance(overload.choose, cls)), "")
        choose: Any = overload.choose
        #: What the program wrote.
        self.function = choose.function if self._wrapper else choose

    def is_implied(self) -> bool:
        """Whether code can use it without naming it."""
        return self.callee is bool or (builtin_name(self.callee) or "").startswith("operator.")

    def __reduce__(self) -> tuple[Any, ...]:
        callee, overload = self.callee, self.overload
        target = (callee.owner, callee.__name__, callee.is_method) if isinstance(callee, Member) else (callee,)
        origin = _origins.setdefault(id(self.function), uuid.uuid4())
        options = overload.jit_options, overload.prefer_literal, overload.is_specific
        return versioned(_register, target, self.function, self._wrapper, options, origin)


def _register(
    target: tuple[Any, ...], function: Any, wrapper: str, options: tuple[Any, ...], origin: uuid.UUID
) -> None:
    """Stored pickles name this function."""
    if wrapper == "numba":
        importlib.import_module("numba.extending")
    callee = _overloads.member(*target) if len(target) > 1 else target[0]
    for known in (Extension(callee, each).function for each in _overloads.of_program(callee)):
        if known is function or _origins.get(id(known)) == origin:
            return
    _origins[id(function)] = origin
    _overloads.add(callee, Overload(_WRAPPERS[wrapper](function) if wrapper else function, *options))


def used_by(kernel: Any) -> list[Extension]:
    """Those for whatever the kernel, its callees and their overloads name, in the order of their registration."""
    known = [Extension(callee, each) for callee in _overloads.callees() for each in _overloads.of_program(callee)]
    reach, used = _Reach(), set[Extension]()
    news = [kernel] if known else []
    while news:
        reach.add(news)
        found = [each for each in known if each not in used and (each.callee in reach or each.is_implied())]
        used.update(found)
        news = [each.function for each in found]
    return [each for each in known if each in used]


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


class _Reach:
    """The objects and the names that some functions refer to, directly or through the program's other functions."""

    def __init__(self) -> None:
        self._objects: dict[int, Any] = {}
        self._names: set[str] = set()

    def __contains__(self, callee: Any) -> bool:
        return id(callee) in self._objects or (isinstance(callee, Member) and callee.__name__ in self._names)

    def add(self, values: Iterable[Any]) -> None:
        waiting = list(values)
        while waiting:
            if id(value := waiting.pop()) not in self._objects:
                self._objects[id(value)] = value
                waiting += self._parts(value)

    def _parts(self, value: Any) -> Iterator[Any]:
        if isinstance(value, FunctionType):
            if not is_standard(value.__globals__.get("__name__")):
                yield from self._read_by(value)
        elif isinstance(value, type):
            if not is_standard(value.__module__):
                yield from (*value.__bases__, *vars(value).values())
        elif isinstance(value, property):
            yield value.fget
        elif isinstance(value, functools.partial):
            yield from (value.func, *value.args, *value.keywords.values())
        elif callable(value):
            yield from (getattr(value, name, None) for name in ("py_func", "__func__"))
        else:
            yield type(value)
            yield from value.values() if isinstance(value, dict) else value if isinstance(value, tuple | list) else ()

    def _read_by(self, function: FunctionType) -> Iterator[Any]:
        names = _names_in(function.__code__)
        self._names |= names
        found = [function.__defaults__, function.__kwdefaults__]
        for cell in function.__closure__ or ():
            try:
                found.append(cell.cell_contents)
            except ValueError:  # It is not bound yet.
                pass
        for namespace in (function.__globals__, vars(builtins)):
            found += (namespace[name] for name in names if name in namespace)
        modules = set[ModuleType]()
        for value in found:  # It grows by the attributes of modules.
            if isinstance(value, ModuleType) and value not in modules:
                modules.add(value)
                found += (vars(value)[name] for name in names if name in vars(value))
        return iter(found)
