"""Reads the bytecode of a tile kernel's functions, which has a few constructs that thread kernels lack."""

from __future__ import annotations

import dis
import sys
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from cupola.compiler._bytecode import Names, Raw, Reader
from cupola.compiler._functions import HAS_VARKEYWORDS, FunctionSource
from cupola.compiler._instructions import Instruction
from cupola.compiler._markers import Marker
from cupola.tile._deferring import find_deferrals

_WITH_VALUE = Marker("with.value", "")
_YIELDED = "<yielded>"


class _TileReader(Reader):
    """Knows `static_eval` and its like, dictionaries, and `with`."""

    def __init__(self, code: CodeType, names: Names, namespace: dict[str, Any]) -> None:
        super().__init__(code, names)
        self.deferrals = find_deferrals(code, namespace)

    def load_named(self, names: tuple[str, ...], place: Raw) -> None:
        for name in names:
            self.variable(place._replace(name="LOAD_DEREF", argument=self.variables.index(name)))

    def translate(self, raw: Raw, previous: Raw) -> None:
        if deferral := self.deferrals.get(raw.offset):
            self.constant(deferral.source)
            self.load_named(deferral.variables, raw)
            self.emit("call", 1 + len(deferral.variables), ())
            self.jump("jump", deferral.after)
        match raw.name:
            case "BUILD_MAP":
                self.emit("operation", 2 * raw.argument, "dict.build")
            case "BUILD_CONST_KEY_MAP":
                self.emit("operation", raw.argument + 1, "dict.build_by_keys")
            case "DICT_MERGE" | "DICT_UPDATE":
                self.emit("operation", 2, "dict.merge" if raw.name == "DICT_MERGE" else "dict.merge_over")
            case "CALL_FUNCTION_EX" if previous.name != "PUSH_NULL" if sys.version_info >= (3, 14) else raw.argument:
                self.emit("operation", 2, "dict.with_keywords")
                self.emit("call_spread")
            case "BEFORE_WITH":
                self.emit("copy", 1)
                self.emit("operation", 1, "with.exit")
                self.emit("swap", 2)
                self.emit("operation", 1, "with.value")
            case "LOAD_SPECIAL" if raw.argument == 0:
                self.constant(_WITH_VALUE)
                self.emit("swap", 2)
            case "LOAD_SPECIAL" if raw.argument == 1:
                self.emit("operation", 1, "with.exit")
                self.constant(None)
            case _:
                super().translate(raw, previous)


class _Rest:
    """What follows the `yield` at `offset` in a context manager. It takes a tuple of the stack and the `variables`."""

    def __init__(self, function: FunctionType, offset: int) -> None:
        self.py_func, self.offset = function, offset
        code = dis.Bytecode(function.__code__)
        covering = (entry for entry in code.exception_entries if entry.start <= offset < entry.end)  # type: ignore[attr-defined]
        self.depth = next((entry.depth for entry in covering), 0)
        count = code.codeobj.co_argcount + code.codeobj.co_kwonlyargcount + (code.codeobj.co_flags & 0xC).bit_count()
        bound, read = set(code.codeobj.co_varnames[:count]), set[str]()
        for each in code:
            if "_FAST" in each.opname or each.opname.endswith(("_DEREF", "_CLOSURE")):
                names = each.argval if isinstance(each.argval, tuple) else (each.argval,)
                bound.update(names if each.offset < offset and each.opname.startswith("STORE") else ())
                read.update(names if each.offset > offset else ())
        self.variables = tuple(sorted(bound & read))


class _ManagerReader(_TileReader):
    """Reads a function of `contextlib.contextmanager` up to its `yield`, or else the `rest`."""

    def __init__(self, names: Names, function: FunctionType, rest: _Rest | None) -> None:
        super().__init__(function.__code__, names._replace(further=(_YIELDED,)), function.__globals__)
        self.function, self.rest = function, rest

    def may_yield(self) -> bool:
        return True

    def try_blocks(self) -> set[int]:
        return set()  # Nothing is ever raised at the `yield`.

    def control(self, raw: Raw) -> bool:
        if raw.name == "RETURN_GENERATOR":
            self.resume(self.rest) if self.rest else self.constant(None)
        elif raw.name == "YIELD_VALUE" and not self.rest and not self.is_in_loop(raw):
            self.suspend(_Rest(self.function, raw.offset), raw)
        elif raw.name.startswith("RETURN_") and self.rest:
            self.constant(None)
            self.emit("give_back")
        elif raw.name.startswith(("RETURN_", "YIELD_")):
            self.refuse("context managers that do not yield just once, and outside any loop, are")
        else:
            return super().control(raw)
        return True

    def is_in_loop(self, place: Raw) -> bool:
        return any(raw.name == "JUMP_BACKWARD" and raw.target < place.offset < raw.offset for raw in self.raw) or any(
            raw.name == "FOR_ITER" and raw.offset < place.offset < raw.target for raw in self.raw
        )

    def suspend(self, rest: _Rest, place: Raw) -> None:
        self.emit("store", self.further_variable(_YIELDED))
        self.load_named(rest.variables, place)
        self.emit("operation", rest.depth + len(rest.variables), "tuple.build")
        self.constant(rest)
        self.emit("load", self.further_variable(_YIELDED))
        self.emit("operation", 3, "with.manager")
        self.emit("give_back")

    def resume(self, rest: _Rest) -> None:
        for index in range(rest.depth + len(rest.variables)):
            self.emit("load", 0)
            self.constant(index)
            self.emit("operation", 2, "tile.member")
        for name in reversed(rest.variables):
            self.emit("store", self.variables.index(name))
        self.constant(None)
        self.jump("jump", next(raw.offset for raw in self.raw if raw.offset > rest.offset))


class TileSource(FunctionSource):
    """A parameter whose name starts with "**" comes last, and takes the further keywords."""

    def __init__(self, callable_: Any, remember: Callable[[Any, Any, Callable[[], Any]], Any]) -> None:
        is_wrapped = isinstance(callable_, FunctionType) and callable_.__globals__.get("__name__") == "contextlib"
        self._manages = is_wrapped or isinstance(callable_, _Rest)
        super().__init__(callable_.__wrapped__ if is_wrapped else callable_, remember)
        self.declared = []

    def _read(self, code: CodeType, names: Names) -> list[Instruction]:
        if code.co_flags & HAS_VARKEYWORDS:
            self.parameters.append(("**" + code.co_varnames[len(self.parameters)],))
        if not self._manages:
            return _TileReader(code, names, self._namespace).read()
        assert self._function is not None
        rest = self._callable if isinstance(self._callable, _Rest) else None
        self.variables += [_YIELDED, "<spare>"]
        if rest:  # The first two variables stand in for its parameters.
            self.parameters, self.positional, self.variadic = [("variables",), ("exception",)], 1, True
        return _ManagerReader(names, self._function, rest).read()
