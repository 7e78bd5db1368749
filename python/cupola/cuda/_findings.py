"""The lines that make a kernel slow. The backend finds them, and this puts them into words."""

from __future__ import annotations

import ast
import linecache
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import cupola
from cupola.cuda._report import Finding
from cupola.cuda._spills import spills_by_line

_LIBRARY = os.fsencode(os.path.join(os.path.dirname(cupola.__file__), ""))


class _Found(NamedTuple):
    """As compiler/finding.hpp has it."""

    kind: str
    file: bytes
    line: int
    column: int
    size: int
    room: int
    excess: float
    effect: str
    arrays: int

    @property
    def subject(self) -> tuple[Any, ...]:
        """What stays the same in a tuned version, which may access an array from other lines."""
        return (self.kind, self.file, self.line) if self.kind in ("heap", "local") else (self.effect, self.arrays)


def _subscript(file: str, line: int, column: int) -> str:
    """The text of the indexing expression that starts there, or "items"."""
    try:
        nodes = ast.walk(ast.parse("".join(linecache.getlines(file))))
    except (SyntaxError, ValueError):  # The file has been edited.
        return "items"
    here = (node for node in nodes if isinstance(node, ast.Subscript) and node.lineno == line)
    return next((ast.unparse(node) for node in here if node.col_offset == column - 1), "items")


def _describe(found: _Found, file: str) -> str:
    if found.kind == "heap" and found.size:
        return f"an array of {found.size} bytes is on the heap"
    if found.kind == "heap":
        return "an array whose size is known only at run time is on the heap" + (
            f", if it has over {found.room} bytes" if found.room else ""
        )
    if found.kind == "local":
        return f"an array of {found.size} bytes is in local memory, and not in registers"
    access = f"neighbouring threads {found.effect} {_subscript(file, found.line, found.column)}"
    if found.kind == "indirect":
        return f"{access} wherever the data says"
    return f"{access} {found.size} bytes apart, which moves {found.excess:.2g} times the memory that they use"


def _at(file: str, line: int, message: str, size: int, cure: str | None = None) -> Finding:
    return Finding(file, line, linecache.getline(file, line).strip(), message, size, cure)


def _in_words(kind: str, plain: Iterable[_Found], tuned: Iterable[_Found], cure: str | None) -> tuple[Finding, ...]:
    left = {found.subject for found in tuned if found.kind == kind}
    distinct = {(each.file, each.line, each.column, each.effect): each for each in plain if each.kind == kind}
    findings = []
    for _, found in sorted(distinct.items()):
        file = os.fsdecode(found.file)
        findings.append(
            _at(file, found.line, _describe(found, file), found.size, None if found.subject in left else cure)
        )
    return tuple(dict.fromkeys(findings))


def find_accesses(overload: Any, lowered: Any, mapping: str | None, cure: str) -> dict[str, Any]:
    """The fields of a report on accesses. Those that `mapping` coalesces get the `cure`."""

    def find(mapping: str | None) -> list[_Found]:
        return [_Found(*each) for each in overload._find_accesses(lowered, _LIBRARY, mapping)]

    plain = find(None)
    is_tried = mapping is not None and any(found.kind == "uncoalesced" for found in plain)
    grid, block = overload._launch_shape()
    return {
        "uncoalesced": _in_words("uncoalesced", plain, find(mapping) if is_tried else (), cure if is_tried else None),
        "indirect": _in_words("indirect", plain, (), None),
        "launch": None if grid is None else (tuple(grid), tuple(block)),
    }


def find_storage(overload: Any, lowered: Any, is_tuned: bool, spilled_bytes: int) -> dict[str, Any]:
    """The fields of a report on the threads' own memory."""
    listed, cubin = overload._find_storage(lowered, _LIBRARY, tuned=False, with_cubin=spilled_bytes > 0)
    plain, tuned = [_Found(*each) for each in listed], []
    if plain and is_tuned:
        tuned = [_Found(*each) for each in overload._find_storage(lowered, _LIBRARY, tuned=True, with_cubin=False)[0]]
    cure = "tuned" if is_tuned else None
    spills, note = spills_by_line(cubin, spilled_bytes) if spilled_bytes else ({}, "")
    return {
        "heap": _in_words("heap", plain, tuned, cure),
        "local_arrays": _in_words("local", plain, tuned, cure),
        "spills": tuple(
            _at(file, line, f"{stored} bytes stored, {loaded} loaded", stored + loaded)
            for (file, line), (stored, loaded) in sorted(spills.items())
        ),
        "spills_note": note,
    }
