"""Writes a profile in the JSON format of Chrome's traces: a process for the host and for each device."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator
from typing import Any, TextIO

from cupola.cuda._profile.records import Results, title

_Event = dict[str, Any]
_MICROSECOND = 1000
# A viewer takes these for the system's numbers, so they lie above all that Linux gives to threads.
_HOST = 1 << 23
_FIRST_DEVICE = _HOST + 1
_FIRST_STREAM = 1 << 24


def _naming(what: str, name: str, **place: int) -> _Event:
    return {"ph": "M", "name": f"{what}_name", "args": {"name": name}, **place}


def _tracks(results: Results) -> Iterator[_Event]:
    yield _naming("process", "host", pid=_HOST)
    for device in sorted({device for device, _ in results.tracks}):
        yield _naming("process", f"device {device}", pid=_FIRST_DEVICE + device)
    for track, (device, stream) in enumerate(results.tracks):
        name = f"stream {stream:#x}" if stream else "default stream"
        yield _naming("thread", name, pid=_FIRST_DEVICE + device, tid=_FIRST_STREAM + track)


def _slices(results: Results) -> Iterator[_Event]:
    """Work on a device has a slice there, and one on the thread that queued it, with an arrow between them."""
    threads = set()
    for index in range(len(results)):
        number, queued, call, start, duration = results.timeline.record(index)
        label = results.label(number)
        if label.thread not in threads:
            threads.add(label.thread)
            name = results.thread_names.get(label.thread, f"thread {label.thread}")
            yield _naming("thread", name, pid=_HOST, tid=label.thread)
        kind, name = label.kind.name, title(label)
        on_host = {"ph": "X", "pid": _HOST, "tid": label.thread}
        on_host |= {"ts": queued / _MICROSECOND, "dur": call / _MICROSECOND}
        if label.track is None:
            yield on_host | {"cat": kind, "name": f"{kind.replace('_', ' ')}: {name}"}
            continue
        yield on_host | {"cat": "queue", "name": f"queue: {name}", "bind_id": index + 1, "flow_out": True}
        details = {"grid": label.grid, "block": label.block, "bytes": label.bytes}
        yield {
            "ph": "X",
            "pid": _FIRST_DEVICE + results.tracks[label.track][0],
            "tid": _FIRST_STREAM + label.track,
            "ts": start / _MICROSECOND,
            "dur": duration / _MICROSECOND,
            "cat": kind,
            "name": name,
            "bind_id": index + 1,
            "flow_in": True,
            "args": {key: value for key, value in details.items() if value},
        }


def write_trace(results: Results, file: TextIO) -> None:
    """It holds one event at a time."""
    encode = json.JSONEncoder(separators=(",", ":")).encode
    file.write('{"displayTimeUnit":"ns","traceEvents":[')
    for index, event in enumerate(itertools.chain(_tracks(results), _slices(results))):
        file.write((",\n" if index else "\n") + encode(event))
    file.write("\n]}\n")
