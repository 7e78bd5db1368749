"""What `kernel.report()` gives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

_CURES = {
    "tuned": "the tuned version, which is in use, cures this",
    "remapped": "remapping, which is in use, cures this",
    "expected": "remapping is expected to cure this, once the kernel is tuned",
}


class Finding(NamedTuple):
    """Something that costs time, and its place in the source.

    Attributes:
        source: The text of the line.
        bytes: An array's size, or 0 if that varies; what a line spills and reloads; the distance between two threads.
        cure: "remapped" or "tuned" if the version in use is rid of it, "expected" if remapping should be, or None.
    """

    file: str
    line: int
    source: str
    message: str
    bytes: int
    cure: str | None = None

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else "on no line of its own"
        return "\n  ".join(filter(None, [f"{place}: {self.message}", self.source, _CURES.get(self.cure or "")]))


def _on_lines(count: int) -> str:
    return f"on {count} line{'s' * (count != 1)}"


def _listed(findings: Sequence[Finding]) -> list[str]:
    return [line for finding in findings for line in str(finding).split("\n")]


class Report(NamedTuple):
    """What a kernel uses of the device, and the lines that make it slow. Printing it gives a table."""

    name: str
    signature: tuple[Any, ...]
    registers: int
    spill_store_bytes: int
    spill_load_bytes: int
    local_bytes: int
    shared_bytes: int
    max_threads_per_block: int
    block: int
    blocks_per_multiprocessor: int
    occupancy: float
    widenings: list[tuple[str, int, str]]
    remapped: bool = False  # A report that an earlier release has pickled may lack this and the rest.
    tuning: tuple[str, ...] = ()
    heap: tuple[Finding, ...] = ()
    local_arrays: tuple[Finding, ...] = ()
    spills: tuple[Finding, ...] = ()
    spills_note: str = ""
    uncoalesced: tuple[Finding, ...] = ()
    indirect: tuple[Finding, ...] = ()
    launch: tuple[tuple[int, ...], tuple[int, ...]] | None = None
    tile_plan: tuple[str, ...] = ()

    def _rows(self) -> Iterator[tuple[str, object, Sequence[str]]]:
        """Each label, its value, and the lines below it."""
        yield "registers per thread", self.registers, ()
        spilled = f"{self.spill_store_bytes} bytes stored, {self.spill_load_bytes} loaded"
        yield "spills", spilled, [self.spills_note] if self.spills_note else _listed(self.spills)
        yield "local memory", f"{self.local_bytes} bytes per thread", _listed(self.local_arrays)
        shared = f"{self.shared_bytes} bytes per block"
        occupancy = f"{self.occupancy:.0%} with blocks of {self.block} threads"
        if self.tile_plan:
            yield "shared memory", shared, ()
            yield "occupancy", occupancy, ()
            yield "tiles", self.tile_plan[0], self.tile_plan[1:]
            return
        yield "static shared memory", shared, ()
        yield "largest block", f"{self.max_threads_per_block} threads", ()
        yield "occupancy", occupancy, ()
        widenings = [f"{file}:{line}: {text}" for file, line, text in self.widenings]
        yield "float32 widened", _on_lines(len(widenings)), widenings
        launch = ", with grid {} and block {}".format(*self.launch) if self.launch else ", in a typical launch"
        for label, findings, setting in [
            ("heap temporaries", self.heap, ""),
            ("uncoalesced accesses", self.uncoalesced, launch),
            ("indirect accesses", self.indirect, ""),
        ]:
            if findings:
                yield label, _on_lines(len({each[:2] for each in findings})) + setting, _listed(findings)
        yield "remapped", "yes" if self.remapped else "no", self.tuning

    def __str__(self) -> str:
        lines = [f"{self.name}({', '.join(map(str, self.signature))})"]
        for label, value, details in self._rows():
            lines += [f"  {label:22}{value}", *(f"    {line}" for line in details)]
        return "\n".join(lines)
