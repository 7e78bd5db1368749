"""Makes the classes of an API's types, and describes the types to the marshalling core."""

from __future__ import annotations

import struct
from collections.abc import Callable
from enum import EnumType, IntEnum
from typing import Any

from cupola import _bindings, _handles
from cupola._bindings import Kind
from cupola.bindings import _names
from cupola.bindings._rows import Row
from cupola.bindings._structs import Struct, reduce_value
from cupola.bindings._tables import PRIMITIVES, Table, history

#: Handles that the C APIs take in place of one another, beyond those that are one type.
_INTERCHANGEABLE = (
    "CUfunction CUkernel cudaFunction_t cudaKernel_t",
    "CUcontext CUgreenCtx cudaExecutionContext_t",
    "CUarray cudaArray_t cudaArray_const_t",
    "CUmipmappedArray cudaMipmappedArray_t cudaMipmappedArray_const_t",
    "CUgraphicsResource cudaGraphicsResource_t",
    "CUexternalMemory cudaExternalMemory_t",
    "CUexternalSemaphore cudaExternalSemaphore_t",
    "CUgraphConditionalHandle cudaGraphConditionalHandle",
    "CUtexObject cudaTextureObject_t",
    "CUsurfObject cudaSurfaceObject_t",
    "CUhostFn cudaHostFn_t",
    "CUstreamCallback cudaStreamCallback_t",
    "cuuint32_t cuuint64_t",
)
_POINTER, _NUMBER, _SIGNED_NUMBER = range(3)

# One class serves every release and every API that has the handle.
_handle_classes: dict[str, type] = {name: cls for name, cls in vars(_handles).items() if isinstance(cls, type)}


class _EnumerationType(EnumType):
    def __instancecheck__(cls, value: object) -> bool:
        """Each release has its own class for an enum, and a member of one counts as an instance of the others."""
        other = type(value)
        return issubclass(other, cls) or (other.__module__, other.__name__) == (cls.__module__, cls.__name__)


class Enumeration(IntEnum, metaclass=_EnumerationType):
    """The base of the C enums."""

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return reduce_value(type(self), int(self))

    def __str__(self) -> str:
        return repr(self)

    def __format__(self, spec: str) -> str:
        return int.__format__(self, spec) if spec else repr(self)


class _RuntimeEnumeration(Enumeration):
    """Members of different enums with one base are refused for each other. The driver's and the runtime's agree."""


def _stream_address(value: Any) -> int | None:
    protocol = getattr(value, "__cuda_stream__", None)
    return None if protocol is None else (protocol() if callable(protocol) else protocol)[1]


