"""Turns the bytecode of CPython 3.11 to 3.14 into the version-free instructions of `frontend/bytecode.hpp`."""

from __future__ import annotations

import bisect
import dis
import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any, NamedTuple

from cupola.compiler._instructions import Instruction, Position
from cupola.compiler._while_loops import redirect_continues

_VERSION = sys.version_info[:2]
_ARITHMETIC = "add and_ floordiv lshift matmul mul mod or_ pow rshift sub truediv xor".split()
_BINARY = [*_ARITHMETIC, *("i" + name.rstrip("_") for name in _ARITHMETIC), "getitem"]
_COMPARISONS = "lt le eq ne gt ge".split()
_UNARY = {"UNARY_POSITIVE": "pos", "UNARY_NEGATIVE": "neg", "UNARY_NOT": "not_", "UNARY_INVERT": "invert"}
_SILENT = frozenset("RESUME NOP NOT_TAKEN PRECALL MAKE_CELL COPY_FREE_VARS TO_BOOL END_FOR".split())
_SIMPLE = {
    "POP_TOP": "pop",
    "POP_ITER": "pop",
    "PUSH_NULL": "null",
    "COPY": "copy",
    "SWAP": "swap",
    "STORE_FAST": "store",
    "DELETE_FAST": "unbind",
    "STORE_SUBSCR": "set_item",
    "BUILD_LIST": "list",
    "LIST_APPEND": "list_append",
    "LIST_EXTEND": "list_extend",
    "LOAD_FAST_AND_CLEAR": "set_aside",
    "UNPACK_SEQUENCE": "unpack",
}
_REFUSED = {
    "dictionaries and ** arguments are": "BUILD_MAP BUILD_CONST_KEY_MAP DICT_MERGE DICT_UPDATE",
    "sets are": "BUILD_SET",
    "import statements are": "IMPORT_NAME",
    "class definitions are": "LOAD_BUILD_CLASS",
    "assignments to global variables are": "STORE_GLOBAL DELETE_GLOBAL",
    "deletions of items and attributes are": "DELETE_SUBSCR DELETE_ATTR DELETE_DEREF",
    "patterns other than constants are": "MATCH_CLASS MATCH_SEQUENCE MATCH_MAPPING",
}
_FUNCTION_PARTS = {8: "set_captures", 16: "set_annotations", 4: "set_annotations", 1: "set_defaults"}
_OUTER_ASSIGNMENTS = "assignments to nonlocal variables of the host are"
_IS_GENERATOR = 0x20 | 0x80 | 0x200
#: The further captures of a generator expression: see `frontend/builtins/generators.hpp`.
FOLD = "<step>", "<total>"


class Names(NamedTuple):
    """How the reader finds what lies outside the code."""

    lookup: Callable[[str, bool], tuple[Any, ...]]
    """The value of a global (or, given True, a captured) name in a tuple, which is empty if there is none."""
    nested: Callable[[CodeType], Any]
    """The object that stands for a function defined inside this one."""
    captures_are_arguments: bool
    further: tuple[str, ...] = ()
    """Variables after those of the code: globals that are passed as arguments, or `FOLD`."""


class Raw(NamedTuple):
    offset: int
    name: str
    argument: int
    target: int
    position: Position


_BEGINNING = Raw(0, "NOP", 0, 0, (0, -1, -1))


def variables_of(code: CodeType) -> list[str]:
    """The names of the code's variables, in the order in which instructions number them."""
    return [*code.co_varnames, *(name for name in code.co_cellvars if name not in code.co_varnames), *code.co_freevars]


