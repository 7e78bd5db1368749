"""The commands that look at a stopped launch."""

from __future__ import annotations

import ast
import cmd
import contextlib
import inspect
import itertools
import linecache
import pprint
import re
import traceback
from collections.abc import Callable
from typing import Any

from cupola.cuda._debugger.frames import Frame, StoppedLaunch

_ALIASES = {
    "a": "args", "b": "break", "bt": "where", "c": "continue", "cl": "clear", "cont": "continue", "d": "down",
    "exit": "quit", "h": "help", "l": "list", "ll": "longlist", "n": "next", "q": "quit", "r": "return", "s": "step",
    "threads": "thread", "u": "up", "unt": "until", "w": "where", "exit()": "quit", "quit()": "quit",
}  # fmt: skip
_WITHOUT_ARGUMENTS = "args continue detach longlist next quit return step where".split()
_LISTED_LINES = 11


class CommandError(Exception):
    """Its message is for the user."""


class Prompt(cmd.Cmd):
    """As it is after a failure, where no thread can go on.

    Attributes:
        rank: The thread that is looked at.
        depth: How many of its `frames` lead to the one that is looked at.
    """

    prompt = "(cupola) "
    doc_header = "Commands (type help COMMAND). Anything else is run as Python:"

    def __init__(self, launch: StoppedLaunch, rank: int) -> None:
        super().__init__()
        self.launch = launch
        self._look_at(rank)

    def _look_at(self, rank: int) -> None:
        self.rank, self.frames = rank, self.launch.frames_of(rank)
        self.depth = len(self.frames)
        self._listed: int | None = None

    @property
    def frame(self) -> Frame:
        return self.frames[self.depth - 1]

    def say(self, text: object) -> None:
        print(text, file=self.stdout)

    def show_thread(self) -> None:
        self.say(f"[{self.launch.shape.describe(self.rank)}{', ended' * self.launch.has_ended(self.rank)}]")

    def interact(self) -> None:
        self.say(f"> {self.frame}")
        while True:
            try:
                self.cmdloop()
                break
            except KeyboardInterrupt:
                self.say("\n--KeyboardInterrupt--")
        self.stdout.flush()

    # Reading a line.

    def parseline(self, line: str) -> tuple[str | None, str | None, str]:
        """A line is Python unless it reads as a command: kernels have variables such as `a` and `n`."""
        word, _, rest = (line := line.strip()).partition(" ")
        word, rest = _ALIASES.get(word, "help" if word == "?" else word), rest.strip()
        is_python = not hasattr(self, f"do_{word}") or rest.startswith("=") or (rest and word in _WITHOUT_ARGUMENTS)
        return (None, None, line) if is_python else (word, rest, line)

    def onecmd(self, line: str) -> bool:
        try:
            return super().onecmd(line)
        except CommandError as error:
            self.say(f"*** {error}")
        except (Exception, SystemExit) as error:
            self.say(f"*** {traceback.format_exception_only(error)[-1].strip()}")
        return False

    def default(self, line: str) -> None:
        code = compile(line.removeprefix("!").strip() + "\n", "<stdin>", "single")
        self._run(lambda namespace: exec(code, namespace))

    def _run(self, run: Callable[[dict[str, Any]], Any]) -> Any:
        namespace, variables = self.frame.namespace, self.frame.variables
        try:
            return run(namespace)
        finally:
            for name in self.frame.routine.variables:
                if namespace.get(name) is not variables.get(name):
                    self.say(f"*** {name} is the kernel's and cannot be assigned; the items of its arrays can")
                    namespace.pop(name, None)
            namespace.update(variables)

    def _evaluate(self, expression: str) -> Any:
        return self._run(lambda namespace: eval(expression, namespace))

    def completedefault(self, *given: Any) -> list[str]:
        return sorted(name for name in self.frame.namespace if name.startswith(given[0]))

    def completenames(self, text: str, *ignored: Any) -> list[str]:
        return super().completenames(text) + self.completedefault(text)

    def get_names(self) -> list[str]:
        return [name for name in super().get_names() if name != "do_EOF"]

    def do_help(self, arg: str) -> None:
        """h(elp) [COMMAND]: List the commands, or explain one."""
        super().do_help(_ALIASES.get(arg, arg))

    # Values.

    def do_p(self, arg: str) -> None:
        """p EXPRESSION: Print its value."""
        self.say(repr(self._evaluate(arg)))

    def do_pp(self, arg: str) -> None:
        """pp EXPRESSION: Pretty-print its value. `pp locals()` gives all variables."""
        self.say(pprint.pformat(self.frame.variables if arg == "locals()" else self._evaluate(arg)))

    def do_whatis(self, arg: str) -> None:
        """whatis EXPRESSION: Print the kernel's type of a variable, or else the class of the value."""
        self.say(self.frame.type_of(arg) or type(self._evaluate(arg)))

    def do_args(self, arg: str) -> None:
        """a(rgs): Print the parameters of the function."""
        names, rest, _ = inspect.getargs(self.frame.routine.code)
        for name in (*names, rest):
            if name in self.frame.variables:
                self.say(f"{name} = {self.frame.variables[name]!r}")

    # Source and calls.

    def has_breakpoint(self, file: str, line: int) -> bool:
        return False

    def _list(self, first: int, last: int) -> None:
        for line in range(max(first, 1), last + 1):
            if not (text := self.frame.routine.source_line(line)):
                return self.say("[EOF]")
            marks = ("B" if self.has_breakpoint(self.frame.file, line) else " ") + "->" * (line == self.frame.line)
            self.say(f"{line:3} {marks}\t{text.rstrip()}")
            self._listed = line
        return None

    def do_list(self, arg: str) -> None:
        """l(ist) [LINE | FIRST, LAST | .]: List the source around a line, or go on with the last listing."""
        self.lastcmd = "list"
        numbers = [number_from(each) for each in arg.split(",")] if arg not in ("", ".") else []
        if len(numbers) == 2:
            return self._list(numbers[0], numbers[1] if numbers[1] >= numbers[0] else sum(numbers))
        first = (numbers[0] if numbers else self.frame.line) - _LISTED_LINES // 2
        first = max(first, 1) if arg or self._listed is None else self._listed + 1
        return self._list(first, first + _LISTED_LINES - 1)

    def do_longlist(self, arg: str) -> None:
        """ll, longlist: List the source of the function."""
        routine = self.frame.routine
        first = routine.code.co_firstlineno
        source = linecache.getlines(self.frame.file, routine.namespace)[first - 1 :]
        if not source:
            raise CommandError("the function has no source")
        self._list(first, first + len(inspect.getblock(source)) - 1)

    def do_where(self, arg: str) -> None:
        """w(here): Print the thread's calls, the innermost last."""
        self.show_thread()
        for frame in self.frames:
            self.say(f"{'>' if frame is self.frame else ' '} {frame}")

    def _move(self, levels: int, end: str) -> None:
        depth = min(max(self.depth + levels, 1), len(self.frames))
        if depth == self.depth:
            raise CommandError(f"{end} frame")
        self.depth, self._listed = depth, None
        self.say(f"> {self.frame}")

    def do_up(self, arg: str) -> None:
        """u(p) [COUNT]: Look at the caller."""
        self._move(-number_from(arg or "1"), "Oldest")

    def do_down(self, arg: str) -> None:
        """d(own) [COUNT]: Look at the callee."""
        self._move(number_from(arg or "1"), "Newest")

    # Threads.

    def do_thread(self, arg: str) -> bool:
        """thread [NUMBER | (X, Y, Z) | (BLOCK) (THREAD)]: List the threads that have started, or look at another."""
        if not arg:
            self._list_threads()
            return False
        rank = self._rank_from(arg)
        if not self.launch.stop.has_started(rank):
            return self.start_thread(rank)
        if not self.launch.frames_of(rank):
            raise CommandError(f"the block of thread {rank} is gone")
        self._look_at(rank)
        self.show_thread()
        self.say(f"> {self.frame}")
        return False

    def start_thread(self, rank: int) -> bool:
        raise CommandError(f"thread {rank} had not started")

    def _rank_from(self, text: str) -> int:
        shape = self.launch.shape
        if not text.startswith("("):
            if not 0 <= (rank := number_from(text)) < shape.size:
                raise CommandError(f"the threads have the numbers 0 to {shape.size - 1}")
            return rank
        indices = []
        with contextlib.suppress(SyntaxError, ValueError):
            indices = ast.literal_eval("[" + re.sub(r",?\s*\)\s*,?", ",),", text) + "]")
        if len(indices) not in (1, 2):
            raise CommandError("give a number, a threadIdx such as (5, 0), or a blockIdx and a threadIdx")
        return shape.rank_of(indices[0] if len(indices) == 2 else shape.place_of(self.rank)[0], indices[-1])

    def _list_threads(self) -> None:
        def state_of(rank: int) -> tuple[bool, str]:
            frame = self.launch.frames_of(rank)[-1]
            place = f"{frame.file}({frame.line}){frame.routine.code.co_name}()"
            return rank == self.rank, f"{'ended' if self.launch.has_ended(rank) else 'at'} {place}"

        numbered = enumerate(self.launch.stop.threads())
        for (_, is_current, state), run in itertools.groupby(
            numbered, lambda each: (each[1] - each[0], *state_of(each[1]))
        ):
            first, *rest = (rank for _, rank in run)
            who = f"threads {first} to {rest[-1]}" if rest else self.launch.shape.describe(first)
            self.say(f"{'*' if is_current else ' '} {who}, {state}")
        self.say(
            f"The launch has {self.launch.shape.size} threads. The others have not started, or their blocks are gone."
        )

    # Leaving.

    def do_quit(self, arg: str) -> bool:
        """q(uit), c(ontinue): Leave the prompt."""
        return True

    do_continue = do_quit

    def do_EOF(self, arg: str) -> bool:
        self.say("")
        return self.do_quit(arg)

    def do_next(self, arg: str) -> bool:
        """n(ext), s(tep), r(eturn), unt(il): No thread can go on after a failure."""
        raise CommandError("the launch has failed, and no thread can go on")

    do_step = do_return = do_until = do_next


def number_from(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise CommandError(f"{text.strip()!r} is not a number") from None
