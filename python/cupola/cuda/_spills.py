"""Reads from the listing of machine code on which lines the assembler has spilled registers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from cupola.cuda._disassemble import disassemble

_PLACE = re.compile(r'\s*//## File "(.*?)", line (\d+)')
_IN_FRAME = re.compile(r"\b(STL|LDL)(\S*) .*\[R1(?:\+(0x\w+))?\]")
_WIDTHS = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "128": 16}


class _Access(NamedTuple):
    offset: int
    width: int
    is_load: bool
    place: tuple[str, int]


def _accesses_of_frame(listing: str) -> Iterator[_Access]:
    place, is_inner = ("", 0), True
    for text in listing.splitlines():
        # The lines that an inlined one was called from follow it.
        if (mark := _PLACE.match(text)) and is_inner:
            place = mark[1], int(mark[2])
        is_inner = not mark
        if found := _IN_FRAME.search(text):
            width = next((_WIDTHS[part] for part in found[2].split(".") if part in _WIDTHS), 4)
            yield _Access(int(found[3] or "0", 16), width, found[1] == "LDL", place)


def spills_by_line(cubin: bytes, total: int) -> tuple[dict[tuple[str, int], list[int]], str]:
    """The bytes that each file and line stores and loads; or else nothing, and why that is not known.

    Spills lie behind the kernel's own arrays in its frame, so they are the last accesses that add up to `total` bytes.
    """
    try:
        listing = disassemble(cubin)
    except RuntimeError as error:
        return {}, f"their lines are not known: {error}"
    spills: dict[tuple[str, int], list[int]] = {}
    for access in sorted(_accesses_of_frame(listing), reverse=True):
        if total > 0:
            spills.setdefault(access.place, [0, 0])[access.is_load] += access.width
            total -= access.width
    return spills, ""
