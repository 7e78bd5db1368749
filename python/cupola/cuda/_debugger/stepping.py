"""The prompt of a launch that can go on, and what decides whether a stop is worth one."""

from __future__ import annotations

import bdb
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from cupola import _cuda
from cupola.compiler._lowering import are_breakpoints_off
from cupola.cuda._debugger import breakpoints
from cupola.cuda._debugger.frames import RESULT, Frame, Program, StoppedLaunch
from cupola.cuda._debugger.language import Shape
from cupola.cuda._debugger.prompt import CommandError, Prompt, number_from

Cause, Order = _cuda.debugger.Cause, _cuda.debugger.Order


class Step(NamedTuple):
    """A thread runs to a line within `depth` frames of which `is_over` approves, or to a return within `returns`."""

    rank: int
    depth: int
    is_over: Callable[[list[Frame]], bool]
    returns: int


class SteppingPrompt(Prompt):
    """It leaves in its attributes how the launch is to go on. With none set, all threads continue."""

    step: Step | None = None
    quits = False
    detaches = False

    def _go(self, depth: int, is_over: Callable[[list[Frame]], bool] | None = None) -> bool:
        if self.launch.has_ended(self.rank):
            raise CommandError(f"thread {self.rank} has ended; choose another, or continue")
        if depth == len(self.frames) and RESULT in self.frame.variables:
            depth -= 1
        self.step = Step(self.rank, depth, lambda frames: not is_over or len(frames) < depth or is_over(frames), depth)
        return True

    def do_step(self, arg: str) -> bool:
        """s(tep): Run this thread to its next line, which may be in a function that it calls."""
        return self._go(sys.maxsize)

    def do_next(self, arg: str) -> bool:
        """n(ext): Run this thread to the next line of the function."""
        return self._go(self.depth)

    def do_return(self, arg: str) -> bool:
        """r(eturn): Run this thread until the function returns."""
        return self._go(self.depth, lambda frames: False)

    def do_until(self, arg: str) -> bool:
        """unt(il) [LINE]: Run this thread to that line of the function or a later one; by default, to any later one."""
        if (line := number_from(arg) if arg else self.frame.line + 1) <= self.frame.line:
            raise CommandError("the line must come after the present one")
        return self._go(self.depth, lambda frames: frames[-1].line >= line)

    def start_thread(self, rank: int) -> bool:
        lines = [frame.line for frame in self.frames]
        self.step = Step(rank, len(lines), lambda frames: [frame.line for frame in frames] >= lines, returns=1)
        return True

    def do_continue(self, arg: str) -> bool:
        """c(ontinue): Run all threads until one reaches a breakpoint."""
        return True

    def do_detach(self, arg: str) -> bool:
        """detach: Run this launch to its end, past all breakpoints."""
        self.detaches = True
        return True

    def do_quit(self, arg: str) -> bool:
        """q(uit): End the launch, which raises BdbQuit."""
        self.quits = True
        return True

    def has_breakpoint(self, file: str, line: int) -> bool:
        return bool(breakpoints.at(file, line))

    def do_break(self, arg: str, is_temporary: bool = False) -> None:
        """b(reak) [[FILE:]LINE | FUNCTION][, CONDITION]: Stop any thread there, or list the breakpoints."""
        program = self.launch.program
        for each in (
            [breakpoints.add(arg, program, self.frame, is_temporary)] if arg else breakpoints.by_number.values()
        ):
            self.say(f"B{str(each)[1:]}")

    def do_tbreak(self, arg: str) -> None:
        """tbreak [[FILE:]LINE | FUNCTION][, CONDITION]: Stop the first thread that gets there."""
        self.do_break(arg, is_temporary=True)

    def do_clear(self, arg: str) -> None:
        """cl(ear) [NUMBER ...]: Delete those breakpoints, or all."""
        for number in [number_from(each) for each in arg.split()] or list(breakpoints.by_number):
            self.say(f"Deleted {breakpoints.remove(number)}")


class Session:
    """Follows one launch from stop to stop."""

    def __init__(self, program: Program, launch: int) -> None:
        self.program, self.launch = program, launch
        self._step: Step | None = None
        self._last_command = ""
        self._seen: tuple[int, list[int]] | None = None  # The thread and the lines at which the last prompt was left.

    def _is_worth_a_prompt(self, stop: Any, frames: list[Frame]) -> bool:
        step = self._step
        if stop.cause == Cause.breakpoint:
            return step is None or self._seen != (stop.thread, [frame.line for frame in frames])
        if stop.cause == Cause.exception or (stop.cause == Cause.line and breakpoints.is_hit(frames[-1])):
            return True
        if step is None or len(frames) > step.depth:
            return False
        return len(frames) <= step.returns if stop.cause == Cause.leave else step.is_over(frames)

    def _prompt(self, launch: StoppedLaunch) -> SteppingPrompt:
        stop = launch.stop
        prompt = SteppingPrompt(launch, stop.thread)
        prompt.lastcmd = self._last_command
        if self._seen is None or self._seen[0] != stop.thread:
            prompt.show_thread()
        if stop.cause in (Cause.leave, Cause.exception):
            prompt.say("--Return--" if stop.cause == Cause.leave else "--Exception--")
        elif self._step and self._seen and self._seen[0] == stop.thread and len(self._seen[1]) < prompt.depth:
            prompt.say("--Call--")
        prompt.interact()
        self._step, self._last_command = prompt.step, prompt.lastcmd
        self._seen = prompt.rank, [frame.line for frame in prompt.frames]
        return prompt

    def order_for(self, launch: StoppedLaunch) -> Any:
        """Raises BdbQuit if the user ends the launch."""
        stop = launch.stop
        if self._step and self._step.rank != stop.thread:  # It has ended.
            self._step = None
        detaches = are_breakpoints_off()
        if not detaches and self._is_worth_a_prompt(stop, launch.frames_of(stop.thread)):
            prompt = self._prompt(launch)
            if prompt.quits:
                raise bdb.BdbQuit(f"the launch was ended at the prompt, in {launch.shape.describe(prompt.rank)}")
            detaches = prompt.detaches
        focus, depth = self._step[:2] if self._step else (None, 0)
        return Order(detaches=detaches, focus=focus, depth=depth, breakpoints=breakpoints.places_in(self.program))


def at_stop(stop: Any, error: BaseException | None) -> Any:
    """What the device calls when a launch has stopped; and again with the `error` if this raises, to end the launch."""
    if (overload := _cuda.overload_of(stop.function)) is None:
        return Order(detaches=True)
    lowering = overload._build.lowering
    if error is not None:
        overload._ending = error.with_traceback(None)
        return stop.raise_error(lowering.trace[2], *Shape(stop.grid, stop.block).place_of(stop.thread))
    if overload._session is None or overload._session.launch != stop.launch:
        overload._session = Session(Program(lowering), stop.launch)
    return overload._session.order_for(StoppedLaunch(overload._session.program, stop))
