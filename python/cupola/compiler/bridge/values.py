"""Between the parts of a kernel's value and the one LLVM value that Numba's data model makes of it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.core import types as theirs
from numba.cpython import slicing

from cupola import errors
from cupola._compiler import Type as Native
from cupola.compiler.bridge import models

_WORD = ir.IntType(64)
POINTER = ir.IntType(8).as_pointer()


class _Bfloat(ir.Type):  # type: ignore[misc]
    def _to_string(self) -> str:
        return "bfloat"


_PART_TYPES = {"f16": ir.HalfType(), "bf16": _Bfloat(), "f32": ir.FloatType(), "f64": ir.DoubleType(), "ptr": POINTER}


def part_types(native: Native) -> list[ir.Type]:
    """The LLVM type of each part."""
    return [_PART_TYPES.get(part) or ir.IntType(int(part[1:])) for part in native.parts]


def _words(of: ir.Type) -> ir.VectorType | None:
    is_wide = isinstance(of, ir.IntType) and of.width > _WORD.width
    return ir.VectorType(_WORD, of.width // _WORD.width) if is_wide else None


class Values:
    """Converts them where `builder` stands."""

    def __init__(self, context: Any, builder: ir.IRBuilder) -> None:
        self._context, self._builder = context, builder

    def join(self, native: Native, of: Any, parts: Iterator[ir.Value]) -> ir.Value:
        """The value of Numba's type `of`, from as many of the parts as `native` has."""
        context, builder = self._context, self._builder
        if native.kind == "foreign" and models.member_types(of) is None:
            return self._fill(context.get_value_type(of), parts)
        if native.kind in ("foreign", "tuple"):
            whole = context.get_constant_undef(of)
            for position, each in enumerate(_paired(native, of)):
                whole = builder.insert_value(whole, self.join(*each, parts), position)
            return whole
        if isinstance(of, theirs.Literal):
            for _ in native.parts:
                next(parts)
            return context.get_constant_generic(builder, of, of.literal_value)
        match native.kind:
            case "text" | "string":
                raise errors.TypingError("an extension takes a string only as a literal")
            case "array":
                return self._array(native, of, parts)
            case "slice":
                return self._slice(native, of, parts)
            case "optional":
                made = context.make_helper(builder, of)
                made.valid = next(parts)
                made.data = self.join(native.members[0], of.type, parts)
                return made._getvalue()
        return self._fill(context.get_value_type(of), parts) if native.parts else context.get_constant_null(of)

    def split(self, native: Native, of: Any, value: ir.Value, for_call: bool = False) -> list[ir.Value]:
        """The parts of a value. With `for_call`, an array has all the fields that a device function takes for one."""
        context, builder = self._context, self._builder
        if native.kind == "tuple" or (native.kind == "foreign" and models.member_types(of) is not None):
            members = enumerate(_paired(native, of))
            return [
                part for at, each in members for part in self.split(*each, builder.extract_value(value, at), for_call)
            ]
        if native.kind == "optional":
            held = context.make_helper(builder, of, value)
            return [held.valid, *self.split(native.members[0], of.type, held.data, for_call)]
        if native.kind == "array":
            array = context.make_array(of)(context, builder, value)
            head = [POINTER(None), POINTER(None), array.nitems, array.itemsize] if for_call else []
            strides = cgutils.unpack_tuple(builder, array.strides) if for_call or native.layout == "A" else []
            return [*head, builder.bitcast(array.data, POINTER), *cgutils.unpack_tuple(builder, array.shape), *strides]
        if not native.parts:
            return []
        return [builder.bitcast(*each) for each in zip(self._leaves(value), part_types(native), strict=True)]

    def _fill(self, of: ir.Type, parts: Iterator[ir.Value]) -> ir.Value:
        builder = self._builder
        if (words := _words(of)) is not None:
            return builder.bitcast(self._fill(words, parts), of)
        if (inner := models.elements(of)) is None:
            return builder.bitcast(next(parts), of)
        whole = ir.Constant(of, ir.Undefined)
        for position, element in enumerate(inner):
            if isinstance(of, ir.VectorType):
                whole = builder.insert_element(whole, self._fill(element, parts), _WORD(position))
            else:
                whole = builder.insert_value(whole, self._fill(element, parts), position)
        return whole

    def _leaves(self, value: ir.Value) -> Iterator[ir.Value]:
        builder = self._builder
        if (words := _words(value.type)) is not None:
            value = builder.bitcast(value, words)
        if (inner := models.elements(value.type)) is None:
            yield value
        for position in range(len(inner or ())):
            if isinstance(value.type, ir.VectorType):
                yield builder.extract_element(value, _WORD(position))
            else:
                yield from self._leaves(builder.extract_value(value, position))

    def _array(self, native: Native, of: Any, parts: Iterator[ir.Value]) -> ir.Value:
        context, builder = self._context, self._builder
        array = context.make_array(of)(context, builder)
        data = builder.bitcast(next(parts), array.data.type)
        shape = [next(parts) for _ in range(native.count)]
        size = _WORD(context.get_abi_sizeof(context.get_data_type(of.dtype)))
        if native.layout == "A":
            strides = [next(parts) for _ in shape]
        else:
            strides = [size]
            for extent in shape[:0:-1] if native.layout == "C" else shape[:-1]:
                strides.append(builder.mul(strides[-1], extent))
            strides = (strides[::-1] if native.layout == "C" else strides)[: len(shape)]
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
        return array._getvalue()

    def _slice(self, native: Native, of: Any, parts: Iterator[ir.Value]) -> ir.Value:
        builder = self._builder
        start, stop, step = (None if member.kind == "none" else next(parts) for member in native.members)
        first, first_backwards, last, last_backwards, one = map(_WORD, slicing.get_defaults(self._context))
        made = self._context.make_helper(builder, of)
        made.step = one if step is None else step
        backwards = builder.icmp_signed("<", made.step, _WORD(0))
        made.start = builder.select(backwards, first_backwards, first) if start is None else start
        made.stop = builder.select(backwards, last_backwards, last) if stop is None else stop
        return made._getvalue()


def _paired(native: Native, of: Any) -> Iterator[tuple[Native, Any]]:
    inner = of.types if native.kind == "tuple" else models.member_types(of)
    return zip(native.members, inner or (), strict=True)
