"""The breakpoints that are set at the prompt. They last from launch to launch."""

from __future__ import annotations

import dataclasses
import itertools
import os
import traceback

from cupola.cuda._debugger.frames import Frame, Program
from cupola.cuda._debugger.prompt import CommandError, number_from


@dataclasses.dataclass
class Breakpoint:
    file: str
    line: int
    condition: str = ""
    is_temporary: bool = False
    number: int = dataclasses.field(default_factory=itertools.count(1).__next__)

    def __str__(self) -> str:
        return f"breakpoint {self.number} at {self.file}:{self.line}" + (self.condition and f", if {self.condition}")

    def holds_in(self, frame: Frame) -> bool:
        """As in pdb, a condition that fails stops the thread."""
        try:
            return not self.condition or bool(eval(self.condition, frame.namespace))
        except Exception as error:
            print(f"*** {self}: {traceback.format_exception_only(error)[-1].strip()}")
            return True


by_number: dict[int, Breakpoint] = {}


def at(file: str, line: int) -> list[Breakpoint]:
    return [each for each in by_number.values() if (each.file, each.line) == (file, line)]


def places_in(program: Program) -> set[tuple[int, int]]:
    """As the device wants them."""
    return {
        (index, each.line)
        for index, routine in enumerate(program.routines)
        for each in by_number.values()
        if each.file == routine.code.co_filename and each.line in routine.lines
    }


def is_hit(frame: Frame) -> bool:
    hits = [each for each in at(frame.file, frame.line) if each.holds_in(frame)]
    for each in hits:
        if each.is_temporary:
            del by_number[each.number]
    return bool(hits)


def _locate(place: str, program: Program, frame: Frame) -> tuple[str, int]:
    """From LINE, FILE:LINE or FUNCTION."""
    if place.isidentifier():
        for routine in program.routines:
            if routine.code.co_name == place:
                body = [line for line in routine.lines if line > routine.code.co_firstlineno]
                return routine.code.co_filename, min(body or routine.lines)
        raise CommandError(f"the kernel calls no function {place}")
    name, _, number = place.rpartition(":")
    line = number_from(number)
    for routine in program.routines:
        file = routine.code.co_filename
        is_named = name == file or os.path.abspath(file).endswith(os.sep + os.path.normpath(name).lstrip(os.sep))
        if (is_named if name else file == frame.file) and line in routine.lines:
            return file, line
    raise CommandError(f"the kernel has no code at line {line} of {name or frame.file}")


def add(text: str, program: Program, frame: Frame, is_temporary: bool) -> Breakpoint:
    """From a place, and perhaps a comma and a condition."""
    place, _, condition = map(str.strip, text.partition(","))
    if condition:
        compile(condition, "<condition>", "eval")
    made = Breakpoint(*_locate(place, program, frame), condition, is_temporary)
    by_number[made.number] = made
    return made


def remove(number: int) -> Breakpoint:
    if number not in by_number:
        raise CommandError(f"there is no breakpoint {number}")
    return by_number.pop(number)
