"""Functions with a parameter that needs more than marshalling: a second call, or a type that an argument chooses.

Each role is a method of `Call`. It sets the native argument, and returns what reads the result afterwards.
"""

from __future__ import annotations

import inspect
import operator
import os
from collections.abc import Callable
from typing import Any

from cupola.bindings import _names
from cupola.bindings._api import NATIVE_ROLES, Api
from cupola.bindings._attributes import attribute_type
from cupola.bindings._rows import Row
from cupola.bindings._signatures import STATUS_TYPES, Param, argument_list

Reader = Callable[[], Any]

_SIZES = ("room", "count")
_BINARY_MAGICS = (b"\x7fELF", b"\x50\xed\x55\xba", b"\xb1\x43\x62\x46")  # A cubin, a fatbin, a fatbin's wrapper.
_TEXT_ROOM = 1024
_NVML_INSUFFICIENT_SIZE = 7

# The linker goes on writing to its options until it is destroyed. A new linker at the same address replaces the entry.
_linker_options: dict[int, Any] = {}


class Adapter:
    def __init__(
        self,
        view: Api,
        name: str,
        entry: dict[str, Any],
        params: list[Param],
        make_native: Callable[[list[Param], None], Any],
        fail: Callable[[int], None] | None,
    ) -> None:
        self.view, self.name, self.params, self.fail = view, name, params, fail
        self.returns: str | None = entry.get("returns")
        # A size is worked out after the buffers that it describes.
        self.special = sorted((p for p in params if p.role not in NATIVE_ROLES), key=lambda p: p.role in _SIZES)
        self.lowered = [_lowered(param) for param in params]
        self.native = make_native(self.lowered, None)
        self.success = view.types.get(STATUS_TYPES[view.api])(0)

    def as_function(self, shown: str, module: str, doc: str) -> Callable[..., Any]:
        signature = inspect.Signature([_parameter(each) for each in argument_list(self.view.api, self.params)])
        c_names = [name for param in self.params for name in param.arguments]

        def function(*args: Any, **keywords: Any) -> Any:
            if keywords or len(args) != len(c_names):
                try:
                    bound = signature.bind(*args, **keywords)
                except TypeError as error:
                    raise TypeError(f"{shown}(): {error}") from None
                bound.apply_defaults()
                args = bound.args
            return self._finish(Call(self, dict(zip(c_names, args, strict=True))).run())

        function.__name__ = function.__qualname__ = shown
        function.__module__, function.__doc__ = module, doc
        function.__signature__ = signature  # type: ignore[attr-defined]
        return function

    def _finish(self, outcome: tuple[Any, ...]) -> Any:
        if self.fail is None:
            return outcome
        status, *results = outcome
        if status != 0:
            self.fail(status)
        return tuple(results) if len(results) > 1 else results[0] if results else None


def _parameter(text: str) -> inspect.Parameter:
    name, _, default = text.partition("=")
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Parameter(name, kind, default=int(default) if default else inspect.Parameter.empty)


def _lowered(param: Param) -> Param:
    """The parameter as the marshalling core sees it."""
    if param.role in NATIVE_ROLES:
        return param
    role = "target" if param.role == "sized" else "in"
    return param._replace(role=role, refers=[], type="void*" if param.type.endswith("*") else param.type, picked="")


