"""Runs one function as a kernel with `numpy_rules=True`, and under CPython with NumPy 2."""

from __future__ import annotations

import warnings
from types import SimpleNamespace
from typing import Any

import numpy as np
from cupola import cuda

from judges.numpy_judge import Program
from judges.verdict import Verdict, define, run_both


def _run_with_numpy(program: Program) -> Any:
    names = define(program.source, cuda=SimpleNamespace(jit=lambda **options: lambda function: function))
    arguments = names["arguments"]()
    with warnings.catch_warnings(action="error"), np.errstate(over="ignore"):
        names["kernel"](*arguments)
    return arguments[0]


def _run_with_cupola(program: Program) -> Any:
    names = define(program.source, cuda=cuda)
    arguments = names["arguments"]()
    cuda.jit(names["kernel"], cache=False, numpy_rules=True)[1, 1](*arguments)
    return arguments[0]


def judge(program: Program) -> Verdict:
    if isinstance(results := run_both(program, _run_with_numpy, _run_with_cupola), Verdict):
        return results
    (values, kinds, integers), (own_values, own_kinds, own_integers) = results
    # A product and a sum may be fused, and so round once.
    is_same = (
        (kinds == own_kinds) & (integers == own_integers) & np.isclose(own_values, values, 2e-3, 1e-6, equal_nan=True)
    )
    for slot in np.flatnonzero(~is_same):
        found = f"{own_values[slot]} of kind {own_kinds[slot]}, not {values[slot]} of kind {kinds[slot]}"
        return Verdict("mismatch", f"slot {slot} has {found}")
    return Verdict("agreed")
