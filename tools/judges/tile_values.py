"""The types of generated tiles, and conversions that keep their numbers whole and exact."""

from __future__ import annotations

import math
from typing import NamedTuple

Shape = tuple[int, ...]

# The bytes of an item, and a size up to which whole numbers are exact, with room to spare in the wide types.
_TYPES = {
    "int32": (4, 2**30),
    "float32": (4, 2**22),
    "float16": (2, 2048),
    "bfloat16": (2, 256),
    "int8": (1, 127),
    "int64": (8, 2**44),
    "float64": (8, 2**44),
    "uint8": (1, 255),
    "int16": (2, 32767),
    "uint16": (2, 65535),
    "uint32": (4, 2**30),
    "uint64": (8, 2**44),
    "bool_": (1, 1),
    "float8_e4m3fn": (1, 16),
    "float8_e5m2": (1, 8),
    "tfloat32": (4, 2048),
}
STORED = list(_TYPES)[:-1]
ARITHMETIC = STORED[:12]
INTEGERS = [name for name in ARITHMETIC if "int" in name]


def item_bytes(dtype: str) -> int:
    return _TYPES[dtype][0]


def capacity(dtype: str) -> int:
    return _TYPES[dtype][1]


def is_signed(dtype: str) -> bool:
    return not dtype.startswith(("u", "bool"))


def wide_enough(dtype: str, size: int = 0) -> str:
    """The type itself if it has arithmetic and holds numbers of this size, or else one that does."""
    wider = ["float32", "float64"] if "float" in dtype else ["int32", "int64"]
    return next(each for each in [dtype, *wider] if each in ARITHMETIC and capacity(each) >= size)


class Value(NamedTuple):
    """An expression whose elements are whole numbers of at most `limit` in size."""

    text: str
    shape: Shape
    dtype: str
    limit: int

    def __str__(self) -> str:
        return self.text

    def through(self, form: str, shape: Shape | None = None) -> Value:
        """`form` has {} for this expression."""
        return self._replace(text=form.replace("{}", self.text), shape=self.shape if shape is None else shape)

    def cast(self, dtype: str) -> Value:
        return self if dtype == self.dtype else self.through(f"ct.astype({{}}, ct.{dtype})")._replace(dtype=dtype)

    def reshaped(self, shape: Shape) -> Value:
        return self if shape == self.shape else self.through(f"ct.reshape({{}}, {shape})", shape)

    def broadcast(self, shape: Shape) -> Value:
        return self if shape == self.shape else self.through(f"ct.broadcast_to({{}}, {shape})", shape)

    def resized(self, shape: Shape) -> Value:
        """Elements are repeated or left out as that takes."""
        have, want = math.prod(self.shape), math.prod(shape)
        if len(shape) == 2 and shape != self.shape == shape[::-1]:
            return self.through("ct.transpose({})", shape)
        if len(shape) == len(self.shape) and all(n in (1, m) for n, m in zip(self.shape, shape, strict=True)):
            return self.broadcast(shape)
        if have > want:
            return self.reshaped((have,)).through(f"ct.extract({{}}, (1,), ({want},))", (want,)).reshaped(shape)
        return (self.reshaped((1, have)).broadcast((want // have, have)) if have < want else self).reshaped(shape)

    def converted(self, dtype: str, limit: int) -> Value:
        """Numbers that are too large are folded, since a clamp would hide wrong ones."""
        value = self
        if dtype == "bool_" and value.limit > 1:
            return (
                value.cast("int64" if value.limit > 2**30 else "int32")
                .through("({} % 2 == 0)")
                ._replace(dtype=dtype, limit=1)
            )
        if value.limit > limit:
            whole = value.dtype if value.dtype in INTEGERS else wide_enough("int32", value.limit)
            is_centred = is_signed(dtype) and is_signed(whole) and 2 * limit < value.limit
            fold = f"({{}} % {2 * limit + 1} - {limit})" if is_centred else f"({{}} % {limit + 1})"
            value = value.cast(whole).through(fold)._replace(limit=limit)
        if is_signed(value.dtype) and not is_signed(dtype):
            value = value.cast(wide_enough(value.dtype)).through("ct.abs({})")
        return value.cast(dtype)
