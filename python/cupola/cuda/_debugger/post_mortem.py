"""The prompt after a failure. An ordinary kernel keeps no variables, so a traced version replays its launch."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from cupola import _cuda, _jit
from cupola.cuda._debugger.frames import Program, StoppedLaunch
from cupola.cuda._debugger.language import Shape
from cupola.cuda._debugger.prompt import Prompt
from cupola.cuda._overload import SAVED_VARIABLE, Overload

_THREAD = re.compile(r"block \((\d+), (\d+), (\d+)\), thread \((\d+), (\d+), (\d+)\)")
_ATOMIC = re.compile(r"= kernel\.(atomic|compare_and_swap) ")
_LINE = re.compile(r"^  at (.*):(\d+)$", re.MULTILINE)


class Symptom(NamedTuple):
    """What tells one failure from another."""

    rank: int | None
    place: tuple[str, int] | None
    cause: str

    @staticmethod
    def of_fault(report: str, shape: Shape) -> Symptom:
        thread, line = _THREAD.search(report), _LINE.search(report)
        index = list(map(int, thread.groups())) if thread else None
        return Symptom(
            shape.rank_of(index[:3], index[3:]) if index else None,
            (line[1], int(line[2])) if line else None,
            re.split(r"[\d,\n]", report)[0],
        )

    def is_like(self, original: Symptom) -> bool:
        return (self.rank, self.cause) == (original.rank, original.cause) and original.place in (None, self.place)


class Examination:
    """Replays the last failure."""

    def __init__(self, failure: Any, overload: Overload) -> None:
        self._failure = failure
        self._shape = Shape(failure.grid, failure.block)
        self._traced = overload._traced_version()
        self._program = Program(self._traced._build.lowering)
        if failure.raised:
            site, block, thread = failure.raised
            error = overload._build.lowering.lowered.errors[site]
            self._original = Symptom(self._shape.rank_of(block, thread), (error.file, error.line), "")
            self._report = f"{overload._build.lowering.exceptions[site][0].__name__} in {error.function}()"
            if error.file not in (routine.code.co_filename for routine in self._program.routines):
                self._original = self._original._replace(place=None)  # The library's functions have no frames.
        else:
            self._report = failure.report.decode(errors="replace")
            self._original = Symptom.of_fault(self._report, self._shape)

    def run(self) -> None:
        """Other blocks may have to run first, or may fail first, and replaying them all may take long."""
        alone = [] if self._failure.is_cooperative or self._original.rank is None else [(True, True)]
        whole = [(False, True)]
        for is_alone, is_strict in (*(whole + alone if self._failure.is_from_start else alone + whole), (False, False)):
            if self._replay(is_alone, is_strict):
                return
        advice = "" if self._failure.is_from_start else f" Its arrays were not saved before it: raise {SAVED_VARIABLE}."
        raise RuntimeError(f"the launch did not fail again when it was replayed.{advice} It was: {self._report}")

    def _replay(self, is_alone: bool, is_strict: bool) -> bool:
        outcomes: list[BaseException | None] = []

        def at_failure(stop: Any, error: BaseException | None = None) -> Any:
            if error is not None or self._examine(StoppedLaunch(self._program, stop), is_alone, is_strict):
                outcomes.append(error)
            return _cuda.debugger.Order(quits=True)

        rank = self._original.rank
        function = self._traced._function()
        obstacle = _cuda.debugger.replay(function, rank if is_alone else None, rank if is_strict else None, at_failure)
        if obstacle:
            raise RuntimeError(f"the launch that failed cannot be replayed: {obstacle}")
        if outcomes and outcomes[0] is not None:
            raise outcomes[0]
        return bool(outcomes)

    def _examine(self, launch: StoppedLaunch, is_alone: bool, is_strict: bool) -> bool:
        stop = launch.stop
        if report := stop.report.decode(errors="replace"):
            symptom = Symptom.of_fault(report, self._shape)
        else:
            frame = launch.frames_of(stop.thread)[-1]
            symptom, report = Symptom(stop.thread, (frame.file, frame.line), ""), "an exception"
        rank = stop.thread if symptom.rank is None else symptom.rank
        is_same = symptom.is_like(self._original)
        if (is_strict and not is_same) or not launch.frames_of(rank):
            return False
        doubts = {
            f"The replay has failed in another way, which is what you see: {report}": not is_same,
            "The arrays were not saved before the launch, so the replay began with what the launch had left in them. "
            f"A value that comes from an array which the kernel writes may be wrong. Raise {SAVED_VARIABLE} to "
            "avoid that.": not self._failure.is_from_start,
            "Only this block was replayed, as if it had run first.": is_alone
            and self._shape.size > self._shape.block_size,
            "Threads may have made their atomic updates in another order than in the launch.": bool(
                _ATOMIC.search(self._traced.inspect_mlir())
            ),
            "The replay has read memory that is no argument, which may have changed since.": stop.reads_outside,
            "The variables of linked code began afresh.": bool(self._traced._build._links),
            "What was changed at a breakpoint was not changed again.": self._failure.has_stopped,
        }
        prompt = Prompt(launch, rank)
        prompt.say(self._report.partition("\n")[0])
        for doubt in filter(doubts.get, doubts):
            prompt.say(f"Note: {doubt}")
        prompt.show_thread()
        prompt.interact()
        return True


def post_mortem() -> None:
    """Open a prompt in the thread and at the line where a kernel has last faulted or raised, on the CPU device.

    The launch is replayed on copies of its arrays, so the program's own stay as they are.

    Raises:
        RuntimeError: If no launch has failed, the device is a GPU, or the launch cannot be replayed.
    """
    if _jit.runs_machine_code():
        raise RuntimeError("post_mortem() needs the CPU device: run the program with CUPOLA_DEVICE=cpu")
    if (failure := _cuda.debugger.last_failure()) is None:
        raise RuntimeError("there is nothing to examine: no kernel has faulted or raised")
    if (overload := _cuda.overload_of(failure.function)) is None:
        raise RuntimeError("the kernel that failed last is not written in Python, was tuned, or no longer exists")
    if not failure.has_memory:
        raise RuntimeError(f"the arrays of the launch that failed were too large to keep: raise {SAVED_VARIABLE}")
    Examination(failure, overload).run()
