"""Asks Numba for the type and the code of a call, an attribute, a conversion or a step of a loop."""

from __future__ import annotations

import contextlib
import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import errors as their_errors
from numba.core import imputils, typing
from numba.core import types as theirs

from cupola import errors, types
from cupola._compiler import Type as Native
from cupola.compiler import _numba_registries
from cupola.compiler._markers import builtin_name
from cupola.compiler._numba_registries import Generated, Operation
from cupola.compiler.bridge import models, target
from cupola.compiler.bridge.code import Code
from cupola.compiler.bridge.values import Values
from cupola.types._numba import is_of_library

_Named = Mapping[str, Any]


class _Typed(NamedTuple):
    """An operation that takes the arguments, and what gives its value from `(builder, arguments)`."""

    signature: Any
    emit: Callable[[ir.IRBuilder, list[ir.Value]], Any]
    extension: str


def _package(of: Any) -> str:
    return f"{type(of).__module__}.{type(of).__name__}"


def _lowered(context: Any, key: Any, signature: Any, extension: str) -> _Typed:
    signature = target.numba_signature(signature)
    emit = lambda builder, args: context.get_function(key, signature)(builder, args)  # noqa: E731
    return _Typed(signature, emit, extension)


def _call(context: Any, callee: Any, args: Sequence[Any], named: _Named) -> _Typed | None:
    return _by_templates(context, callee, _numba_registries.templates(callee), args, named)


def _arithmetic(context: Any, callee: Any, args: Sequence[Any], named: _Named) -> _Typed | None:
    """A library's type may convert to one of Numba's numbers, and so have their operators and functions."""
    known = getattr(context.typing_context._lookup_global(callee), "templates", ())
    return _by_templates(context, callee, [each for each in known if hasattr(each, "cases")], args, named)


def _replacement(context: Any, callee: Any, args: Sequence[Any], named: _Named) -> _Typed | None:
    """A builtin on plain types, if Numba would choose an extension's lowering. Numba's own templates go first."""

    def extension_for(key: Any, taken: Sequence[Any]) -> str | None:
        code = context._defns[key].find(tuple(taken))
        return target.origin(code) if code in _numba_registries.plain_lowerings(builtin_name(callee) or "") else None

    added = _numba_registries.templates(callee)
    known = getattr(context.typing_context._lookup_global(callee), "templates", ())
    for template in [each for each in known if each not in added and not hasattr(each, "_overload_func")] + added:
        made = template(context.typing_context)
        with contextlib.suppress(their_errors.NumbaError):  # The language may still have a meaning for it.
            if (signature := made.apply(tuple(args), dict(named))) is not None:
                key = made.get_impl_key(signature)
                extension = extension_for(key, target.numba_signature(signature).args)
                return _lowered(context, key, signature, extension) if extension else None
    with contextlib.suppress(their_errors.NumbaError):
        if not known and (extension := extension_for(callee, args)):
            raise errors.LoweringError(f"the extension {extension} needs a typing template for {builtin_name(callee)}")
    return None


def _by_templates(context: Any, callee: Any, templates: Any, args: Sequence[Any], named: _Named) -> _Typed | None:
    for template in templates:
        made = template(context.typing_context)
        if (signature := made.apply(tuple(args), dict(named))) is not None:
            extension = next((_package(each) for each in args if is_of_library(each)), None)
            return _lowered(context, made.get_impl_key(signature), signature, extension or target.origin(callee))
    return None


def _intrinsic(context: Any, define: Any, args: Sequence[Any], named: _Named) -> _Typed | None:
    if (found := define(context.typing_context, *args, **named)) is None:
        return None
    if not (isinstance(found, tuple | list) and len(found) == 2 and callable(found[1])):
        raise TypeError(f"the intrinsic {define.__name__} must return a signature and a function, not {found!r}")
    declared = inspect.signature(define)
    without_context = declared.replace(parameters=list(declared.parameters.values())[1:])
    signature = target.numba_signature(found[0]).replace(pysig=without_context)
    return _Typed(signature, lambda builder, args: found[1](context, builder, signature, args), target.origin(define))


