"""The results of a profile, as Python objects that are made when they are asked for."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

_Sizes = tuple[int, int, int]
_SECOND = 1e9


class Record(NamedTuple):
    """One piece of work. Times are in seconds from the start of the profile.

    Attributes:
        kind: "kernel", "graph", "copy" or "fill" on a device; "typing", "compile" or "cache_hit" on the host.
        name: For a copy, its direction.
        tuned: Whether it ran or made a tuned version.
        queued: When the host asked for it.
        stream: The stream's handle, or 0 for the default stream.
        thread: The `native_id` of the thread that asked for it.
    """

    kind: str
    name: str
    tuned: bool
    start: float
    duration: float
    queued: float
    bytes: int
    grid: _Sizes | None
    block: _Sizes | None
    device: int | None
    stream: int | None
    thread: int


class Total(NamedTuple):
    """All the work that has one kind, name and `tuned`. Times are in seconds."""

    kind: str
    name: str
    tuned: bool
    calls: int
    duration: float
    shortest: float
    longest: float
    bytes: int


class Label(NamedTuple):
    """What many records have in common."""

    kind: Any
    name: str
    tuned: bool
    bytes: int
    grid: _Sizes | None
    block: _Sizes | None
    thread: int
    track: int | None


def title(of: Label | Total) -> str:
    return f"{of.name} (tuned)" if of.tuned else of.name


class Results(Sequence[Record]):
    """The records of a profile."""

    def __init__(self, timeline: Any, thread_names: Mapping[int | None, str]) -> None:
        self.timeline = timeline
        self.thread_names = thread_names
        self.duration: float = timeline.duration / _SECOND
        self.tracks: list[tuple[int, int]] = timeline.tracks()
        self.label = functools.lru_cache(4096)(lambda index: Label(*timeline.label(index)))

    def totals(self) -> list[Total]:
        totals = [
            Total(kind.name, name, tuned, calls, time / _SECOND, shortest / _SECOND, longest / _SECOND, size)
            for kind, name, tuned, calls, time, shortest, longest, size in self.timeline.totals()
        ]
        return sorted(totals, key=lambda total: -total.duration)

    def __len__(self) -> int:
        return len(self.timeline)

    def __getitem__(self, index: Any) -> Any:
        try:
            chosen = range(len(self))[index]
        except IndexError:
            raise IndexError(f"there is no record {index}: the profile has {len(self)}") from None
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        label, queued, _, start, duration = self.timeline.record(chosen)
        kind, name, tuned, size, grid, block, thread, track = self.label(label)
        device, stream = (None, None) if track is None else self.tracks[track]
        times = start / _SECOND, duration / _SECOND, queued / _SECOND
        return Record(kind.name, name, tuned, *times, size, grid, block, device, stream, thread)

    def __repr__(self) -> str:
        return f"<{len(self)} records of a profile>"
