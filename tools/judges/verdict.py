"""What a judge says of a program."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np


class Verdict(NamedTuple):
    """A program is undecided if the judge refuses it, or gives two answers."""

    outcome: Literal["agreed", "undecided", "mismatch"]
    detail: str = ""


def define(source: str, **names: Any) -> dict[str, Any]:
    """Runs a program's definitions, and gives its names."""
    scope = {"__name__": "generated", "math": math, "np": np, **names}
    exec(compile(source, "<generated>", "exec"), scope)
    return scope


def refusal(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:600]


def run_both(program: Any, judge: Callable[[Any], Any], cupola: Callable[[Any], Any]) -> list[Any] | Verdict:
    """The judge's result and Cupola's, or the verdict if one of them refuses the program."""
    results: list[Any] = []
    for run in (judge, cupola):
        try:
            results.append(run(program))
        except Exception as error:
            return Verdict("mismatch" if results else "undecided", refusal(error))
    return results
