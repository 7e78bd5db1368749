"""The arguments of a tile kernel: their types, and where the launcher finds each. It runs once for each pattern."""

from __future__ import annotations

import enum
import sys
import typing
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cupola import _cuda, types
from cupola.cuda import _binding
from cupola.cuda._handlers import Members
from cupola.cuda._values import Value, annotations_of, parameter_names
from cupola.tile import _dtypes
from cupola.tile._annotations import ArrayAnnotation, ConstantAnnotation, ListAnnotation, ScalarAnnotation
from cupola.tile._declared import DeclaredArray
from cupola.tile._dtypes import DType
from cupola.types._annotations import constant_class, fields_of, is_dataclass, is_frozen, without_notes

_WORD = 8
_LIMIT = 2**31
_NO_NOTES = ArrayAnnotation()
_NOTES = ArrayAnnotation, ScalarAnnotation, ListAnnotation


class Argument(NamedTuple):
    """An argument or a member of one, as the launcher has described it."""

    kind: str
    offset: int
    details: Sequence[Any]
    members: tuple[Argument, ...] = ()
    type: Any = types.none  # `match_parameters` asks for one.


def read_arguments(description: Sequence[tuple[Any, ...]]) -> list[Argument]:
    """Puts the members of tuples, lists and instances into their wholes."""

    def read(kind: str, offset: int, *details: Any) -> Argument:
        count = details[1] if kind == "tuple" else 0
        return Argument(kind, offset, details, tuple(read(*next(entries)) for _ in range(count)))

    entries = iter(description)
    return [read(*entry) for entry in entries]


def _is_foreign_dtype(value: Any) -> bool:
    is_torch = (type(value).__module__, type(value).__name__) == ("torch", "dtype")
    return is_torch or isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic))


def to_dtype(given: Any, subject: str) -> DType:
    """The dtype for one of NumPy's or torch's, or for the name of one."""
    if isinstance(given, type):
        given = np.dtype(given)
    name = str(given).removeprefix("torch.")
    found = getattr(_dtypes, "bool_" if name == "bool" else name, None)
    if not isinstance(found, DType):
        raise TypeError(f"{subject} has the dtype {name}, which tiles cannot hold")
    return found


def for_staging(value: Any) -> Any:
    """An argument in a form that a thread kernel's launch would prepare in the right way."""
    cls: Any = type(value)
    if isinstance(value, str | enum.Enum | DType) or _is_foreign_dtype(value):
        return _cuda.Packed(types.Opaque(sys.intern(value) if cls is str else value), b"")
    if isinstance(value, list | tuple):
        return Members(list if isinstance(value, list) else cls, list(map(for_staging, value)))
    if is_dataclass(cls) and (found := _cuda.members_of(value, 0)):
        return Members(cls, [for_staging(member) for member, _ in found[1]])
    return value


def constant_type(value: Any, subject: str) -> types.Type:
    """The type that stands for one value."""
    if _is_foreign_dtype(value):
        value = to_dtype(value, subject)
    elif isinstance(value, np.generic):
        value = value.item()
    if type(value) is tuple:
        return types.BaseTuple.from_types([constant_type(member, subject) for member in value])
    if type(value) is float:
        return types.NumberLiteral(value)
    if type(value) in (bool, int, str):
        return types.literal(value)
    if value is None or isinstance(value, enum.Enum | DType):
        return types.Opaque(value)
    raise TypeError(f"{subject} is a {type(value).__name__}, which a tile kernel cannot take")


def _number(argument: Argument) -> Any:
    dtype, is_python, data = argument.details
    number = np.frombuffer(data, dtype)[0]
    return number.item() if is_python else number