class Call:
    def __init__(self, adapter: Adapter, values: dict[str, Any]) -> None:
        self.adapter, self.types, self.values = adapter, adapter.view.types, values
        self.given = dict(values)
        self.param_named = {param.name: param for param in adapter.params}
        self.room = 0  # The size of the buffer that a "room" parameter describes.
        self.again: Callable[[], bool] | None = None

    def run(self) -> tuple[Any, ...]:
        adapter = self.adapter
        readers = {param.name: getattr(self, f"_{param.role}")(param) for param in adapter.special}
        if adapter.returns:
            return self._with_status(self._invoke())
        status, *native_results = self._invoke()
        if self.again is not None and status in (0, _NVML_INSUFFICIENT_SIZE) and self.again():
            status, *native_results = self._invoke()
        wanted = [param for param in adapter.params if param.is_result]
        if status != 0:
            return status, *(None for _ in wanted)
        results = [readers[p.name]() if p.name in readers else native_results.pop(0) for p in wanted]
        if adapter.name.startswith("cuLinkCreate"):
            _linker_options[int(results[0])] = self.values
        return status, *results

    def _with_status(self, returned: Any) -> tuple[Any, ...]:
        """Of a function that returns something else: nothing, a text, or a count that is negative after a failure."""
        success = self.adapter.success
        if self.adapter.returns == "void":
            return (success,)
        if not isinstance(returned, int):
            return success, "" if returned is None and self.types.api in _names.PREFIXES else returned
        return (
            (success, returned) if returned >= 0 else (type(success)._value2member_map_.get(-returned, -returned), None)
        )

    def _invoke(self) -> Any:
        return self.adapter.native(*(self.values[param.name] for param in self.adapter.lowered if param.arguments))

    def _box(self, param: Param, type: str, value: Any = None) -> Any:
        box = self.values[param.name] = self.types.box(type)
        if value is not None:
            box.value = value
        return box

    def _sibling(self, name: str, *args: Any) -> Any:
        return self.adapter.view.get(name, "", checked=False)(*args)

    # Values whose type an attribute chooses.

    def _attribute_box(self, enum: str, attribute: Any, size: int) -> tuple[Any, Reader, str]:
        try:
            member = self.types.get(enum)(attribute).name
        except ValueError as error:
            kind = ValueError if isinstance(attribute, int) else TypeError
            raise kind(f"{self.adapter.name}(): {error}") from None
        type = attribute_type(self.types.api, enum, member)
        if type == "int[]" or size > 4:
            box = self.types.list_box("int", size // 4 + 1)
            return box, lambda: box.value[: size // 4] if type == "int[]" else box.value[0], type
        # The driver writes some of its booleans as four or eight bytes, so each value gets a generous slot.
        box = self.types.list_box(type, 8) if "[" not in type else self.types.box(type)
        self.room = self.types.size(type)
        return box, lambda: box.value.partition(b"\0")[0] if "[" in type else box.value[0], type

    def _selector(self, param: Param) -> tuple[str, Any]:
        return self.param_named[param.refers[0]].target.removeprefix("const "), self.given[param.refers[0]]

    def _get(self, param: Param) -> Reader:
        if not param.refers:
            box = self._box(param, "void*")
            return lambda: box.value
        size = int(self.given[param.refers[1]]) if len(param.refers) > 1 else 0
        self.values[param.name], read, _ = self._attribute_box(*self._selector(param), size)
        return read

    def _gets(self, param: Param) -> Reader:
        enum, attributes = self._selector(param)
        sizes = self.given[param.refers[1]] if len(param.refers) > 1 else [0] * len(attributes or ())
        if len(sizes or ()) != len(attributes or ()):
            raise ValueError(f"{self.adapter.name}(): there must be one size for each attribute")
        boxes = [
            self._attribute_box(enum, each, int(size)) for each, size in zip(attributes or (), sizes or (), strict=True)
        ]
        pointers = self.values[param.name] = self.types.list_box("void*", len(boxes))
        pointers.value = [box for box, _, _ in boxes]
        return lambda: [read() for _, read, _ in boxes]

    def _set(self, param: Param) -> None:
        value = self.given[param.name]
        box, _, type = self._attribute_box(*self._selector(param), 0)
        box.value = value if "[" in type else [value]
        if "[" in type:
            self.room = min(len(value) + 1, self.room)
        self.values[param.name] = box

    def _options(self, param: Param) -> None:
        enum, keys = self._selector(param)
        count = self.given[self.param_named[param.refers[0]].refers[0]]
        keys, values = list(keys or ())[: max(int(count), 0)], list(self.given[param.name] or ())
        if len(values) < len(keys):
            raise ValueError(f"{self.adapter.name}(): {len(keys)} options come with {len(values)} values")
        by_name = {
            self.types.get(enum)(key).name.replace("_", "").lower(): v for key, v in zip(keys, values, strict=False)
        }
        for name, value in by_name.items():
            if name.endswith("logbuffer") and not isinstance(value, int | None):
                self._check_room(value, int(by_name.get(f"{name}sizebytes", 0)))
        box = self.types.list_box("void*", len(values))
        box.value = [self._option_value(value) for value in values]
        self.values[param.name] = box if values else None

    def _option_value(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            box = self.types.list_box("void*", len(value))
            box.value = value
            return box
        return 0 if isinstance(value, float) else value  # A float is the wall time, which the driver only writes.

    def _image(self, param: Param) -> None:
        """PTX ends at a NUL, which only bytes and bytearray are sure to have."""
        image = self.given[param.name]
        if isinstance(image, str):
            self.values[param.name] = image.encode()
        elif not isinstance(image, bytes | bytearray | int) and hasattr(image, "__len__") and hasattr(image, "tobytes"):
            if not (contents := image.tobytes()).startswith(_BINARY_MAGICS):
                self.values[param.name] = contents

    def _string(self, param: Param) -> None:
        if not isinstance(text := self.given[param.name], int):
            self.values[param.name] = os.fsencode(text)

    # Results whose size is found out.

    def _check_room(self, buffer: Any, size: int) -> None:
        try:
            room = memoryview(buffer).nbytes
        except TypeError:  # An address, or something that the call itself rejects.
            return
        if room < size:
            raise ValueError(f"{self.adapter.name}(): the buffer has {room} bytes, but the call uses {size}")

    def _sized(self, param: Param) -> None:
        measure = param.refers[0] if param.refers else f"{self.adapter.name}Size"
        status, size = self._sibling(measure, self.given[self.adapter.params[0].name])
        self._check_room(self.given[param.name], size if status == 0 else 0)

    def _counted(self, param: Param) -> Reader:
        count = self._sibling(param.refers[0])[1] or 0
        box = self.values[param.name] = self.types.list_box(param.target, count)
        return lambda: box.value[:count]

    def _room(self, param: Param) -> None:
        if param.type.endswith("*"):
            self._box(param, param.target, self.room)
        else:
            self.values[param.name] = self.room

    def _text(self, param: Param) -> Reader:
        self.room = operator.index(self.given[param.refers[0]]) if param.refers else _TEXT_ROOM
        if not 0 <= self.room < 2**31:
            raise ValueError(f"{self.adapter.name}(): there cannot be room for {self.room} bytes of text")
        box = self.values[param.name] = self.types.list_box("char", self.room)
        return lambda: box.value

    def _row(self, param: Param) -> None:
        row, cls = self.given[param.name], self.types.get(param.target.removeprefix("const "))
        if param.refers and isinstance(row, int):  # An address.
            return
        if not isinstance(row, Row) or type(row).__name__ != cls.__name__:
            raise TypeError(f"{self.adapter.name}(): expected {cls.__name__}(size), got {type(row).__name__}")
        self.room = len(row)
        if param.refers and self.room < (used := self.given[param.refers[0]]):
            raise ValueError(
                f"{self.adapter.name}(): there are {self.room} of {cls.__name__}, but the call uses {used}"
            )

    def _query(self, param: Param) -> Reader:
        self.values[param.name] = None
        count = next(each.name for each in self.adapter.special if each.role == "count")
        return lambda: self.values[param.name].value[: self.values[count].value] if self.values[param.name] else []

    def _count(self, param: Param) -> None:
        count = self._box(param, param.target)
        status = self._invoke()[0]
        if status == 0 and count.value == 0:
            return
        # A list may grow between the two calls. A few calls cannot be asked for their length, which is then small.
        count.value = count.value if status == 0 else count.value + 64
        for each in self.adapter.special:
            if each.role == "query":
                self.values[each.name] = self.types.list_box(each.target, count.value)

    # NVML's structs that carry both arguments and results.

    def _fields(self, param: Param) -> Reader:
        struct = self.values[param.name] = self.types.get(param.target)()
        fields = self.types.find(param.target)[2]["fields"]
        self.room = self.types.size(fields[param.picked][0]) if param.picked in fields else 0
        for name in param.refers:
            setattr(struct, _names.identifier(name), self.given[name])
        lists = {name: field for name, field in fields.items() if len(field) > 2}

        def make_room() -> bool:
            missing = {
                name: field for name, field in lists.items() if getattr(struct, field[2]) and not getattr(struct, name)
            }
            for name, (type, _, count) in missing.items():
                setattr(
                    struct, name, self.types.list_box(type[:-1], getattr(struct, count)).value[: getattr(struct, count)]
                )
            return bool(missing)

        if not make_room():
            self.again = make_room
        return lambda: getattr(struct, param.picked) if param.picked else struct

    def _field_values(self, param: Param) -> Reader:
        cls = self.types.get(param.target)
        pairs = [each if isinstance(each, cls | tuple | list) else (each, 0) for each in self.given[param.name]]
        box, self.room = self.types.list_box(param.target, len(pairs)), len(pairs)
        box.value = [each if isinstance(each, cls) else cls(fieldId=each[0], scopeId=each[1]) for each in pairs]
        self.values[param.name] = box
        return lambda: box.value[: len(pairs)]

    def _pstates(self, param: Param) -> Reader:
        box, self.room = self._box(param, f"{param.target}[16]"), self.types.size(f"{param.target}[16]")
        return lambda: [state for state in box.value if state != type(state).UNKNOWN]
