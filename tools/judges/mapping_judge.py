"""Runs a kernel as it is written, and under several mappings. They must give the same bits and the same exception."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np
from cupola import cuda

from judges.verdict import Verdict, define, refusal


class Program(NamedTuple):
    """Source that defines `kernel`, `arguments`, and `shapes`: the grids and blocks of its launches.

    Each mapping is the text of one or the number of a candidate, with whether its code knows the launch's sizes.
    """

    source: str
    mappings: list[tuple[str | int, bool]]

    def __str__(self) -> str:
        return f"{self.source}# {self.mappings}\n"


def _run(kernel: Any, names: dict[str, Any]) -> list[Any]:
    results: list[Any] = []
    for grid, block in names["shapes"]:
        arguments = [cuda.to_device(each) if isinstance(each, np.ndarray) else each for each in names["arguments"]()]
        try:
            kernel[grid, block](*arguments)
            cuda.synchronize()
        except ValueError as error:
            results.append(re.sub(r".*tid", "tid", str(error)))
        results += [each.copy_to_host().tobytes() for each in arguments if cuda.is_cuda_array(each)]
    return results


def judge(program: Program) -> Verdict:
    names = define(program.source, cuda=cuda)
    kernel = cuda.jit(names["kernel"], cache=False, boundscheck=names["boundscheck"])
    try:
        wanted = _run(cuda.jit(names["kernel"], cache=False, remap=False), names)
    except Exception as error:
        return Verdict("undecided", refusal(error))
    _run(kernel, names)
    (overload,) = kernel.overloads.values()
    obstacle, *_, candidates = overload._survey(overload._build.lowering.lowered)
    if names["is_racy"]:
        return Verdict("agreed") if obstacle else Verdict("mismatch", "threads that talk have been found not to")
    if obstacle:
        return Verdict("undecided", obstacle)
    for choice, is_exact in program.mappings:
        mapping = candidates[choice % len(candidates)] if isinstance(choice, int) else choice
        overload._impose(mapping, is_exact)
        try:
            found = _run(kernel, names)
        except Exception as error:
            if "cannot be remapped" in str(error):  # The proof may need the sizes.
                continue
            return Verdict("mismatch", f"{mapping}, {is_exact}: {refusal(error)}")
        if found != wanted:
            places = [place for place, pair in enumerate(zip(found, wanted, strict=False)) if pair[0] != pair[1]]
            return Verdict("mismatch", f"{mapping}, {is_exact}: results {places} differ")
    return Verdict("agreed")
