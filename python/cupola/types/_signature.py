"""Signatures, and the ways to write one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from cupola._pickling import versioned
from cupola.types._base import Type, checked_type
from cupola.types._numba import is_numba_signature


class Signature:
    """The types of a function's arguments and of its result, written `float32(int32, float32[:])`."""

    def __init__(self, return_type: Type | None, args: Iterable[Type], recvr: Type | None = None) -> None:
        self.return_type = None if return_type is None else checked_type(return_type)
        self.args = tuple(map(checked_type, args))
        self.recvr = recvr

    def __repr__(self) -> str:
        return f"{self.args} -> {self.return_type}"

    def __hash__(self) -> int:
        return hash((self.args, self.return_type))

    def __eq__(self, other: Any) -> bool:
        if not isinstance(other, Signature) and not is_numba_signature(other):
            return NotImplemented
        return (self.args, self.return_type) == (other.args, other.return_type)

    def __reduce__(self) -> tuple[Any, ...]:
        return versioned(Signature, self.return_type, self.args, self.recvr)


def signature(return_type: Type | None, *args: Type) -> Signature:
    """The signature that takes `args` and returns `return_type`."""
    return Signature(return_type, args)


def is_signature(sig: object) -> bool:
    """Whether `sig` is written as one signature: a string, a tuple of types or a signature object."""
    return isinstance(sig, (str, tuple, Signature)) or is_numba_signature(sig)


def normalize_signature(sig: Any) -> tuple[tuple[Type, ...], Type | None]:
    """The argument types and the return type, or None if it is not given, of a signature in any spelling.

    That is a string such as "void(int32, f8[:])" or "int32, f8[:]", a tuple of types, or a signature object,
    Numba's included.

    Raises:
        TypeError: If `sig` is none of these.
    """
    parsed = sig
    if isinstance(sig, str):
        from cupola.types._parser import parse

        parsed = parse(sig)
        if isinstance(parsed, Type):
            parsed = (parsed,)
    if isinstance(parsed, (tuple, list)):
        parsed = Signature(None, parsed)
    elif is_numba_signature(parsed):
        parsed = Signature(parsed.return_type, parsed.args)
    if not isinstance(parsed, Signature):
        raise TypeError(
            f"invalid signature: {sig!r} (type: {type(sig).__name__!r}); "
            "expected a string, a tuple of types or a signature such as void(int32[:])"
        )
    return parsed.args, parsed.return_type
