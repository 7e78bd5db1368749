"""Answers the frontend's questions about Python objects, for one compilation.

Inference asks the same question many times and relies on getting the same object back, so answers are remembered.
"""

from __future__ import annotations

import functools
import re
from typing import Any

import numpy as np

from cupola import errors, types
from cupola._compiler import Failure
from cupola._compiler import Type as Native
from cupola.compiler import _numba_registries, _overloads
from cupola.compiler._classes import own_member
from cupola.compiler._constants import Constant, from_constant, to_constant
from cupola.compiler._evaluated import host_function
from cupola.compiler._external import ExternFunction
from cupola.compiler._folding import check_size
from cupola.compiler._functions import FunctionSource, native_signature, python_function
from cupola.compiler._numba_registries import Generated, Operation
from cupola.compiler._overloads import Snippet
from cupola.compiler._types import from_native, to_native
from cupola.types._annotations import is_dataclass
from cupola.types._base import is_numba_type, numba_classes
from cupola.types._numba import Foreign, for_extension, is_of_library

_MLIR_TEXT = re.compile(r'"(?:\\.|[^"\\])*"|//.*')  # A string or a comment.
# The builtins by which the frontend asks for what Numba lowers under no name.
_FOREIGN_OPERATIONS = {"foreign.cast": "cast", "foreign.iter": "iterate", "foreign.next": "step"}