def sizes_of(array: Argument) -> tuple[int, list[int], list[int]]:
    """Its address, its shape, and its strides in bytes."""
    address, *sizes = np.frombuffer(array.details[-1], np.int64).tolist()
    return address, sizes[: len(sizes) // 2], sizes[len(sizes) // 2 :]


def _note(annotation: Any, cls: type) -> Any:
    return next((note for note in getattr(annotation, "__metadata__", ()) if isinstance(note, cls)), None)


def _member_annotations(annotation: Any, count: int, subject: str) -> Sequence[Any]:
    bare = without_notes(annotation)
    listed = typing.get_args(bare)
    if typing.get_origin(bare) is not tuple or not listed:
        return [None] * count
    if listed[-1] is ...:
        return [listed[0]] * count
    if len(listed) != count:
        raise TypeError(f"{subject} is annotated as a tuple of {len(listed)}, but has {count} members")
    return listed


def _static_axes(notes: ArrayAnnotation, name: str, rank: int, subject: str) -> list[int]:
    listed = getattr(notes, name)
    if any(not -rank <= axis < rank for axis in listed) or len({axis % rank for axis in listed}) < len(listed):
        raise ValueError(f"{name} must be distinct axes of {subject}, which has {rank}, not {listed}")
    return [axis % rank for axis in listed]


class Plan:
    """Gives the arguments their types, and is then what a thread kernel's `_binding.Plan` is.

    Attributes:
        arguments: One for each parameter.
        types: Likewise.
        overload: The kernel for those types, which is for the caller to fill in.
    """

    overload: Any
    constants = b""

    def __init__(self, func: Any, given: Sequence[Any], keywords: Sequence[str] = ()) -> None:
        self.parameters: list[tuple[int, int, int]] = []
        self.conversions: list[tuple[int, str, str]] = []
        self.literals: list[tuple[int, int]] = []
        self.limits: list[tuple[int, int, int, str]] = []
        self.arguments: list[Any] = _binding.match_parameters(func, given, keywords)
        subjects = (f"the argument {name} of {func.__name__}" for name in parameter_names(func))
        self.types = tuple(map(self._add, self.arguments, annotations_of(func), subjects))

    def _add(self, argument: Any, annotation: Any, subject: str, is_constant: bool = False) -> types.Type:
        if isinstance(argument, Value):  # A default, the tuple for `*args`, or a type that stands for a value.
            if isinstance(argument.type, types.Omitted):
                return constant_type(argument.type.value, subject)
            if not argument.members:
                return argument.type  # type: ignore[no-any-return]
            members: Any = argument.members
            argument, annotation = Argument("tuple", 0, [tuple], members), tuple[annotation, ...]
        is_constant |= bool(_note(annotation, ConstantAnnotation)) or constant_class(annotation) is not None
        if is_constant and (note := next(filter(None, (_note(annotation, cls) for cls in _NOTES)), None)):
            raise TypeError(f"{subject} cannot both be a Constant and have a {type(note).__name__}")
        if argument.kind == "tuple":
            return self._add_whole(argument, annotation, subject, is_constant)
        if argument.kind == "scalar":
            return self._add_number(argument, _note(annotation, ScalarAnnotation), subject, is_constant)
        if argument.kind == "array" and not is_constant:
            return self._add_arrays([argument], _note(annotation, ArrayAnnotation) or _NO_NOTES, subject)
        if argument.kind == "none":
            return constant_type(None, subject)
        held = argument.details[0]
        if argument.kind == "object" or (argument.kind == "packed" and isinstance(held, types.Opaque)):
            return constant_type(held if argument.kind == "object" else held.value, subject)
        if argument.kind == "array":
            raise TypeError(f"{subject} is an array, which cannot be a Constant")
        raise TypeError(f"{subject} is of type {held}, which a tile kernel cannot take")

    def _add_whole(self, whole: Argument, annotation: Any, subject: str, is_constant: bool) -> types.Type:
        cls, members = whole.details[0], whole.members
        if not isinstance(whole.details[0], type):
            raise TypeError(f"{subject} is a function, which a tile kernel cannot take: call it by its name")
        if issubclass(cls, enum.Enum) and not issubclass(cls, tuple):
            self.literals.append((members[0].offset, _WORD))
            return constant_type(cls(_number(members[0])), subject)
        if cls is list:
            if is_constant or not members or any(member.kind != "array" for member in members):
                raise TypeError(f"{subject} is a list, so it must hold one or more arrays, and cannot be a Constant")
            notes = _note(annotation, ListAnnotation)
            item = self._add_arrays(members, notes.element if notes else _NO_NOTES, subject)
            return types.BaseTuple.from_types([item] * len(members))
        if not is_frozen(cls):
            raise TypeError(f"{subject} is a {cls.__name__}, which must be a @dataclass(frozen=True)")
        if hasattr(cls, "_fields") or is_dataclass(cls):
            notes = fields_of(cls).values()
        else:
            notes = _member_annotations(annotation, len(members), subject)
        found = [
            self._add(member, note, f"member {position} of {subject}", is_constant)
            for position, (member, note) in enumerate(zip(members, notes, strict=True))
        ]
        return types.Structure(cls, found) if is_dataclass(cls) else types.BaseTuple.from_types(found, cls)

    def _add_number(self, argument: Argument, note: Any, subject: str, is_constant: bool) -> types.Type:
        dtype, is_python, data = argument.details
        given = to_dtype(dtype, subject).type
        if is_constant:
            self.literals.append((argument.offset, len(data)))
            return constant_type(_number(argument), subject)
        wanted = given
        if is_python and given is types.float64:
            wanted = types.float32
            self.conversions.append((argument.offset, given.name, wanted.name))
        elif is_python and given is types.uint64:
            raise OverflowError(f"{subject} does not fit in an int64: pass a numpy.uint64")
        elif is_python and given is types.int64 and (note is None or note.dtype is _dtypes.int32):
            wanted = types.int32  # It lies in the low half of the word.
            complaint = f"{subject} does not fit in an int32: annotate the parameter as ScalarInt64"
            self.limits.append((argument.offset, -_LIMIT, _LIMIT - 1, complaint))
        self.parameters += _binding.parameters_at(argument.offset, wanted)
        return wanted

    def _add_arrays(self, arrays: Sequence[Argument], notes: ArrayAnnotation, subject: str) -> types.Type:
        """Gives one type for them all."""
        dtypes, ranks, layouts, readonly, misaligned, _ = zip(*(array.details for array in arrays), strict=True)
        if len(set(zip(dtypes, ranks, strict=True))) > 1:
            raise TypeError(f"the arrays in {subject} must have one dtype, and one number of axes")
        dtype, rank = to_dtype(dtypes[0], subject), ranks[0]
        if any(misaligned):
            raise ValueError(f"the items of {subject} do not lie at aligned addresses: pass a copy")
        # The launch's facts tell the backend which axis is contiguous, whatever the order of the others.
        found = types.Array(dtype.type, rank, "C" if set(layouts) == {"C"} else "A", readonly=any(readonly))
        item_size = dtype.bitwidth // 8
        for array in arrays:
            self.parameters += _binding.parameters_at(array.offset, found)
            if notes.index_dtype is _dtypes.int32:
                self.limits += _limits(array.offset, rank, item_size, subject)
        if notes == _NO_NOTES:
            return found
        shape = self._fix(arrays, _static_axes(notes, "static_shape_dims", rank, subject), 0, 1, subject)
        strides = self._fix(arrays, _static_axes(notes, "static_stride_dims", rank, subject), 1, item_size, subject)
        return DeclaredArray(found, notes.index_dtype.bitwidth, shape, strides)

    def _fix(self, arrays: Sequence[Argument], axes: list[int], part: int, unit: int, subject: str) -> tuple[Any, ...]:
        """Makes constants of some lengths, or for `part` 1 of some strides."""
        rank = arrays[0].details[1]
        fixed: list[int | None] = [None] * rank
        for axis in axes:
            values = {sizes_of(array)[1 + part][axis] // unit for array in arrays}  # type: ignore[index]
            if len(values) > 1:
                what = ("length", "stride")[part]
                raise ValueError(f"the arrays in {subject} differ in the {what} of axis {axis}, which is static")
            fixed[axis] = values.pop()
            self.literals += [(array.offset + _WORD * (1 + part * rank + axis), _WORD) for array in arrays]
        return tuple(fixed)


def _limits(offset: int, rank: int, item_size: int, subject: str) -> Iterator[tuple[int, int, int, str]]:
    complaint = f"a length or a stride of {subject} does not fit in an int32: annotate it as IndexedWithInt64"
    for position in range(2 * rank):
        limit = _LIMIT * (1 if position < rank else item_size)
        yield offset + _WORD * (1 + position), -limit, limit - 1, complaint
