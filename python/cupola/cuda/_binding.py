"""From the arguments of a launch to the parameters of an overload. It runs once for each pattern of argument types.

The launcher reads the arguments into words, and describes them. The plan made here tells it, from then on, which
bytes among those words are the kernel's parameters.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from cupola import _compiler, types
from cupola.compiler._types import argument_to_native, from_native
from cupola.cuda._values import VARARGS, Value
from cupola.types._numba import Foreign

MAX_PARAMETER_BYTES = 32764
_WORD = 8
_NUMBERS = (types.Number, types.Boolean)


def match_parameters(func: Any, values: Sequence[Value], keywords: Sequence[str] = ()) -> list[Value]:
    """One value for each parameter of `func`, by Python's rules. The last values are named by `keywords`."""
    code, name = func.__code__, func.__name__
    ordered = code.co_varnames[: code.co_argcount]
    named_only = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
    positional = values[: len(values) - len(keywords)]
    extra = tuple(positional[len(ordered) :])
    if extra and not code.co_flags & VARARGS:
        raise TypeError(f"{name}() takes {len(ordered)} positional arguments, but got {len(positional)}")

    given = dict(zip(ordered, positional, strict=False))
    for keyword, value in zip(keywords, values[len(positional) :], strict=True):
        if keyword not in ordered[code.co_posonlyargcount :] + named_only:
            raise TypeError(f"{name}() got an unexpected keyword argument {keyword!r}")
        if keyword in given:
            raise TypeError(f"{name}() got multiple values for argument {keyword!r}")
        given[keyword] = value
    defaults = dict(zip(reversed(ordered), reversed(func.__defaults__ or ()), strict=False))
    for parameter, default in (defaults | (func.__kwdefaults__ or {})).items():
        given.setdefault(parameter, Value(types.Omitted(default)))
    if missing := [repr(parameter) for parameter in ordered + named_only if parameter not in given]:
        raise TypeError(f"{name}() lacks the argument{'s' * (len(missing) > 1)} {', '.join(missing)}")

    rest = [Value(types.Tuple([value.type for value in extra]), 0, extra)] if code.co_flags & VARARGS else []
    return [given[parameter] for parameter in ordered] + rest + [given[parameter] for parameter in named_only]


def choose_signature(func: Any, given: tuple[Any, ...], declared: Sequence[tuple[Any, ...]]) -> tuple[Any, ...]:
    """The declared argument types that the given ones convert to best."""
    passed, *wanted = ([_to_native(each) for each in argtypes] for argtypes in (given, *declared))
    best = [declared[position] for position in _compiler.best_signatures(passed, wanted)]
    if not best:
        offered = "".join(f"\n  ({', '.join(map(str, candidate))})" for candidate in declared)
        raise TypeError(
            f"No matching definition for argument type(s) {', '.join(map(str, given))}\n{func.__name__} takes:{offered}"
        )
    if len(best) > 1:
        offered = "".join(f"\n{types.signature(types.none, *candidate)}" for candidate in best)
        raise TypeError(f"Ambiguous overloading for {func} {given}:{offered}")
    return best[0]


def _to_native(of: Any) -> _compiler.Type:
    """The compiler's form of an argument's type. What exists only at compile time is equal to itself alone."""
    if isinstance(of, types.Omitted):
        plain = of.value is None or isinstance(of.value, (int, float, complex, np.number, np.bool_))
        of = types.typeof(of.value) if plain else of
    return argument_to_native(of)


def _members(of: Any) -> Sequence[Any]:
    if isinstance(of, types.VectorBase):
        return [types.VectorType(of.dtype, of.shape[1]) if len(of.shape) > 1 else of.dtype] * of.shape[0]
    if isinstance(of, Foreign):
        return list(map(from_native, argument_to_native(of).members))
    return getattr(of, "types", ())


