"""Reads from the listing of machine code on which lines the assembler has spilled registers."""

from __future__ import annotations

import re

from cupola.cuda._disassemble import disassemble

_PLACE = re.compile(r'\s*//## File "(.*?)", line (\d+)')
_SPILL = re.compile(r'\b(STL|LDL)(\S*) .*\(\*"SpillRefill"\*\)')
_WIDTHS = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "128": 16}


def spills_by_line(cubin: bytes) -> tuple[dict[tuple[str, int], list[int]], str]:
    """The bytes that each file and line stores and loads; or else nothing, and why that is not known."""
    try:
        listing = disassemble(cubin)
    except RuntimeError as error:
        return {}, f"their lines are not known: {error}"
    spills: dict[tuple[str, int], list[int]] = {}
    place, is_inner = ("", 0), True
    for text in listing.splitlines():
        # The lines that an inlined one was called from follow it.
        if (mark := _PLACE.match(text)) and is_inner:
            place = mark[1], int(mark[2])
        is_inner = not mark
        if spill := _SPILL.search(text):
            width = next((_WIDTHS[part] for part in spill[2].split(".") if part in _WIDTHS), 4)
            spills.setdefault(place, [0, 0])[spill[1] == "LDL"] += width
    return spills, "" if spills else "their lines are not known: this CUDA toolkit does not mark spills in machine code"
