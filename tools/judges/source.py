"""Lines of Python source, and the control flow that both generators wrap round their statements."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

from judges.choices import Choices, part

Lines = list[str]


def indented(header: str, body: Lines) -> Lines:
    return [header, *(f"    {line}" for line in body or ["pass"])]


def names_in(lines: Lines) -> set[str]:
    return set(re.findall(r"\w+", "\n".join(lines)))


def kernel_source(parameters: Iterable[str], body: Lines, helpers: dict[str, str]) -> str:
    """`kernel`, after those of the device functions that it names."""
    called = [f"@cuda.jit(device=True)\n{source}" for name, source in helpers.items() if name in names_in(body)]
    return "".join(called) + "\n".join(indented(f"def kernel({', '.join(parameters)}):", body)) + "\n"


class Statements(ABC):
    """Nests a generator's simple statements in branches and in loops that always end."""

    def __init__(self, choose: Choices) -> None:
        self.choose = choose
        self.size = choose.among([1] * 24 + [2] * 7 + [3])
        """How deep statements and expressions nest. Most programs are small, since compiling takes the time."""
        self.counters: list[str] = []
        """The integer variables of the enclosing loops."""
        self._depth = self._loops = self._names = 0

    @abstractmethod
    def simple(self) -> Lines:
        """One statement without control flow."""

    @abstractmethod
    def condition(self) -> str: ...

    @abstractmethod
    def loop_header(self, counter: str) -> tuple[str, Lines]:
        """A `for` line, and the first lines of its body. Between them they give `counter` an integer."""

    def way_out(self) -> str | None:
        """A statement that leaves the function, if it may end early."""
        return None

    def new_name(self, stem: str) -> str:
        self._names += 1
        return f"{stem}{self._names}"

    def block(self, most: int = 3) -> Lines:
        return [line for lines in self.choose.several(1, min(most, self.size), self.statement) for line in lines]

    @part
    def statement(self) -> Lines:
        forms: list[Callable[[], Lines]] = [self.simple] * (5 + 4 * self._depth)
        if self._depth < self.size:
            forms += [self._branch, self._for_loop, self._for_loop, self._while_loop]
        if self._loops or (self._depth and self.way_out()):
            forms += [self._jump] * 2
        self._depth += 1
        lines = self.choose.among(forms)()
        self._depth -= 1
        return lines

    def _branch(self) -> Lines:
        lines = indented(f"if {self.condition()}:", self.block(2))
        if self.choose.one_in(5):
            lines += indented(f"elif {self.condition()}:", self.block(1))
        return lines + (indented("else:", self.block(2)) if self.choose.one_in(2) else [])

    def _jump(self) -> Lines:
        jumps = ["break", "continue"] * bool(self._loops) + [each for each in [self.way_out()] if each]
        return indented(f"if {self.condition()}:", [self.choose.among(jumps)])

    def _loop(self, header: str, first: Lines, counter: str) -> Lines:
        self.counters.append(counter)
        self._loops += 1
        lines = indented(header, first + self.block())
        self._loops -= 1
        self.counters.pop()
        return lines + (indented("else:", self.block(1)) if self.choose.one_in(8) else [])

    def _for_loop(self) -> Lines:
        counter = self.new_name("k")
        return self._loop(*self.loop_header(counter), counter)

    def _while_loop(self) -> Lines:
        counter = self.new_name("w")
        header = f"while {counter} < {self.choose.among([2, 3, 5])}"
        header += f" and {self.condition()}:" if self.choose.one_in(2) else ":"
        return [f"{counter} = 0", *self._loop(header, [f"{counter} += 1"], counter)]
