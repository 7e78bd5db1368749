"""Answers the frontend's questions about Python objects, for one compilation.

Inference asks the same question many times and relies on getting the same object back, so answers are remembered.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from cupola import errors, types
from cupola._compiler import Failure
from cupola._compiler import Type as Native
from cupola.compiler import _overloads
from cupola.compiler._constants import Constant, from_constant, to_constant
from cupola.compiler._external import ExternFunction
from cupola.compiler._functions import FunctionSource, native_signature, python_function
from cupola.compiler._types import from_native


class Snippet(NamedTuple):
    """What an intrinsic gives: a signature, and MLIR whose last function implements it."""

    signature: Any
    mlir: str


class _Implementation:
    """An overload's function with the options that it was registered with."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self.py_func = python_function(function)
        self.targetoptions = {**getattr(function, "targetoptions", {}), **options}


def _identity(value: Any) -> Any:
    if isinstance(value, tuple):
        return type(value), *map(_identity, value)
    return (
        (type(value), repr(value))
        if isinstance(value, int | float | complex | str | bytes | range | slice)
        else id(value)
    )


def _literal_type(native: Native, parts: list[Any]) -> types.Type:
    if native.kind == "text" or (native.kind in ("integer", "boolean") and parts):
        return types.literal(from_constant(native, parts))
    return from_native(native)


def _native_snippet(snippet: Snippet) -> tuple[Any, ...]:
    """The snippet with its function renamed, so that it clashes with no other, and made private."""
    import hashlib

    found = re.findall(r"\b(func|llvm)\.func\s+(?:\w+\s+)?@([\w.$]+)", snippet.mlir)
    if not found:
        raise ValueError("an intrinsic's MLIR must hold a func.func or an llvm.func")
    dialect, name = found[-1]
    symbol = f"cupola_intrinsic_{hashlib.sha256(snippet.mlir.encode()).hexdigest()[:24]}"
    text = re.sub(rf"@{re.escape(name)}(?![\w.$])", "@" + symbol, snippet.mlir)
    linkage = "private" if dialect == "func" else "internal"
    text = re.sub(rf"\.func\s+(?:\w+\s+)?@{symbol}", f".func {linkage} @{symbol}", text)
    return native_signature(snippet.signature), symbol, text, dialect == "func"


class Host:
    """The methods are those of `compiler::Host`."""

    def __init__(self) -> None:
        self.keep_alive: list[Any] = []
        self._answers: dict[Any, tuple[Any, Any]] = {}

    def _remember(self, key: Any, question: Any, answer: Any) -> Any:
        """The question is kept too, since the key may hold the identities of its objects."""
        if key not in self._answers:
            self._answers[key] = question, answer()
        return self._answers[key][1]

    def explain(self, error: Exception) -> str:
        if isinstance(error, Failure):
            return str(error.args[1])
        return str(error) if isinstance(error, errors.NumbaError) else f"{type(error).__name__}: {error}"

    def function(self, callable_: Any) -> FunctionSource:
        return FunctionSource(callable_)

    def external(self, function: ExternFunction) -> tuple[Any, ...]:
        return function.name, native_signature(function.sig), function.abi == "numba", function.use_cooperative

    def constant(self, value: Any) -> Constant:
        return to_constant(value, self.keep_alive)

    def value(self, native: Native, parts: list[Any]) -> Any:
        return self._remember(("value", native.key, *map(repr, parts)), native, lambda: from_constant(native, parts))

    def attribute(self, owner: Any, name: str) -> Any:
        def look_up() -> tuple[Any, ...]:
            try:
                return (getattr(owner, name),)
            except AttributeError:
                return ()

        return self._remember(("attribute", _identity(owner), name), owner, look_up)

    def evaluate(self, callee: Any, arguments: list[Any], keywords: list[str]) -> Any:
        key = ("call", id(callee), _identity(tuple(arguments)), *keywords)
        return self._remember(key, (callee, arguments), lambda: _call(callee, arguments, keywords))

    def overload(self, callee: Native, arguments: list[Constant], keywords: list[str]) -> Any:
        candidates = _overloads.find(callee.label.decode() if callee.role == "builtin" else callee.object)
        if callee.role == "builtin" and callee.object is not None:
            theirs = self._remember(("numba", callee.key), None, lambda: _overloads.from_numba(callee.object))
            candidates = [*candidates, *theirs]
        if not candidates:
            return None
        plain = [from_native(native) for native, _ in arguments]
        literal = [_literal_type(*argument) for argument in arguments]
        refusal: Exception | None = None
        for candidate in candidates:
            for given in (literal, plain) if candidate.prefer_literal else (plain, literal):
                try:
                    key = ("overload", id(candidate), *given, *keywords)
                    found = self._remember(key, None, lambda: _choose(candidate, given, keywords))  # noqa: B023
                except (errors.NumbaError, TypeError) as error:
                    refusal = refusal or error
                    continue
                if found is not None:
                    return found
        if refusal is not None:
            raise refusal
        return None

    def member(self, owner: Native, name: str) -> tuple[Native, bool] | None:
        member = _overloads.find_member(from_native(owner), name)
        if member is None:
            return None
        return Native("object", role="overloaded", label=f"{name}()", object=member), member.is_method


def _call(callee: Any, arguments: list[Any], keywords: list[str]) -> Any:
    unnamed = len(arguments) - len(keywords)
    return callee(*arguments[:unnamed], **dict(zip(keywords, arguments[unnamed:], strict=True)))


def _choose(candidate: _overloads.Overload, argument_types: list[types.Type], keywords: list[str]) -> Any:
    unnamed = len(argument_types) - len(keywords)
    try:
        found = candidate.choose(
            *argument_types[:unnamed], **dict(zip(keywords, argument_types[unnamed:], strict=True))
        )
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next:
            raise
        return None  # The arguments do not fit the chooser's parameters.
    if isinstance(found, Snippet):
        return _native_snippet(found)
    if isinstance(found, tuple):  # Numba lets a signature come with the implementation.
        found = found[1]
    return None if found is None else _Implementation(found, candidate.jit_options)
