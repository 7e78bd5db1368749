"""Has Numba's CPU compiler take our types."""

from __future__ import annotations

import functools
import sys
from abc import ABCMeta
from typing import Any

from cupola.types import _names
from cupola.types._base import Signature, Type
from cupola.types._numba import to_numba


def _theirs(given: Any) -> Any:
    """Also for one of Numba's arrays or tuples that has our types in it."""
    theirs = sys.modules["numba.core.types"]
    if type(given) is theirs.Array:
        return given.copy(dtype=_theirs(given.dtype))
    if type(given) in (theirs.Tuple, theirs.UniTuple):
        return theirs.BaseTuple.from_types(list(map(_theirs, given.types)))
    return to_numba(given)


def _type_of(value: Type, context: Any) -> Any:
    theirs = to_numba(value)
    return None if theirs is value else sys.modules["numba.core.typing.typeof"].typeof_impl(theirs, context)


def share_types() -> None:
    """Our types pass for instances of Numba's classes of the same name, and are converted in its signatures."""
    if (signatures := sys.modules.get("numba.core.sigutils")) is None:  # It is the stand-in for an absent Numba.
        return
    for name, ours in vars(_names).items():
        if isinstance(ours, type) and isinstance(namesake := getattr(signatures.types, name, None), ABCMeta):
            namesake.register(ours)
    sys.modules["numba.core.typing.typeof"].typeof_impl.register(Type, _type_of)
    is_signature, normalize = signatures.is_signature, signatures.normalize_signature

    @functools.wraps(normalize)
    def normalize_signature(sig: Any) -> tuple[tuple[Any, ...], Any]:
        args, result = (sig.args, sig.return_type) if isinstance(sig, Signature) else normalize(sig)
        return tuple(map(_theirs, args)), _theirs(result)

    vars(signatures).update(
        is_signature=lambda sig: isinstance(sig, Signature) or is_signature(sig),
        normalize_signature=normalize_signature,
    )
