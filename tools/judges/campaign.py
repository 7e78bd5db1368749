"""Judges the programs of a range of seeds. The exit status is 1 if Cupola got one wrong."""

from __future__ import annotations

import argparse
import collections
import concurrent.futures
import functools
import gc
import importlib
import multiprocessing
import os
import time
import warnings
from types import ModuleType
from unittest import mock

from judges.choices import Choices, shrink
from judges.verdict import Verdict

_KINDS = {
    "scalars": ("scalar_programs", "numba_judge"),
    "arrays": ("array_programs", "numpy_judge"),
    "types": ("typed_programs", "promotion_judge"),
    "grids": ("grid_programs", "mapping_judge"),
    "tiles": ("tile_programs", "tile_judge"),
}


@functools.cache
def _load(kind: str) -> list[ModuleType]:
    warnings.simplefilter("ignore")
    gc.set_threshold(100_000)  # Numba-CUDA would spend a third of its time collecting.
    return [importlib.import_module(f"judges.{name}") for name in _KINDS[kind]]


def try_seed(kind: str, shrinking: bool, seed: int) -> Verdict:
    """For a mismatch, the detail holds the program too.

    Only without its checks does the CPU device get a GPU's very code, with 32-bit indices. So odd seeds run without
    them, unless a level has been set.
    """
    checks = os.environ.get("CUPOLA_CPU_CHECKS") or ("off" if seed % 2 else "memory")
    with mock.patch.dict(os.environ, CUPOLA_CPU_CHECKS=checks):
        return _judge_seed(kind, shrinking, seed)


def _judge_seed(kind: str, shrinking: bool, seed: int) -> Verdict:
    generator, judge = _load(kind)
    choices = Choices(seed)
    program = generator.generate(choices)
    verdict = judge.judge(program)
    if verdict.outcome != "mismatch":
        return verdict
    if shrinking:
        program = shrink(choices.tree, generator.generate, lambda each: judge.judge(each).outcome == "mismatch")
        verdict = judge.judge(program)
    return Verdict("mismatch", f"{verdict.detail}\n{program}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="judges", description=__doc__)
    parser.add_argument("kind", choices=_KINDS)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="how many seeds to try")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop early after this long")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes to use")
    parser.add_argument("--failures", type=int, default=3, help="stop early after so many mismatches")
    parser.add_argument("--no-shrink", action="store_true")
    parser.add_argument("--undecided", action="store_true", help="show why the judge gave no verdict")
    options = parser.parse_args()

    tally: collections.Counter[str] = collections.Counter(agreed=0, undecided=0, mismatch=0)
    seeds, start = range(options.seed, options.seed + options.count), time.monotonic()
    work = functools.partial(try_seed, options.kind, not options.no_shrink)
    pool = concurrent.futures.ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn"))
    for seed, verdict in zip(seeds, pool.map(work, seeds, chunksize=4), strict=True):
        tally[verdict.outcome] += 1
        if verdict.outcome == "mismatch" or (options.undecided and verdict.outcome == "undecided"):
            print(f"seed {seed}, {verdict.outcome}: {verdict.detail}", flush=True)
        if tally["mismatch"] >= options.failures or time.monotonic() - start > options.seconds:
            break
    pool.shutdown(cancel_futures=True)
    print(*(f"{outcome} {count}," for outcome, count in tally.items()), f"in {time.monotonic() - start:.0f} s")
    return int(tally["mismatch"] > 0)