def keep_readonly(given: Any, wanted: Any) -> Any:
    """`wanted`, with each array made read-only for which a read-only one is given."""
    if isinstance(wanted, types.Optional):
        return types.Optional(keep_readonly(given, wanted.type))
    if isinstance(given, types.Array) and isinstance(wanted, types.Array) and given.readonly:
        return wanted.copy(readonly=True)
    if isinstance(given, types.BaseTuple) and isinstance(wanted, types.BaseTuple):
        return types.BaseTuple.from_types(map(keep_readonly, given, wanted), wanted.instance_class)
    return wanted


def _parameter_shapes(of: Any) -> list[tuple[int, int]]:
    """The size and alignment of each parameter that a value of this type becomes."""
    if isinstance(of, types.Omitted):
        return []
    try:
        return list(_compiler.launch_parameters(_to_native(of)))
    except _compiler.Failure as failure:
        raise ValueError(f"a launch cannot hold this argument: {failure.args[1]}") from None


def parameters_at(offset: int, of: Any) -> list[tuple[int, int, int]]:
    """The offset, size and alignment of each parameter of a value whose bytes begin there."""
    found = []
    for size, alignment in _parameter_shapes(of):
        found.append((offset, size, alignment))
        offset += size
    return found


def check_parameter_size(argtypes: Sequence[Any]) -> None:
    """Raises ValueError if a launch cannot hold such arguments."""
    total = 0
    for size, alignment in (shape for each in argtypes for shape in _parameter_shapes(each)):
        total += -total % alignment + size
    if total > MAX_PARAMETER_BYTES:
        raise ValueError(f"the arguments take {total} bytes, and a launch has {MAX_PARAMETER_BYTES}: pass an array")


class Plan:
    """Where the launcher finds each parameter of `overload`.

    Attributes:
        parameters: The offset among the words, the size and the alignment of each.
        conversions: The offset, the type and the new type of each number that is first converted in place.
        literals: The offset and the size of each number that the overload has as a constant.
        constants: Bytes to append to the words, which are `size` bytes long.
        limits: The offset of each word that has a range, its least and greatest values, and the words for an overflow.
    """

    limits = ()

    def __init__(self, overload: Any, values: Sequence[Value], size: int) -> None:
        self.overload = overload
        self.parameters: list[tuple[int, int, int]] = []
        self.conversions: list[tuple[int, str, str]] = []
        self.literals: list[tuple[int, int]] = []
        self.constants = b""
        self._size = size
        for value, wanted in zip(values, overload.argument_types, strict=True):
            self._add(value, wanted)

    def _add(self, value: Value, wanted: Any) -> None:
        if isinstance(value.type, types.Omitted) and value.type is not wanted:
            value = self._default(value.type.value)
        given: Any = value.type.dtype if isinstance(value.type, types.EnumMember) else value.type
        wanted = wanted.dtype if isinstance(wanted, types.PythonNumber) else wanted
        if isinstance(wanted, types.Literal) and value.number is not None:
            self.literals.append((value.offset, given.bitwidth // 8))
        elif isinstance(wanted, types.Optional):
            if given is types.none:
                self._add_bytes(self._constant(bytes(sum(size for size, _ in _parameter_shapes(wanted)))), wanted)
            else:
                self._add_bytes(self._constant(b"\1"), types.boolean)
                self._add(value, wanted.type)
        elif value.members:
            for member, member_type in zip(value.members, _members(wanted), strict=True):
                self._add(member, member_type)
        else:
            if given is not wanted and isinstance(given, _NUMBERS) and isinstance(wanted, _NUMBERS):
                self.conversions.append((value.offset, given.name, wanted.name))
            self._add_bytes(value.offset, wanted)

    def _add_bytes(self, offset: int, of: Any) -> None:
        self.parameters += parameters_at(offset, of)

    def _default(self, default: Any) -> Value:
        found = types.typeof(default)
        if found is types.none:
            return Value(found)
        return Value(
            found, self._constant(np.asarray(default, types.as_dtype(found)).tobytes().ljust(2 * _WORD, b"\0"))
        )

    def _constant(self, data: bytes) -> int:
        offset = self._size + len(self.constants)
        self.constants += data + bytes(-len(data) % _WORD)
        return offset
