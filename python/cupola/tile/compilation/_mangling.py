"""The symbols of exported kernels, which spell their signatures as cuTile's do."""

from __future__ import annotations

import enum
import re
import struct
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from cupola.tile import _dtypes
from cupola.tile._dtypes import DType
from cupola.tile.compilation._constraints import (
    ArrayConstraint,
    ConstantConstraint,
    DataclassConstraint,
    ListConstraint,
    MulticastArrayConstraint,
    ScalarConstraint,
    TupleConstraint,
    walk,
)

_CODES = {
    **{getattr(_dtypes, f"{name}{bits}"): f"{name[0]}{bits}" for name in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{getattr(_dtypes, f"float{bits}"): f"f{bits}" for bits in (16, 32, 64)},
    _dtypes.bool_: "b8",
    _dtypes.bfloat16: "bf16",
    _dtypes.tfloat32: "tf32",
    _dtypes.float8_e4m3fn: "f8m3fn",
    _dtypes.float8_e5m2: "f8m2",
    _dtypes.float8_e8m0fnu: "f8m0fnu",
}
_DTYPES = {code: dtype for dtype, code in _CODES.items()}
_INDEX_CODES = {_dtypes.int32: "", _dtypes.uint32: "u", _dtypes.int64: "w"}
#: The letter for what may be known of an axis, its field, and the value that says nothing.
_AXIS_FACTS = {
    "s": ("shape_constant", None),
    "i": ("shape_divisible_by", 1),
    "t": ("stride_constant", None),
    "v": ("stride_divisible_by", 1),
    "l": ("stride_lower_bound_incl", None),
}
_ESCAPE = r"_(?:_|k|[0-9a-f]{2}|u[0-9a-f]{4}|w[0-9a-f]{8})"


def _integer(number: int) -> str:
    return str(number).replace("-", "_")


def _text(text: str) -> str:
    """No K is left in it, since "_K" ends the function's name."""

    def escape(found: re.Match[str]) -> str:
        code = ord(found[0])
        by_code = f"{code:02x}" if code < 1 << 8 else f"u{code:04x}" if code < 1 << 16 else f"w{code:08x}"
        return "_" + {"_": "_", "K": "k"}.get(found[0], by_code)

    return re.sub("[^a-zA-JL-Z0-9]", escape, text) + "_z"


def _class(cls: type) -> str:
    return _text(cls.__module__) + _text(cls.__qualname__)


def _dtype(dtype: DType) -> str:
    if dtype not in _CODES:
        raise ValueError(f"a symbol cannot spell the dtype {dtype}")
    return _CODES[dtype]


def _constant(value: Any) -> str:
    match value:
        case enum.Enum():
            return f"Ce_{_class(type(value))}{_text(value._name_)}"
        case bool():
            return f"B{value:d}"
        case int():
            return f"I{_integer(value)}"
        case float():
            return f"F{struct.pack('>d', value).hex()}"
        case str():
            return f"Cs_{_text(value)}"
    return "Cn_" if value is None else f"Cd_{_dtype(value)}"


def _array(array: ArrayConstraint, groups: str) -> str:
    facts: dict[int, str] = defaultdict(str)  # By the mask of the axes for which they hold.
    for letter, (name, nothing) in _AXIS_FACTS.items():
        values = getattr(array, name)
        for value in set(values) - {nothing}:
            facts[sum(1 << axis for axis, each in enumerate(values) if each == value)] += letter + _integer(value)
    rest = f"p{array.base_addr_divisible_by}" * (array.base_addr_divisible_by > 1) + groups
    rest += "i" * array.may_alias_internally + _INDEX_CODES[array.index_dtype]
    parts = [f"{array.ndim}{_dtype(array.dtype)}", *(f"{mask:x}{facts[mask]}" for mask in sorted(facts)), rest]
    return "_".join(filter(None, parts))


def mangle(function_name: str, convention: str, parameters: Sequence[Any]) -> str:
    """The symbol for a function, the code of a calling convention, and constraints."""
    names = list(dict.fromkeys(name for each in walk(parameters) for name in getattr(each, "alias_groups", ())))

    def groups(of: Any) -> str:
        return "".join(f"g{number:x}" for number in sorted(map(names.index, of.alias_groups)))

    def spell(constraint: Any) -> str:
        match constraint:
            case ScalarConstraint(dtype):
                return f"S{_dtype(dtype)}"
            case ArrayConstraint():
                return f"A{_array(constraint, groups(constraint))}"
            case MulticastArrayConstraint(array):
                return f"Am{_array(array, groups(array))}"
            case ListConstraint(element):
                return f"L{groups(constraint)}{'i' * constraint.elements_may_alias}{spell(element)}"
            case TupleConstraint(items):
                return f"T{len(items)}{''.join(map(spell, items))}"
            case DataclassConstraint(cls, fields):
                return f"D{_class(cls)}{len(fields)}{''.join(map(spell, fields))}"
        return _constant(constraint.value)

    return "_".join([function_name, f"K{convention}", *map(spell, parameters)])


class _Reader:
    def __init__(self, symbol: str, dataclasses: Any, enums: Any) -> None:
        self.symbol, self.position = symbol, max(symbol.rfind("_K"), 0)
        self._allowed = {
            name: given if callable(given) else tuple(given)
            for name, given in (("allowed_dataclasses", dataclasses), ("allowed_enums", enums))
        }

    def attempt(self, pattern: str) -> Any:
        """Moves past a match and gives it, or gives None."""
        if found := re.compile(pattern).match(self.symbol, self.position):
            self.position = found.end()
        return found

    def take(self, pattern: str) -> str:
        if not (found := self.attempt(pattern)):
            raise ValueError(f"{self.symbol!r} is no mangled name of a kernel, from its character {self.position} on")
        return str(found[found.lastindex or 0])

    def _integer(self) -> int:
        return int(self.take("_?[0-9]+").replace("_", "-"))

    def _text(self) -> str:
        def unescape(found: re.Match[str]) -> str:
            return {"__": "_", "_k": "K"}.get(found[0]) or chr(int(found[0].lstrip("_uw"), 16))

        return re.sub(_ESCAPE, unescape, self.take(f"((?:[a-zA-JL-Z0-9]|{_ESCAPE})*)_z"))

    def _class(self, among: str) -> Any:
        allowed, name = self._allowed[among], (self._text(), self._text())
        if callable(allowed):
            return allowed(*name)
        for cls in allowed:
            if (cls.__module__, cls.__qualname__) == name:
                return cls
        raise ValueError(f"the symbol names the class {'.'.join(name)}, which is not among {among}")

    def _dtype(self) -> DType:
        return _DTYPES[self.take("|".join(_DTYPES))]

    def _groups(self) -> list[str]:
        return [f"group{int(number, 16)}" for number in self.take("(?:g[0-9a-f]+)*").split("g")[1:]]

    def _array(self) -> ArrayConstraint:
        ndim, dtype = int(self.take("[0-9]{1,2}")), self._dtype()
        facts: dict[str, Any] = {name: [nothing] * ndim for name, nothing in _AXIS_FACTS.values()}
        while mask := self.attempt("_([0-9a-f]+)"):
            while letter := self.attempt(f"[{''.join(_AXIS_FACTS)}]"):
                values, value = facts[_AXIS_FACTS[letter[0]][0]], self._integer()
                values[:] = [value if int(mask[1], 16) >> axis & 1 else each for axis, each in enumerate(values)]
        self.attempt("_(?=[a-z])")
        return ArrayConstraint(
            dtype,
            ndim,
            base_addr_divisible_by=self._integer() if self.attempt("p") else 1,
            alias_groups=self._groups(),
            may_alias_internally=bool(self.attempt("i")),
            index_dtype={code: dtype for dtype, code in _INDEX_CODES.items()}[self.take("[uw]?")],
            **facts,
        )

    def _members(self) -> list[Any]:
        return [self.constraint() for _ in range(int(self.take("[0-9]+")))]

    def constraint(self) -> Any:
        match self.take("Am|[ABDFILST]|C[dens]_"):
            case "S":
                return ScalarConstraint(self._dtype())
            case "A":
                return self._array()
            case "Am":
                return MulticastArrayConstraint(self._array())
            case "L":
                groups, may_alias = self._groups(), self.take("(i?)A") == "i"
                return ListConstraint(self._array(), alias_groups=groups, elements_may_alias=may_alias)
            case "T":
                return TupleConstraint(self._members())
            case "D":
                return DataclassConstraint(self._class("allowed_dataclasses"), self._members())
            case "B":
                value: Any = self.take("[01]") == "1"
            case "I":
                value = self._integer()
            case "F":
                value = struct.unpack(">d", bytes.fromhex(self.take("[0-9a-f]{16}")))[0]
            case "Cs_":
                value = self._text()
            case "Ce_":
                value = self._class("allowed_enums")[self._text()]
            case "Cd_":
                value = self._dtype()
            case _:
                value = None
        return ConstantConstraint(value)


def demangle(symbol: str, dataclasses: Any, enums: Any) -> tuple[str, str, list[Any]]:
    """What `mangle` was given."""
    reader = _Reader(symbol, dataclasses, enums)
    name, convention, parameters = symbol[: reader.position], reader.take("_K([^_]+)"), []
    while reader.position < len(symbol):
        reader.take("_")
        parameters.append(reader.constraint())
    if mangle(name, convention, parameters) != symbol:
        raise ValueError(f"{symbol!r} is no mangled name of a kernel: its signature is spelt in another way")
    return name, convention, parameters
