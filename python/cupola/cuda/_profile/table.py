"""The table that a profile prints."""

from __future__ import annotations

from collections.abc import Sequence

from cupola.cuda._profile.records import Results, Total, title

_HEADINGS = {
    "kernel": "kernels",
    "graph": "graphs",
    "copy": "copies",
    "fill": "fills",
    "typing": "compilation: typing",
    "compile": "compilation: code",
    "cache_hit": "compilation: cache hits",
}
_COLUMNS = ("", "calls", "total", "mean", "longest", "bytes", "rate")


def _scaled(number: float, units: Sequence[str]) -> str:
    """To three digits, in the first of the units that can hold it. Each is a thousand times the one before."""
    while number >= 999.5 and len(units) > 1:
        number, units = number / 1000, units[1:]
    return f"{number:.{3 if number < 999.5 else len(str(round(number)))}g} {units[0]}"


def _time(seconds: float) -> str:
    return _scaled(seconds * 1e6, ("us", "ms", "s"))


def _size(size: float) -> str:
    return _scaled(size, ("B", "kB", "MB", "GB", "TB"))


def _row(total: Total) -> list[str]:
    times = map(_time, (total.duration, total.duration / total.calls, total.longest))
    moved = [_size(total.bytes), f"{_size(total.bytes / total.duration)}/s"] if total.bytes and total.duration else []
    return [f"  {title(total)}", str(total.calls), *times, *moved]


def as_table(results: Results) -> str:
    totals = results.totals()
    rows: list[Sequence[str]] = []
    for kind, heading in _HEADINGS.items():
        if own := [total for total in totals if total.kind == kind]:
            rows.append([heading, str(sum(each.calls for each in own)), _time(sum(each.duration for each in own))])
            rows += map(_row, own)
    lines = [f"profile of {_time(results.duration)}" + ("" if rows else ": no kernels, copies or compilation")]
    if rows:
        rows.insert(0, _COLUMNS[: max(map(len, rows))])
        widths = [max(len(row[column]) for row in rows if column < len(row)) for column in range(len(rows[0]))]
        lines += ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    if dropped := results.timeline.dropped:
        lines.append(f"{dropped} of these have no record, and are not in a trace: raise max_records to keep them")
    if untimed := results.timeline.untimed:
        lines.append(f"{untimed} more could not be timed: they had not ended, or their device failed or was reset")
    return "\n".join(lines)
