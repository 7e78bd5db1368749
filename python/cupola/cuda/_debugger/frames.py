"""The calls and variables of a stopped launch's threads."""

from __future__ import annotations

import functools
import linecache
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from cupola.compiler import Lowering
from cupola.compiler._constants import to_constant
from cupola.compiler._functions import python_function
from cupola.compiler._markers import Marker
from cupola.compiler._nested import Nested
from cupola.cuda._debugger.language import Language, Shape
from cupola.cuda._debugger.values import decode
from cupola.cuda.cudadrv.devicearray import DeviceNDArrayBase

RESULT = "__return__"


class Routine:
    """A function of a traced kernel.

    Attributes:
        lines: Those at which a thread can stop.
        frozen: The globals and captures that it has read, as they were when it was compiled.
    """

    def __init__(self, lowering: Lowering, callable_: Any, variables: list[str], lines: list[int]) -> None:
        function = None if isinstance(callable_, Nested) else python_function(callable_)
        self.code = function.__code__ if function else callable_.code
        self.namespace = function.__globals__ if function else callable_.namespace
        self.variables, self.lines = [*variables, RESULT], lines
        answers = lowering.answers | (getattr(callable_, "_frozen", None) or {})
        self.frozen = {
            key[2]: _as_frozen(found[0], answers)
            for wanted in (self.namespace, function)
            for key, (holder, found) in answers.items()
            if key[0] == "name" and holder is wanted and found
        }

    def source_line(self, line: int) -> str:
        return linecache.getline(self.code.co_filename, line, self.namespace)


def _as_frozen(value: Any, answers: dict[Any, Any]) -> Any:
    if not isinstance(value, np.ndarray) or ("constant", id(value)) not in answers:
        return value
    (native, (data, *shape)), _ = answers["constant", id(value)][1]
    return np.frombuffer(data, value.dtype).reshape(shape, order=native.layout)


class Program:
    """What the numbers in a traced kernel's events stand for."""

    def __init__(self, lowering: Lowering) -> None:
        routines, self.types, _ = lowering.trace
        self.routines = [Routine(lowering, *each) for each in routines]


class Frame:
    """One call of one thread."""

    def __init__(self, launch: StoppedLaunch, rank: int, traced: Any) -> None:
        self._launch, self._rank, self._traced = launch, rank, traced
        self.routine = launch.program.routines[traced.routine]
        self.file: str = self.routine.code.co_filename
        self.line: int = traced.line or self.routine.code.co_firstlineno

    def _decode(self, native: Any, parts: list[int]) -> Any:
        return decode(native, iter(parts), functools.partial(self._launch.stop.memory, self._rank))

    @functools.cached_property
    def variables(self) -> dict[str, Any]:
        """Those that have been assigned."""
        types = self._launch.program.types
        return {
            name: self._decode(types[variable.type], variable.parts)
            for name, variable in zip(self.routine.variables, self._traced.variables, strict=False)
            if variable.type is not None and name.isidentifier()
        }

    def type_of(self, name: str) -> str | None:
        """The kernel's own name for the type of a variable."""
        if name not in self.variables:
            return None
        return str(self._launch.program.types[self._traced.variables[self.routine.variables.index(name)].type].name)

    @functools.cached_property
    def namespace(self) -> dict[str, Any]:
        """For expressions. It is one dictionary, so that comprehensions see the variables too."""
        language = Language(self._launch.shape, self._rank)
        names = {"cuda": language, "np": np} | self.routine.namespace | self.routine.frozen
        for name, value in names.items():
            if name in self.routine.frozen and isinstance(value, DeviceNDArrayBase):
                names[name] = self._decode(*to_constant(value, []))
            elif isinstance(value, ModuleType | FunctionType | Marker):
                names[name] = language.meaning_of(value)
        # A variable that has no value yet hides a global all the same.
        return {name: value for name, value in names.items() if name not in self.routine.variables} | self.variables

    def __str__(self) -> str:
        result = f"->{self.variables[RESULT]!r}" if RESULT in self.variables else ""
        source = self.routine.source_line(self.line).strip()
        return f"{self.file}({self.line}){self.routine.code.co_name}(){result}" + (source and f"\n-> {source}")


class StoppedLaunch:
    """It is valid only during the call that is given `stop`."""

    def __init__(self, program: Program, stop: Any) -> None:
        self.program, self.stop = program, stop
        self.shape = Shape(stop.grid, stop.block)

    def frames_of(self, rank: int) -> list[Frame]:
        """The kernel's comes first. There are none unless the thread has started and its block is still there."""
        trace = self.stop.trace_of(rank)
        return [Frame(self, rank, each) for each in trace.frames] if trace else []

    def has_ended(self, rank: int) -> bool:
        trace = self.stop.trace_of(rank)
        return bool(trace.has_ended if trace else self.stop.has_started(rank))