def _resolve(context: Any, owner: Any, name: str) -> Any:
    if is_of_library(owner):
        return models.as_numba(context.typing_context.resolve_getattr(owner, name))
    for template in _numba_registries.attribute_templates():
        is_for_owner = isinstance(owner, template.key) if isinstance(template.key, type) else owner == template.key
        if is_for_owner and (found := template(context.typing_context).resolve(owner, name)) is not None:
            return models.as_numba(found)
    return None


def _attribute(context: Any, name: str, args: Sequence[Any], named: _Named) -> _Typed | None:
    (owner,) = args
    emit = lambda builder, args: context.get_getattr(owner, name)(context, builder, owner, args[0], name)  # noqa: E731
    return _Typed(typing.signature(_resolve(context, owner, name), owner), emit, _package(owner))


def _assignment(context: Any, name: str, args: Sequence[Any], named: _Named) -> _Typed | None:
    signature = typing.signature(theirs.none, args[0], _resolve(context, args[0], name))
    return _Typed(signature, lambda *given: context.get_setattr(name, signature)(*given), _package(args[0]))


def _method(context: Any, name: str, args: Sequence[Any], named: _Named) -> _Typed | None:
    owner, *rest = args
    callee = owner if name == "__call__" and isinstance(owner, theirs.Callable) else _resolve(context, owner, name)
    if (signature := context.typing_context.resolve_function_type(callee, tuple(rest), dict(named))) is None:
        return None
    typed = _lowered(context, callee, signature, _package(owner))
    has_receiver = typed.signature.recvr is not None
    emit = lambda builder, args: typed.emit(builder, args if has_receiver else args[1:])  # noqa: E731
    return typed._replace(signature=typed.signature.replace(recvr=owner), emit=emit)


def _cast(context: Any, subject: None, args: Sequence[Any], named: _Named) -> _Typed | None:
    given, wanted = args[0], args[1].instance_type
    if context.typing_context.can_convert(given, wanted) is None:
        try:
            context._casts.find((given, wanted))
        except their_errors.NumbaNotImplementedError:
            raise errors.TypingError(f"cannot convert {given} to {wanted}") from None
    extension = _package(given if is_of_library(given) else wanted)
    return _Typed(typing.signature(wanted, wanted, args[1]), lambda builder, args: args[0], extension)


def _constant(context: Any, value: Any, args: Sequence[Any], named: _Named) -> _Typed | None:
    of = _numba_registries.registered_type(value)
    emit = lambda builder, args: context.get_constant_generic(builder, of, value)  # noqa: E731
    return _Typed(typing.signature(of), emit, _package(of))


def _iterate(context: Any, subject: None, args: Sequence[Any], named: _Named) -> _Typed | None:
    (of,) = args
    if not isinstance(of, theirs.IterableType):
        return None
    emit = lambda builder, args: imputils.call_getiter(context, builder, of, args[0])  # noqa: E731
    return _Typed(typing.signature(of.iterator_type, of), emit, _package(of))


def _step(context: Any, subject: None, args: Sequence[Any], named: _Named) -> _Typed | None:
    (of,) = args
    pair = theirs.Tuple([theirs.boolean, of.yield_type])

    def emit(builder: ir.IRBuilder, args: list[ir.Value]) -> ir.Value:
        step = imputils.call_iternext(context, builder, of, args[0])
        return context.make_tuple(builder, pair, [step.is_valid(), step.yielded_value()])

    return _Typed(typing.signature(pair, of), emit, _package(of))


_TYPERS = {
    "arithmetic": _arithmetic,
    "assignment": _assignment,
    "attribute": _attribute,
    "call": _call,
    "cast": _cast,
    "constant": _constant,
    "intrinsic": _intrinsic,
    "iterate": _iterate,
    "method": _method,
    "replacement": _replacement,
    "step": _step,
}


