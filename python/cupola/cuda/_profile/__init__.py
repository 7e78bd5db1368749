"""`with cuda.profile():`, which tells where the time of a block goes."""

from __future__ import annotations

import operator
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

from cupola import _core
from cupola.cuda._profile.records import Record, Results, Total
from cupola.cuda._profile.table import as_table
from cupola.cuda._profile.trace import write_trace

__all__ = ["Profile", "Record", "Total", "profile"]


class Profile:
    """What `cuda.profile()` gives. It has its results once its block has ended, and printing it gives their table."""

    def __init__(self, trace: Path | None, file: TextIO | None, quiet: bool, max_records: int) -> None:
        self._trace, self._file, self._quiet, self._max_records = trace, file, quiet, max_records
        self._results: Results | None = None

    def __enter__(self) -> Profile:
        self._recording = _core._Profile(self._max_records)
        self._results = None
        self._threads = _thread_names()
        return self

    def __exit__(self, raised: type[BaseException] | None, error: BaseException | None, _: Any) -> None:
        # After Ctrl-C, the work may be what never ends.
        timeline = self._recording.finish(wait=raised is None or issubclass(raised, Exception))
        self._results = Results(timeline, self._threads | _thread_names())
        if not self._quiet:
            print(self, file=self._file)
        try:
            if self._trace is not None:
                self.save(self._trace)
        except OSError as failure:
            if error is None:
                raise
            error.add_note(f"The profile's trace could not be saved: {failure}")

    def _finished(self) -> Results:
        if self._results is None:
            raise RuntimeError("a profile has no results until its `with` block has ended")
        return self._results

    @property
    def records(self) -> Sequence[Record]:
        """Each launch, copy, fill and compilation, in the order in which they were asked for."""
        return self._finished()

    @property
    def totals(self) -> list[Total]:
        """The sums for each kind and name, the longest first. They count the dropped records too."""
        return self._finished().totals()

    @property
    def duration(self) -> float:
        """The seconds from the start of the block until its work had ended."""
        return self._finished().duration

    @property
    def dropped(self) -> int:
        """How many records came after the first `max_records`."""
        return int(self._finished().timeline.dropped)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the records as a trace in Chrome's JSON format, which Perfetto opens."""
        results = self._finished()
        with Path(path).expanduser().open("w", encoding="utf-8") as file:
            write_trace(results, file)

    def __str__(self) -> str:
        return "<a profile that has not ended>" if self._results is None else as_table(self._results)


def _thread_names() -> dict[int | None, str]:
    return {thread.native_id: thread.name for thread in threading.enumerate()}


def profile(
    trace: str | os.PathLike[str] | None = None,
    *,
    file: TextIO | None = None,
    quiet: bool = False,
    max_records: int = 1_000_000,
) -> Profile:
    """A `with` block that prints the time of its kernels, copies and compilations, on all threads and devices.

    Its end waits for that work. A process has one such block open at a time.

    Args:
        trace: Where to save a trace for Perfetto.
        file: Where to print, if not to `sys.stdout`.
        quiet: Print nothing.
        max_records: The most records to keep. Further work counts in the totals alone.
    """
    if not 0 <= operator.index(max_records) < 2**32:
        raise ValueError(f"max_records must be from 0 to 2**32 - 1, not {max_records}")
    path = None if trace is None else Path(trace).expanduser().absolute()
    if path is not None and not path.parent.is_dir():
        raise FileNotFoundError(f"the trace cannot be saved, since there is no folder {str(path.parent)!r}")
    if path is not None and path.is_dir():
        raise IsADirectoryError(f"trace must name a file, and {str(path)!r} is a folder")
    return Profile(path, file, quiet, operator.index(max_records))
