"""Finds what libraries have registered with Numba besides overloads, without importing it. `bridge` runs that."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import Any, NamedTuple

from cupola._compiler import Type as Native
from cupola.compiler._markers import builtin_name
from cupola.types._base import Type
from cupola.types._numba import is_numbas, is_of_library

_STANDARD = {"cupola", "numba", "numpy", *sys.stdlib_module_names}


class Operation(NamedTuple):
    """Something that Numba types and lowers. `bridge.operations` knows the sorts, and what each has as its subject."""

    sort: str
    subject: Any = None
    prefer_literal: bool = False


class Generated(NamedTuple):
    """The LLVM code of an operation."""

    signature: tuple[Sequence[Native], Native]
    symbol: str
    modules: list[str]
    exceptions: list[BaseException]
    links: list[Any]
    lowerings: list[Any]
    """Of the Python functions that it calls."""
    is_subscript: bool = False


def operations() -> Any:
    """The module that runs them, which imports Numba."""
    return importlib.import_module("cupola.compiler.bridge.operations")


def for_kernels(module: str) -> list[Any]:
    """The registry of `cudadecl` or `cudaimpl`, if a library has asked for it."""
    found = getattr(sys.modules.get(f"cupola.cuda.{module}"), "registry", None)
    return [] if found is None else [found]


def registered(table: str) -> list[Any]:
    """The "globals" or the "attributes" of the typing registries. They only grow."""
    general = getattr(sys.modules.get("numba.core.typing.templates"), "builtin_registry", None)
    return [entry for registry in (general, *for_kernels("cudadecl")) for entry in getattr(registry, table, ())]


def is_for_kernels(template: Any) -> bool:
    """Whether it is not for the CPU alone."""
    return str(getattr(template, "metadata", {}).get("target")).lower() != "cpu"


def _is_extension(template: Any, callee: Any = None) -> bool:
    """Numba makes the class of many a template, around a callee, a class or a function that the extension wrote."""
    if hasattr(template, "_overload_func") or not is_for_kernels(template):
        return False
    cells = getattr(getattr(template, "generic", None), "__closure__", None) or ()
    written = [each for cell in cells if isinstance(each := cell.cell_contents, FunctionType)]
    modules = (getattr(each, "__module__", None) for each in (callee, *template.__mro__, *written))
    return not all(map(is_standard, filter(None, modules)))


def is_standard(module: object) -> bool:
    """Whether the module of this name is part of Python, NumPy, Numba or Cupola, and so of no program."""
    return isinstance(module, str) and module.partition(".")[0] in _STANDARD


def _members_of_modules() -> Iterator[tuple[Any, Any]]:
    """The functions that a template of their module types, each with its type."""
    for template in attribute_templates():
        if (module := getattr(template.key, "pymod", None)) is not None:
            for name, member in list(vars(module).items()):
                if hasattr(template, f"resolve_{name}") and callable(member):
                    yield member, template(None).resolve(template.key, name)


@functools.lru_cache(maxsize=1)
def _templates(registrations: int) -> dict[int, list[Any]]:
    found: dict[int, list[Any]] = {}
    for callee, entry in (*registered("globals"), *_members_of_modules()):
        if own := [each for each in getattr(entry, "templates", ()) if _is_extension(each, callee)]:
            found.setdefault(id(callee), []).extend(own)
    return found


def templates(callee: Any) -> list[Any]:
    """The typing templates that extensions have registered for calls of it."""
    return _templates(len(registered("globals")) + len(registered("attributes"))).get(id(callee), [])


def is_plain(formal: Any) -> bool:
    """Whether a type, a class of types or a `VarArg` of either belongs to no library."""
    if type(formal).__name__ == "VarArg":
        return is_plain(formal.dtype)
    if isinstance(formal, type):
        return is_standard(formal.__module__)
    return is_standard(type(formal).__module__) and (isinstance(formal, Type) or not is_of_library(formal))


def plain_lowerings(builtin: str) -> list[Any]:
    """The extensions' lowerings of a builtin that take the language's own types."""
    general = getattr(sys.modules.get("numba.core.imputils"), "builtin_registry", None)
    registries = tuple(filter(None, (general, *for_kernels("cudaimpl"))))
    return _plain_lowerings(registries, sum(len(each.functions) for each in registries)).get(builtin, [])


@functools.lru_cache(maxsize=1)
def _plain_lowerings(registries: tuple[Any, ...], registrations: int) -> dict[str | None, list[Any]]:
    found: dict[str | None, list[Any]] = {}
    for code, callee, formals in (entry for registry in registries for entry in registry.functions):
        if not is_standard(getattr(code, "__module__", None)) and all(map(is_plain, formals)):
            found.setdefault(builtin_name(callee), []).append(code)
    return found


def attribute_templates() -> list[Any]:
    """Those that extensions have written for attributes."""
    return _attribute_templates(len(registered("attributes")))


@functools.lru_cache(maxsize=1)
def _attribute_templates(registrations: int) -> list[Any]:
    return list(filter(_is_extension, registered("attributes")))


def call_of(callee: Any) -> Operation | None:
    """What a call of `callee` is, if it is an intrinsic of Numba's or has a template."""
    if "numba" not in sys.modules:
        return None
    if type(callee).__name__ == "_Intrinsic" and is_numbas(type(callee)):
        is_for_cpu = str(callee._ctor_kwargs.get("target")).lower() == "cpu"
        return None if is_for_cpu else Operation("intrinsic", callee._defn, callee._prefer_literal)
    found = templates(callee)
    return Operation("call", callee, any(each.prefer_literal for each in found)) if found else None


def registered_type(value: Any) -> Any:
    """Numba's type for a value whose class a library has registered with `typeof_impl`, or else None."""
    if (module := sys.modules.get("numba.core.typing.typeof")) is None:
        return None
    implementation: Callable[..., Any] = module.typeof_impl.dispatch(type(value))
    if is_numbas(implementation) or getattr(implementation, "__module__", "").startswith("cupola."):
        return None
    try:
        return module.typeof(value, module.Purpose.constant)
    except (TypeError, ValueError):  # The library declines this value.
        return None