class Types:
    """The types of one API. A name means what the first of `tables` that has it says."""

    def __init__(self, api: str, tables: list[Table], release: int | None = None) -> None:
        self._release = release
        self.api, self._tables = api, [table for table in tables if "enums" in table]
        self._module = f"cupola.bindings.{api}"
        self._classes: dict[str, Any] = {}
        self._codecs: dict[str, Any] = {}

    def find(self, name: str) -> tuple[str, str, Any]:
        """The section, the own name and the entry of a type or a constant. The section is "" if there is none."""
        for table in self._tables:
            own = table["aliases"].get(name, name)
            for section in ("enums", "structs", "handles", "callbacks", "constants"):
                if own in table[section]:
                    return section, own, table[section][own]
        return "", name, None

    def size(self, type: str) -> int:
        item, _, counts = type.removeprefix("const ").partition("[")
        if counts:
            count, _, inner = counts.partition("]")
            return int(count) * self.size(item + inner)
        if item in PRIMITIVES:
            return struct.calcsize(PRIMITIVES[item])
        section, _, entry = self.find(item)
        if section == "handles":
            return self.size(entry)
        return entry["size"] if section == "structs" else 4 if section == "enums" else 8

    def get(self, name: str) -> Any:
        """The class of a type, or the value of a constant."""
        section, name, entry = self.find(name)
        if section == "constants":
            return entry
        if name not in self._classes:
            if section == "structs":
                self._add_struct(name, entry)
            elif section == "enums":
                self._classes[name] = self.enumeration(name, _names.member_names(self.api, entry))
            else:
                self._classes[name] = self._handle_class(name, entry if section == "handles" else "void*")
        return self._classes[name]

    def enumeration(self, name: str, members: dict[str, int]) -> Any:
        base: Any = _RuntimeEnumeration if self.api == "runtime" else Enumeration
        cls = base(self._class_name(name), members, module=self._module)
        cls._release = self._release
        return cls

    def box(self, type: str) -> Any:
        """A new struct whose one field, `value`, has this type."""
        name = f"box of {type}"
        if name not in self._classes:
            self._add_struct(name, {"size": self.size(type), "fields": {"value": [type, 0]}})
        return self._classes[name]()

    def list_box(self, item: str, count: int) -> Any:
        """Room for at least `count` items. Sizes are rounded up, because each has a class of its own."""
        return self.box(f"{item}[{1 << max(count - 1, 0).bit_length()}]")

    def codec(self, type: str) -> Any:
        if type not in self._codecs:
            self._codecs[type] = self._new_codec(type)
        return self._codecs[type]

    def _class_name(self, name: str) -> str:
        return _names.type_name(self.api, name)

    def _spellings(self, name: str) -> list[str]:
        """The names that a class of this type may have, in another release or in cuda.bindings."""
        names = {name} | {alias for table in self._tables for alias, own in table["aliases"].items() if own == name}
        return [*names, self._class_name(name)]

    def _handle_class(self, name: str, underlying: str) -> type:
        if self.api == "runtime" and underlying not in PRIMITIVES and underlying != "void*":
            driver = history("driver")
            name = next((own for own, other in driver[max(driver)]["handles"].items() if other == underlying), name)
        if name not in _handle_classes:
            module = "cupola.bindings.driver" if name.startswith("CU") else self._module
            code = PRIMITIVES.get(underlying)
            form = _POINTER if code is None else _SIGNED_NUMBER if code.islower() else _NUMBER
            members = {"__slots__": (), "__module__": module, "_layout": (form, self.size(underlying))}
            _handle_classes[name] = type(name, (_handles.Handle,), members)
        return _handle_classes[name]

    def _add_struct(self, name: str, entry: dict[str, Any]) -> None:
        fields = entry["fields"]
        shown = [field for field in fields if not field.startswith(("reserved", "pad", "_"))] or list(fields)
        shown = [field for field in shown if self._is_safe_to_read(field, fields)]
        members = {"__slots__": (), "__module__": self._module, "__doc__": f"The C type `{name}`."}
        members["_shown"] = tuple(_names.field_names(self.api, field)[0] for field in shown)
        cls: Any = type(self._class_name(name), (Row if self.api == "cufile" else Struct,), members)
        cls._release = self._release
        spellings = self._spellings(name)
        stamps = [self.find(each.removesuffix("_t")) for each in spellings if self.api == "nvml"]
        stamp = next((value for section, _, value in stamps if section == "constants"), 0)
        if list(fields)[:1] != ["version"]:
            stamp = 0
        cls._codec = _bindings.codec(Kind.record, name, entry["size"], type=cls, accepted=spellings, stamp=stamp)
        self._classes[name], self._codecs[name] = cls, cls._codec
        _bindings.add_field(cls, "_whole", cls._codec, 0)
        for field, (field_type, offset, *count) in fields.items():
            if count:
                count_type, count_offset = fields[count[0]]
                described = (self.codec(field_type[:-1]), offset, self.codec(count_type), count_offset, count[0])
            else:
                described = (self.codec(value_type(field, field_type, name)), offset, None, 0, "")
            for spelling in _names.field_names(self.api, field):
                _bindings.add_field(cls, spelling, *described)
        if issubclass(cls, Row) and not name.startswith("box of"):
            cls._describe(self, name)

    def _is_safe_to_read(self, name: str, fields: dict[str, Any]) -> bool:
        """Not so for a pointer that may be another union member's number, or that nothing says is valid."""
        type, offset, *count = fields[name]
        if not self._has_pointers(type):
            return True
        in_union = any(other[1] == offset for field, other in fields.items() if field != name)
        return not in_union and (bool(count) or not type.endswith("*") or "char" in type)

    def _has_pointers(self, type: str) -> bool:
        """Whether reading all of a value of this type follows a pointer."""
        if type.endswith("*"):
            return not type.endswith(("void*", "void**"))
        section, _, entry = self.find(type.partition("[")[0])
        return section == "structs" and any(self._has_pointers(field[0]) for field in entry["fields"].values())

    def _new_codec(self, type: str) -> Any:
        short_style = self.api in _names.PREFIXES
        if type == "kernel parameters":
            return _bindings.codec(Kind.kernel_params, "void**")
        if type == "launch extent":
            return _bindings.codec(Kind.integer, "unsigned int", 4, adapt=int)
        if type.startswith("name "):
            type = type.removeprefix("name ")
            return _bindings.codec(Kind.inline_text if short_style else Kind.inline_string, type, self.size(type))
        if type in ("const char*", "char*"):
            return _bindings.codec(Kind.text if short_style else Kind.string, type)
        type = type.removeprefix("const ")
        size = self.size(type)
        if type.endswith("]"):
            item, _, counts = type.partition("[")
            item += counts.partition("]")[2]
            if item in ("char", "unsigned char"):
                return _bindings.codec(Kind.inline_text if short_style and item == "char" else Kind.chars, type, size)
            return _bindings.codec(Kind.array, type, size, element=self.codec(item))
        if type.endswith("*"):
            if self.find(type[:-1])[0] in ("structs", "handles") and type != "VdpGetProcAddress*":
                return _bindings.codec(Kind.reference, type, element=self.codec(type[:-1]))
            return _bindings.codec(Kind.pointer, type)
        if code := PRIMITIVES.get(type):
            kind = Kind.real if code in "fd" else Kind.boolean if code == "?" else Kind.integer
            return _bindings.codec(kind, type, size, signed=code.islower())
        return self._named_codec(type, size)

    def _named_codec(self, type: str, size: int) -> Any:
        section, name, entry = self.find(type)
        if section == "handles" and self.api in _names.PREFIXES:
            return _bindings.codec(Kind.integer, name, size)
        cls, accepted = self.get(name), self._spellings(name)
        if section == "structs":
            return cls._codec
        if section == "enums":
            signed, members = max(entry.values()) < 2**31, cls._value2member_map_
            return _bindings.codec(Kind.enumeration, name, size, signed, cls, accepted, members=members)
        accepted += [
            cls.__name__,
            *(other for group in _INTERCHANGEABLE if name in group.split() for other in group.split()),
        ]
        adapt = self._callback_maker(entry) if section == "callbacks" else None
        if cls is _handles.CUstream:
            adapt = _stream_address
        return _bindings.codec(Kind.handle, name, size, cls._layout[0] == _SIGNED_NUMBER, cls, accepted, adapt=adapt)

    def _callback_maker(self, signature: list[str]) -> Callable[[Any], int | None]:
        def address_of(function: Any) -> int | None:
            from cupola.bindings._callbacks import callback_address

            return callback_address(self, signature, function)

        return address_of


def value_type(name: str, type: str, struct: str = "") -> str:
    """The type of an argument or a field, where its name says more than its C type."""
    if type == "unsigned int" and (struct == "dim3" or name.startswith(("gridDim", "blockDim"))):
        return "launch extent"
    if name == "name" and type.startswith("char["):
        return f"name {type}"
    return "kernel parameters" if type == "void**" and name in ("kernelParams", "args") else type