def _in_order(context: Any, builder: ir.IRBuilder, signature: Any, given: list[Any], named: _Named) -> list[ir.Value]:
    """One value for each parameter, from `(value, type)` for each argument."""
    receiver = [context.cast(builder, *given.pop(0), signature.recvr)] if signature.recvr is not None else []
    wanted = signature.args
    if signature.pysig is None:
        if named or len(given) != len(wanted):
            raise errors.LoweringError(f"its signature {signature} does not fit the call")
        return receiver + [context.cast(builder, *each, to) for each, to in zip(given, wanted, strict=True)]

    def default(position: int, parameter: Any, value: Any) -> ir.Value:
        return context.get_constant_generic(builder, wanted[position], value)

    def gathered(position: int, parameter: Any, rest: Sequence[Any]) -> ir.Value:
        members = [context.cast(builder, *each, to) for each, to in zip(rest, wanted[position], strict=True)]
        return context.make_tuple(builder, wanted[position], members)

    convert = lambda position, parameter, each: context.cast(builder, *each, wanted[position])  # noqa: E731
    return receiver + list(typing.fold_arguments(signature.pysig, given, dict(named), convert, default, gathered))


def _named(items: Sequence[Any], keywords: Sequence[str]) -> tuple[list[Any], _Named]:
    unnamed = len(items) - len(keywords)
    return list(items[:unnamed]), dict(zip(keywords, items[unnamed:], strict=True))


def generate(
    operation: Operation, natives: Sequence[Native], given: Sequence[types.Type], keywords: Sequence[str], cc: int
) -> Generated | None:
    """The code of an operation on arguments of these types, or None if the extension declines them.

    Raises:
        TypingError: If it refuses them with a reason.
        LoweringError: If it takes them, and its code cannot run in a kernel.
    """
    with target.entered() as context:
        of = [models.argument_to_numba(*each) for each in zip(natives, given, strict=True)]
        try:
            typed = _TYPERS[operation.sort](context, operation.subject, *_named(of, keywords))
        except their_errors.NumbaError as error:
            raise errors.TypingError(str(error)) from None
        if typed is None:
            return None
        try:
            found = _generate(context, typed, natives, of, keywords, cc)
        except Exception as error:
            reason = str(error) if isinstance(error, errors.NumbaError) else f"{type(error).__name__}: {error}"
            raise errors.LoweringError(f"the extension {typed.extension} cannot run in a kernel: {reason}") from error
        return found._replace(is_subscript=any(operation.subject is f for f in (operator.getitem, operator.setitem)))


def _generate(
    context: Any, typed: _Typed, natives: Sequence[Native], of: Sequence[Any], keywords: Sequence[str], cc: int
) -> Generated:
    returned = typed.signature.return_type
    result = models.result_to_native(returned)

    def body(builder: ir.IRBuilder, values: list[ir.Value]) -> list[ir.Value]:
        given, named = _named(list(zip(values, of, strict=True)), keywords)
        value = typed.emit(builder, _in_order(context, builder, typed.signature, given, named))
        if not result.parts or builder.block.is_terminated:
            return []
        if getattr(value, "type", None) != context.get_value_type(returned):
            raise errors.LoweringError(f"it declares a result of type {returned}, and gives {value}")
        return Values(context, builder).split(result, returned, value)

    return Code(context, natives, result, cc).generate(of, body)


def member(owner: types.Type, name: str) -> Operation | None:
    """What a template makes of `owner.name`. A name that ends in "=" asks for assignment."""
    with target.entered() as context:
        of = models.as_numba(owner)
        try:
            found = (
                of
                if name == "__call__" and isinstance(of, theirs.Callable)
                else _resolve(context, of, name.rstrip("="))
            )
        except their_errors.NumbaError as error:
            raise errors.TypingError(str(error)) from None
        if found is None:
            return None
        if name.endswith("="):
            return Operation("assignment", name[:-1])
        is_method = isinstance(found, theirs.BoundFunction | theirs.Function) or name == "__call__"
        return Operation("method" if is_method else "attribute", name)


def has_constants(of: Any) -> bool:
    """Whether an extension lowers the constants of this type."""
    with target.entered() as context:
        try:
            return context._get_constants.find((of,)) is not None
        except their_errors.NumbaNotImplementedError:
            return False