class _Implementation:
    """An overload's function with the options that it was registered with."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self.py_func = python_function(function)
        self.targetoptions = {**getattr(function, "targetoptions", {}), **options}


def _identity(value: Any) -> Any:
    if isinstance(value, tuple):
        return type(value), *map(_identity, tuple.__iter__(value))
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

    code = _MLIR_TEXT.sub('""', snippet.mlir)
    found = re.findall(r"\b(func|llvm)\.func\s+(?:\w+\s+)?@([\w.$]+)", code)
    if not found:
        raise ValueError("an intrinsic's MLIR must hold a func.func or an llvm.func")
    dialect, name = found[-1]
    symbol = f"cupola_intrinsic_{hashlib.sha256(snippet.mlir.encode()).hexdigest()[:24]}"
    definition = f".func {'private' if dialect == 'func' else 'internal'} "
    mention = rf"(?P<text>{_MLIR_TEXT.pattern})|(?P<defines>\.func\s+(?:\w+\s+)?)?@{re.escape(name)}(?![\w.$])"
    text = re.sub(mention, lambda each: each["text"] or f"{definition * bool(each['defines'])}@{symbol}", snippet.mlir)
    return native_signature(snippet.signature), symbol, text, dialect == "func"


Answers = dict[Any, tuple[Any, Any]]


class Host:
    """The methods are those of `compiler::Host`.

    Args:
        frozen: Earlier answers to repeat: what a function with a signature read when it was declared.
        root: The host of the whole compilation, if this one serves only such a function and its callees.
        capability: That of the target, as in 90.

    Attributes:
        generated: The code that Numba's extensions have given, by its symbol.
        failed_replacements: Of builtins, by extensions. The frontend would go on with a builtin's own meaning.
        variables: The names of those of the functions that have been read.
        lacking: For each attribute that some type lacks, the last such type.
    """

    def __init__(self, frozen: Answers | None = None, root: Host | None = None, capability: int = 90) -> None:
        self.capability: int = capability if root is None else root.capability
        self.keep_alive: list[Any] = [] if root is None else root.keep_alive
        self.generated: dict[str, Generated] = {} if root is None else root.generated
        self.failed_replacements: list[errors.LoweringError] = [] if root is None else root.failed_replacements
        self.variables: set[str] = set() if root is None else root.variables
        self.lacking: dict[str, types.Type] = {} if root is None else root.lacking
        self._foreign_constants: dict[str, Any] = {}
        self.answers: Answers = dict(frozen or {})
        self._frozen = frozen
        self._others: dict[int, Host] = {} if root is None else root._others

    def _remember(self, key: Any, question: Any, answer: Any) -> Any:
        """The question is kept too, since the key may hold the identities of its objects."""
        if key not in self.answers:
            self.answers[key] = question, answer()
        return self.answers[key][1]

    def host_of(self, callable_: Any) -> Host:
        frozen = getattr(callable_, "_frozen", None)
        if not isinstance(frozen, dict) or frozen is self._frozen:
            return self
        if id(frozen) not in self._others:
            self._others[id(frozen)] = Host(frozen, self)
        return self._others[id(frozen)]

    def explain(self, error: Exception) -> str:
        if isinstance(error, Failure):
            return str(error.args[1])
        return str(error) if isinstance(error, errors.NumbaError) else f"{type(error).__name__}: {error}"

    def function(self, callable_: Any) -> FunctionSource:
        source = FunctionSource(callable_, self._remember)
        self.variables.update(() if source.library else source.variables)
        return source

    def external(self, function: ExternFunction) -> tuple[Any, ...]:
        return function.name, native_signature(function.sig), function.abi == "numba", function.use_cooperative

    def constant(self, value: Any) -> Constant:
        def convert() -> tuple[Constant, list[Any]]:
            captured: list[Any] = []
            return to_constant(value, captured), captured

        if (foreign := self._foreign_constant(value)) is not None:
            return foreign, []
        has_contents = isinstance(value, np.ndarray | np.void | tuple) or is_dataclass(type(value))
        constant, captured = self._remember(("constant", id(value)), value, convert) if has_contents else convert()
        self.keep_alive += captured
        return constant

    def _foreign_constant(self, value: Any) -> Native | None:
        """An object of a class that a library has typed. Its lowering runs wherever it is named."""
        if (theirs := _numba_registries.registered_type(value)) is None:
            return None
        if "NumberClass" in (*numba_classes(theirs), type(theirs).__name__):
            return Native("object", [to_native(types.as_type(theirs.instance_type))], role="type", object=value)
        is_foreign = is_numba_type(theirs) and is_of_library(theirs) and isinstance(types.as_type(theirs), Foreign)
        if not is_foreign or not _numba_registries.operations().has_constants(theirs):
            return None
        self._foreign_constants[name := f"foreign.constant.{id(value)}"] = value
        return Native("object", role="reading", label=name)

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

    def _own_overloads(self, builtin: str) -> list[_overloads.Overload]:
        return self._remember(("overloads", builtin), None, lambda: _overloads.find_own(builtin))

    def is_overloaded(self, builtin: str) -> bool:
        return bool(self._own_overloads(builtin)) or self._is_lowered(builtin)

    def _is_lowered(self, builtin: str) -> bool:
        return self._remember(("lowered", builtin), None, lambda: bool(_numba_registries.plain_lowerings(builtin)))

    def _operations(self, callee: Native, arguments: list[Constant], own_only: bool) -> list[Operation]:
        """What Numba would make of the call, where an extension has a part in that."""
        if callee.role != "builtin":
            found = callee.object if isinstance(callee.object, Operation) else _numba_registries.call_of(callee.object)
            return [found] if found else []
        name = callee.label.decode()
        if name in self._foreign_constants:
            return [Operation("constant", self._foreign_constants[name])]
        if name in _FOREIGN_OPERATIONS:
            return [Operation(_FOREIGN_OPERATIONS[name])]
        if name == "cast" and arguments[0][0].members[0].kind == "foreign":
            return [Operation("method", "__call__")]
        is_plain = all(native.kind != "foreign" for native, _ in arguments)
        if is_plain and not self._is_lowered(name):
            return []
        try:
            function = callee.object or host_function(name)
        except (ImportError, AttributeError):  # The builtin is no function of Python's.
            return []
        typed = _numba_registries.call_of(function)
        if is_plain:
            return [Operation("replacement", function, bool(typed and typed.prefer_literal))]
        return ([typed] if typed else []) + ([] if own_only else [Operation("arithmetic", function)])

    def _generate(self, operation: Operation, arguments: list[Constant], given: list[Any], keywords: list[str]) -> Any:
        natives = [native for native, _ in arguments]
        subject = operation.subject if isinstance(operation.subject, str) else id(operation.subject)
        literals = (each if isinstance(each, types.Literal) else None for each in given)
        key = ("generated", operation.sort, subject, *(each.key for each in natives), *literals, *keywords)
        generate = _numba_registries.operations().generate
        make = functools.partial(generate, operation, natives, given, keywords, self.capability)
        try:
            code = self._remember(key, operation, make)
        except errors.LoweringError as error:
            self.failed_replacements += [error] * (operation.sort == "replacement")
            raise
        if code is None:
            return None
        self.generated[code.symbol] = code
        exceptions = [(each, f"{type(each).__name__}: {each}") for each in code.exceptions]
        return code.signature, code.symbol, "", False, code.modules, exceptions, code.is_subscript

    def _try(self, candidate: Any, arguments: list[Constant], given: list[Any], keywords: list[str]) -> Any:
        found = candidate
        if not isinstance(candidate, Operation):
            key = ("overload", id(candidate), *given, *keywords)
            found = self._remember(key, candidate, lambda: _choose(candidate, given, keywords))
        return self._generate(found, arguments, given, keywords) if isinstance(found, Operation) else found

    def overload(self, callee: Native, arguments: list[Constant], keywords: list[str], own_only: bool) -> Any:
        operations: list[Any] = self._operations(callee, arguments, own_only)
        if callee.role == "builtin":
            name = callee.label.decode()
            candidates = self._own_overloads(name) + operations + ([] if own_only else _overloads.find_in_library(name))
        else:
            candidates = _overloads.find(callee.object) + operations
        if not candidates:
            return None
        plain = [from_native(native) for native, _ in arguments]
        literal = [_literal_type(*argument) for argument in arguments]
        refusal: Exception | None = None
        for candidate in candidates:
            for given in (literal, plain) if candidate.prefer_literal else (plain, literal):
                try:
                    found = self._try(candidate, arguments, given, keywords)
                except Exception as error:
                    if not _is_refusal(error):
                        raise
                    refusal = refusal or error
                    continue
                if found is not None:
                    return found
        if refusal is not None and (not own_only or operations):
            raise refusal
        return None

    def member(self, owner: Native, name: str) -> tuple[Native, bool] | None:
        of = from_native(owner)
        member = _overloads.find_member(of, name)
        has_class = owner.kind != "object" and isinstance(owner.object, type)
        if has_class and (member is None or _overloads.is_library_member(member)):
            if (own := own_member(owner.object, name)) is not None:
                function = own.fget if isinstance(own, property) else own
                return Native("object", role="function", label=f"function {name}", object=function), function is own
        if member is not None:
            return Native("object", role="overloaded", label=f"{name}()", object=member), member.is_method
        if owner.kind != "object":
            self.lacking[name] = of
        if owner.kind == "object" or not (isinstance(of, Foreign) or _numba_registries.attribute_templates()):
            return None
        find = _numba_registries.operations().member
        if (operation := self._remember(("generated", of, name), None, lambda: find(of, name))) is None:
            return None
        return Native("object", role="overloaded", label=f"{name}()", object=operation), operation.sort == "method"


def _is_refusal(error: Exception) -> bool:
    """Whether a chooser means by it that the types are not for it."""
    is_numbas = "NumbaError" in numba_classes(error)
    return (is_numbas or isinstance(error, errors.NumbaError | TypeError)) and not isinstance(
        error, errors.LoweringError
    )


def _call(callee: Any, arguments: list[Any], keywords: list[str]) -> Any:
    check_size(callee, arguments)
    unnamed = len(arguments) - len(keywords)
    return callee(*arguments[:unnamed], **dict(zip(keywords, arguments[unnamed:], strict=True)))


def _choose(candidate: _overloads.Overload, argument_types: list[types.Type], keywords: list[str]) -> Any:
    unnamed = len(argument_types) - len(keywords)
    argument_types = argument_types if candidate.is_library else list(map(for_extension, argument_types))
    try:
        found = candidate.choose(
            *argument_types[:unnamed], **dict(zip(keywords, argument_types[unnamed:], strict=True))
        )
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next:
            raise
        return None  # The arguments do not fit the chooser's parameters.
    if isinstance(found, Operation):
        return found
    if isinstance(found, Snippet):
        return _native_snippet(found)
    if isinstance(found, tuple):  # Numba lets a signature come with the implementation.
        found = found[1]
    return None if found is None else _Implementation(found, candidate.jit_options)