def _decode(code: CodeType) -> Iterator[Raw]:
    """One at a time, since a list of them would have Python's collector go over the whole heap again and again."""
    # `dis.get_instructions` takes quadratic time in the number of jumps.
    units = code.co_code
    opcodes = units[::2]  # Those that are zero are inline caches.
    offsets = itertools.chain(itertools.compress(range(0, len(units), 2), opcodes), [len(units)])
    places = itertools.compress(itertools.chain(code.co_positions(), itertools.repeat((None,) * 4)), opcodes)
    position = (code.co_firstlineno, -1, -1)
    start = extension = 0
    for (offset, after), (line, end_line, column, end_column) in zip(itertools.pairwise(offsets), places, strict=True):
        name, argument = dis.opname[units[offset]], extension | units[offset + 1]
        start = start if extension else offset
        extension = argument << 8 if name == "EXTENDED_ARG" else 0
        if line:
            position = (line, -1 if column is None else column, end_column if end_column and line == end_line else -1)
        if not extension:
            yield Raw(start, name, argument, after + (-2 if "BACKWARD" in name else 2) * argument, position)


def is_one_to_one(code: CodeType) -> bool:
    """Whether a generator expression has one `for` and no `if`, and so one way back to its loop."""
    return sum("BACKWARD" in raw.name for raw in _decode(code)) == 1


def globals_read_by(code: CodeType) -> list[str]:
    """The global names that the code itself reads."""
    names = (code.co_names[raw.argument >> 1] for raw in _decode(code) if raw.name == "LOAD_GLOBAL")
    return [name for name in dict.fromkeys(names) if name.isidentifier()]


def assigned_captures(code: CodeType) -> list[str]:
    """The variables that the code, or code inside it, declares `nonlocal` and assigns."""
    if not code.co_freevars:
        return []
    variables = variables_of(code)
    assigned = {variables[raw.argument] for raw in _decode(code) if raw.name == "STORE_DEREF"}
    assigned.update(name for each in code.co_consts if isinstance(each, CodeType) for name in assigned_captures(each))
    return [name for name in code.co_freevars if name in assigned]


