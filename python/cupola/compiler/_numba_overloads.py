"""Overloads that a program registered with Numba itself, through `numba.extending`, serve kernels too."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from cupola import types
from cupola.compiler._markers import builtin_name
from cupola.compiler._numba_registries import is_for_kernels, registered
from cupola.types._numba import is_numbas, to_numba

_given: set[type] = set()


class Adapted:
    """A chooser that was written for Numba's types."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *given: Any, **named: Any) -> Any:
        return self.function(*map(to_numba, given), **{name: to_numba(each) for name, each in named.items()})


def _is_numbas(choose: Any, key: Any) -> bool:
    """The chooser that `register_jitable` writes is Numba's own, so there the function decides."""
    return is_numbas(key if "register_jitable" in choose.__qualname__ else choose)


def _for_kernels(templates: Iterable[Any]) -> list[Any]:
    """The program's own, with those for CUDA first. Numba's library is for the CPU, and is left out."""

    def is_own(template: Any) -> bool:
        choose = getattr(template, "_overload_func", None)
        return choose is not None and not _is_numbas(choose, template.key)

    kept = [each for each in templates if is_own(each) and is_for_kernels(each)]
    return sorted(kept, key=lambda each: each.metadata.get("target") in (None, "generic"))


def choosers(function: Any) -> list[Callable[..., Any]]:
    """Those of `@overload` and `@register_jitable`."""
    entries = (entry for key, entry in registered("globals") if key is function)
    templates = (template for entry in entries for template in getattr(entry, "templates", ()))
    return [Adapted(template._overload_func) for template in _for_kernels(templates)]


def choosers_of_builtin(name: str) -> list[Callable[..., Any]]:
    """The same for one of the compiler's builtins, by its name."""
    return [choose for function in _builtins(len(registered("globals"))).get(name, ()) for choose in choosers(function)]


@functools.lru_cache(maxsize=1)
def _builtins(registrations: int) -> dict[str | None, list[Any]]:
    """The objects that the program has overloaded, by their names as builtins. Numba's registry only grows."""
    found: dict[str | None, list[Any]] = {}
    for key, entry in registered("globals"):
        if _for_kernels(getattr(entry, "templates", ())) and key not in found.setdefault(builtin_name(key), []):
            found[builtin_name(key)].append(key)
    return found


def functions() -> list[Any]:
    """The objects that the program has overloaded."""
    return [function for group in _builtins(len(registered("globals"))).values() for function in group]


def member_names() -> list[str]:
    """The methods and attributes that the program has overloaded."""
    return [template._attr for template in _for_kernels(registered("attributes"))]


def owner_for(key: Any) -> Any:
    """Our namesake for one of Numba's classes of types, or None. Any other class or type stands for itself."""
    return getattr(types, key.__name__, None) if isinstance(key, type) and is_numbas(key) else key


def new_members(name: str) -> Iterator[tuple[Any, bool, Callable[..., Any]]]:
    """The owner of each `@overload_method` or `@overload_attribute` of this name, which it is, and its chooser.

    Each is given only once.
    """
    for template in _for_kernels(each for each in registered("attributes") if getattr(each, "_attr", None) == name):
        if template not in _given and (owner := owner_for(template.key)) is not None:
            _given.add(template)
            yield owner, template.is_method, Adapted(template._overload_func)
