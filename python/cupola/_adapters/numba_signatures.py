"""Has Numba's CPU compiler take our types."""

from __future__ import annotations

import functools
import importlib
import operator
import sys
from abc import ABCMeta
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from cupola.types import _names
from cupola.types._base import Signature, Type
from cupola.types._numba import is_numbas, to_numba


def _theirs(given: Any) -> Any:
    """A type, or a collection with types in it. One that has none of ours stays the same object."""
    if type(given) in (tuple, list):
        members = list(map(_theirs, given))
        return given if all(map(operator.is_, members, given)) else type(given)(members)
    if type(given) in (dict, OrderedDict):
        members = _theirs(values := list(given.values()))
        return given if members is values else type(given)(zip(given, members, strict=True))
    return to_numba(given) if isinstance(given, Type) else given


def _converting(function: Callable[..., Any], applies: Callable[[Any], bool]) -> Callable[..., Any]:
    """A method of Numba's that converts its arguments, for the owners to which that applies."""

    @functools.wraps(function)
    def convert(owner: Any, /, *given: Any, **named: Any) -> Any:
        if applies(owner):
            given, named = _theirs(given), _theirs(named)
        return function(owner, *given, **named)

    return convert


def _type_of(value: Type, context: Any) -> Any:
    theirs = to_numba(value)
    return None if theirs is value else sys.modules["numba.core.typing.typeof"].typeof_impl(theirs, context)


def share_types() -> None:
    """Our types pass for instances of Numba's classes of the same name, and are converted where it takes types."""
    if (signatures := sys.modules.get("numba.core.sigutils")) is None:  # It is the stand-in for an absent Numba.
        return
    for name, ours in vars(_names).items():
        if isinstance(ours, type) and isinstance(namesake := getattr(signatures.types, name, None), ABCMeta):
            namesake.register(ours)
    sys.modules["numba.core.typing.typeof"].typeof_impl.register(Type, _type_of)
    metaclass, inference = type(signatures.types.Type), importlib.import_module("numba.core.typeinfer").TypeInferer
    metaclass.__call__ = _converting(metaclass.__call__, is_numbas)  # type: ignore[method-assign]
    inference.seed_type = _converting(inference.seed_type, bool)
    is_signature, normalize = signatures.is_signature, signatures.normalize_signature

    @functools.wraps(normalize)
    def normalize_signature(sig: Any) -> tuple[tuple[Any, ...], Any]:
        args, result = (sig.args, sig.return_type) if isinstance(sig, Signature) else normalize(sig)
        return tuple(map(_theirs, args)), _theirs(result)

    vars(signatures).update(
        is_signature=lambda sig: isinstance(sig, Signature) or is_signature(sig),
        normalize_signature=normalize_signature,
    )