class Reader:
    """Reads one code object. Its global and captured names are replaced by their present values."""

    def __init__(self, code: CodeType, names: Names) -> None:
        if not (3, 11) <= _VERSION <= (3, 14):
            raise NotImplementedError("kernels can be compiled on Python 3.11 to 3.14")
        self.code, self.names = code, names
        self.variables = variables_of(code)
        self.first_capture = len(self.variables) - len(code.co_freevars)
        self.result: list[Instruction] = []
        self.position: Position = (code.co_firstlineno, -1, -1)
        self.keywords: tuple[str, ...] = ()
        self.jumps: list[int] = []
        self.assigned = assigned_captures(code) if names.captures_are_arguments else []

    @functools.cached_property
    def raw(self) -> list[Raw]:
        """For the rare constructs that look ahead."""
        return list(_decode(self.code))

    def emit(self, opcode: str, number: int = 0, payload: Any = None) -> None:
        self.result.append((opcode, number, payload, self.position))

    def constant(self, value: Any) -> None:
        self.emit("constant", 0, tuple(value) if isinstance(value, frozenset) else value)

    def operator(self, name: str, count: int) -> None:
        self.emit("operation", count, "operator." + name)

    def refuse(self, what: str) -> None:
        self.emit("refuse", 1, f"{what} not supported in kernels")

    def jump(self, opcode: str, target: int, payload: Any = None) -> None:
        self.jumps.append(len(self.result))
        self.emit(opcode, target, payload)

    def outer_name(self, name: str, captured: bool) -> None:
        if found := self.names.lookup(name, captured):
            self.constant(found[0])
        else:
            self.emit("refuse", 0, f"NameError: name {name!r} is not defined")

    def further_variable(self, name: str) -> int:
        return len(self.variables) + self.names.further.index(name)

    def global_name(self, name: str) -> None:
        if name in self.names.further:
            self.emit("load", self.further_variable(name))
        else:
            self.outer_name(name, False)

    def load(self, index: int) -> None:
        """An instruction that loads a cell itself, and not its contents, is collecting a closure's captures."""
        is_cell = index >= self.first_capture or self.variables[index] in self.code.co_cellvars
        self.emit("load_cell" if is_cell else "load", index)

    def fail_assertion(self, start: Raw) -> None:
        """pytest rewrites `assert`, also in kernels. Its code that explains a failure becomes a plain raise."""
        message: list[Any] = []
        rest = self.raw[bisect.bisect_left(self.raw, start) :]
        for raw in itertools.takewhile(lambda raw: raw.name != "RAISE_VARARGS", rest):
            if raw.name in ("LOAD_ATTR", "LOAD_METHOD") and self.attribute_name(raw) == "_format_assertmsg":
                given = next(later for later in rest if later.offset > raw.offset and later.name != "PUSH_NULL")
                message = [self.code.co_consts[given.argument]] if given.name == "LOAD_CONST" else []
        self.constant(AssertionError(*message))
        self.emit("raise")

    def attribute_name(self, raw: Raw) -> str:
        return self.code.co_names[raw.argument >> (_VERSION >= (3, 12))]

    def may_yield(self) -> bool:
        return self.code.co_name == "<genexpr>"

    def read(self) -> list[Instruction]:
        if self.code.co_flags & _IS_GENERATOR and not self.may_yield():
            self.position = next((raw.position for raw in self.raw if raw.name == "YIELD_VALUE"), self.position)
            self.refuse("generators and coroutines are")
            return self.result
        self.freeze_captures()
        tried, index_at = self.try_blocks(), {}
        for previous, raw in itertools.pairwise(itertools.chain([_BEGINNING], _decode(self.code))):
            index_at[raw.offset] = len(self.result)
            self.position = raw.position
            if raw.offset in tried:
                self.refuse("'try' statements are")
            self.translate(raw, previous)
        self.refuse("running past the end of a function is")
        for index in self.jumps:
            opcode, target, payload, position = self.result[index]
            self.result[index] = (opcode, index_at[target], payload, position)
        redirect_continues(self.result, self.jumps)
        return self.result

    def freeze_captures(self) -> None:
        """Functions defined inside this one may capture its own captures, which then have to be variables."""
        if self.names.captures_are_arguments or not any(isinstance(each, CodeType) for each in self.code.co_consts):
            return
        for index, name in enumerate(self.code.co_freevars, self.first_capture):
            if found := self.names.lookup(name, True):
                self.constant(found[0])
                self.emit("store", index)

    def try_blocks(self) -> set[int]:
        if not self.code.co_exceptiontable:
            return set()
        pairs = zip(self.raw, self.raw[1:], strict=False)
        handlers = {a.offset for a, b in pairs if a.name == "PUSH_EXC_INFO" and b.name != "WITH_EXCEPT_START"}
        entries = dis.Bytecode(self.code).exception_entries  # type: ignore[attr-defined]
        return {entry.start for entry in entries if entry.target in handlers}

    def translate(self, raw: Raw, previous: Raw) -> None:
        name, argument = raw.name, raw.argument
        # Since 3.13 a pop follows the end of a loop; our `for_iter` has already dropped the iterator.
        if name in _SILENT or (previous.name == "END_FOR" and _VERSION >= (3, 13)):
            return
        if name in _SIMPLE:
            self.emit(_SIMPLE[name], argument)
        elif name in _UNARY:
            self.operator(_UNARY[name], 1)
        elif not (self.variable(raw) or self.expression(raw) or self.call(raw, previous) or self.control(raw)):
            found = (what for what, names in _REFUSED.items() if name in names.split())
            self.refuse(next(found, f"this construct (the bytecode {name}) is"))

    def variable(self, raw: Raw) -> bool:
        argument = raw.argument
        match raw.name:
            case "LOAD_FAST" | "LOAD_FAST_CHECK" | "LOAD_FAST_BORROW" | "LOAD_CLOSURE":
                self.load(argument)
            case "LOAD_FAST_LOAD_FAST" | "LOAD_FAST_BORROW_LOAD_FAST_BORROW":
                self.load(argument >> 4)
                self.load(argument & 15)
            case "STORE_FAST_LOAD_FAST":
                self.emit("store", argument >> 4)
                self.load(argument & 15)
            case "STORE_FAST_STORE_FAST":
                self.emit("store", argument >> 4)
                self.emit("store", argument & 15)
            case "LOAD_DEREF" if argument >= self.first_capture and not self.names.captures_are_arguments:
                self.outer_name(self.variables[argument], True)
            case "LOAD_DEREF":
                self.emit("load", argument)
            case "STORE_DEREF" if argument >= self.first_capture and not self.assigned:
                self.refuse(_OUTER_ASSIGNMENTS)
            case "STORE_DEREF":
                self.emit("store", argument)
            case "LOAD_GLOBAL" if self.code.co_names[argument >> 1].startswith("@py"):
                self.fail_assertion(raw)
            case "LOAD_GLOBAL":
                if argument & 1 and _VERSION < (3, 13):
                    self.emit("null")
                self.global_name(self.code.co_names[argument >> 1])
                if argument & 1 and _VERSION >= (3, 13):
                    self.emit("null")
            case "LOAD_CONST":
                if not isinstance(self.code.co_consts[argument], CodeType):
                    self.constant(self.code.co_consts[argument])
            case "LOAD_SMALL_INT":
                self.constant(argument)
            case "LOAD_ASSERTION_ERROR" | "LOAD_COMMON_CONSTANT":
                # The others are `tuple`, `all` and `any`, for a test that picks an inlined call. None makes it fail.
                common = (AssertionError, NotImplementedError, None, None, None)
                self.constant(common[argument if raw.name == "LOAD_COMMON_CONSTANT" else 0])
            case _:
                return False
        return True

    def expression(self, raw: Raw) -> bool:
        argument = raw.argument
        match raw.name:
            case "BINARY_OP":
                self.operator(_BINARY[argument], 2)
            case "BINARY_SUBSCR":
                self.operator("getitem", 2)
            case "BINARY_SLICE":
                self.emit("operation", 2, "slice")
                self.operator("getitem", 2)
            case "STORE_SLICE":
                self.emit("operation", 2, "slice")
                self.emit("set_item")
            case "COMPARE_OP":
                self.operator(_COMPARISONS[argument >> {(3, 11): 0, (3, 12): 4}.get(_VERSION, 5)], 2)
            case "IS_OP":
                self.operator("is_not" if argument else "is_", 2)
            case "CONTAINS_OP":
                self.emit("swap", 2)
                self.operator("contains", 2)
                if argument:
                    self.operator("not_", 1)
            case "BUILD_TUPLE" | "BUILD_SLICE":
                self.emit("operation", argument, "slice" if raw.name == "BUILD_SLICE" else "tuple.build")
            case "FORMAT_VALUE":
                if argument & 3:  # A conversion, of the value below any specification.
                    self.emit("swap", 1 + (argument >> 2))
                    self.emit("operation", 1, "str" if argument & 3 == 1 else "repr")
                    self.emit("swap", 1 + (argument >> 2))
                self.emit("operation", 1 + (argument >> 2), "format")
            case "CONVERT_VALUE":
                self.emit("operation", 1, "str" if argument == 1 else "repr")
            case "FORMAT_SIMPLE" | "FORMAT_WITH_SPEC":
                self.emit("operation", 1 if raw.name == "FORMAT_SIMPLE" else 2, "format")
            case "BUILD_STRING":
                self.emit("operation", argument, "format.join")
            case "UNPACK_EX":
                self.emit("unpack_star", argument & 255, argument >> 8)
            case "CALL_INTRINSIC_1" if argument == 5:
                self.operator("pos", 1)
            case "CALL_INTRINSIC_1" | "LIST_TO_TUPLE" if argument == 6 or raw.name == "LIST_TO_TUPLE":
                self.emit("operation", 1, "tuple")
            case "LOAD_SUPER_ATTR":
                self.emit("operation", 2, "super")
                self.emit("swap", 2)
                self.emit("pop")
                self.emit("attribute", 0, self.code.co_names[argument >> 2])
                if argument & 1:
                    self.emit("null")
            case "LOAD_ATTR" | "LOAD_METHOD":
                self.emit("attribute", 0, self.attribute_name(raw))
                if raw.name == "LOAD_METHOD" or (argument & 1 and _VERSION >= (3, 12)):
                    self.emit("null")
            case "STORE_ATTR":
                self.emit("set_attribute", 0, self.code.co_names[argument])
            case _:
                return False
        return True

    def control(self, raw: Raw) -> bool:
        name = raw.name
        if name.startswith("POP_JUMP"):
            if name.endswith("NONE"):
                self.constant(None)
                self.operator("is_", 2)
            self.jump("jump_if", raw.target, int(not name.endswith(("FALSE", "NOT_NONE"))))
        elif name.endswith("OR_POP"):
            self.emit("copy", 1)
            self.jump("jump_if", raw.target, int("TRUE" in name))
            self.emit("pop")
        elif name.startswith("JUMP") or name == "FOR_ITER":
            self.jump("for_iter" if name == "FOR_ITER" else "jump", raw.target)
        elif name == "GET_ITER":
            self.emit("operation", 1, "for.iter")
        elif name == "YIELD_VALUE" or (name.startswith("RETURN_") and self.code.co_flags & _IS_GENERATOR):
            self.fold(name)
        elif name in ("RETURN_VALUE", "RETURN_CONST"):
            if name == "RETURN_CONST":
                self.constant(self.code.co_consts[raw.argument])
            self.give_back()
        elif name == "RAISE_VARARGS" and raw.argument > 0:
            if raw.argument == 2:
                self.emit("pop")
            self.emit("raise")
        elif name == "BEFORE_WITH":
            self.emit("operation", 1, "with.enter")
            self.constant(None)
        elif name == "LOAD_SPECIAL" and raw.argument < 2:  # 3.14 looks up __exit__, then __enter__ and calls it.
            self.emit("operation", 1, "with.enter" if raw.argument else "with.entered")
            self.emit("null")
        else:
            return False
        return True

    def give_back(self) -> None:
        """A function that assigns its captures returns them after its result, for the caller to store."""
        for name in self.assigned:
            self.emit("load", self.variables.index(name, self.first_capture))
        if self.assigned:
            self.emit("operation", 1 + len(self.assigned), "tuple.build")
        self.emit("give_back")

    def define(self, code: CodeType) -> None:
        assigned = assigned_captures(code)
        if not self.names.captures_are_arguments and set(assigned) & set(self.code.co_freevars):
            self.refuse(_OUTER_ASSIGNMENTS)
        if assigned:
            self.emit("assigns", 0, tuple(assigned))
        self.emit("function", 0, self.names.nested(code))

    def fold(self, name: str) -> None:
        step, total = map(self.further_variable, FOLD)
        if name == "YIELD_VALUE":
            for operation, count in ("generator.step", 3), ("generator.done", 2):
                self.emit("load", step)
                self.emit("load", total)
                self.emit("operation", count, operation)
                if operation == "generator.step":
                    self.emit("store", total)
            self.emit("jump_if", len(self.result) + 3, 0)
        if name != "RETURN_GENERATOR":
            self.emit("load", total)
            self.emit("give_back")
        self.constant(None)

    def calls_bare_super(self) -> bool:
        is_super = any(opcode == "constant" and payload is super for opcode, _, payload, _ in self.result[-2:])
        return is_super and self.result[-1][0] != "attribute" and "__class__" in self.code.co_freevars

    def call(self, raw: Raw, previous: Raw) -> bool:
        argument = raw.argument
        match raw.name:
            case "KW_NAMES":
                self.keywords = self.code.co_consts[argument]
            case "CALL" if argument == 0 and self.calls_bare_super():
                self.variable(_BEGINNING._replace(name="LOAD_DEREF", argument=self.variables.index("__class__")))
                self.emit("load", 0)
                self.emit("call", 2, ())
            case "CALL":
                self.emit("call", argument, self.keywords)
                self.keywords = ()
            case "CALL_KW":
                self.emit("call", argument, self.result.pop()[2])
            case "CALL_FUNCTION_EX":
                if _VERSION >= (3, 14):
                    self.emit("pop")
                self.emit("call_spread")
            case "MAKE_FUNCTION":
                self.define(self.code.co_consts[previous.argument])
                for flag, opcode in _FUNCTION_PARTS.items():
                    if _VERSION < (3, 13) and argument & flag:
                        self.emit(opcode)
            case "SET_FUNCTION_ATTRIBUTE" if argument in _FUNCTION_PARTS:
                self.emit(_FUNCTION_PARTS[argument])
            case _:
                return False
        return True
