"""Has NVIDIA's assembler judge the code of the language's operations, for each type, address space, target and option.

    PYTHONPATH=tools python -m judges.assembler [--sample N] [TYPE...]

It uses the first toolkit that Cupola finds, so the wheels of another go at the front of PYTHONPATH.
"""

from __future__ import annotations

import argparse
import cmath
import itertools
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from cupola import cuda, errors, types
from cupola.bindings import nvjitlink
from cupola.compiler import lower

from judges.verdict import define, refusal

TYPES = "boolean int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64".split()
TYPES += "complex32 complex64 complex128 f8E4M3FN f8E5M2".split()
# With the first release that has each. 10.1 was renamed 11.0.
TARGETS = {(7, 5): 120, (8, 0): 120, (8, 6): 120, (8, 7): 120, (8, 9): 120, (9, 0): 120, (10, 0): 128, (10, 3): 129}
TARGETS |= {(11, 0): 130, (12, 0): 128, (12, 1): 129}
OPTIONS: list[dict[str, Any]] = [
    {"fastmath": fastmath, **mode}
    for mode in ({}, {"debug": True, "opt": False}, {"lto": True})
    for fastmath in (False, True)
]

_VALUES = [
    *(f"x {operator} y" for operator in "+ - * / // % ** & | ^ << >> < <= == !=".split()),
    *(f"{function}(x)" for function in "- ~ abs bool round cuda.popc cuda.clz cuda.brev cuda.ffs cuda.cbrt".split()),
    *(
        f"math.{name}(x)"
        for name in "sqrt exp exp2 log log2 log10 sin tanh erf gamma floor ceil trunc isnan isinf".split()
    ),
    *(
        f"{name}(x, y)"
        for name in "min max math.hypot math.copysign math.fmod math.nextafter np.maximum np.fmin".split()
    ),
    *(f"types.{name}(x)" for name in TYPES),
    *(f"cuda.fp16.{name}(x, y)" for name in "hadd hmul hdiv hmax hlt".split()),
    *(f"cuda.bf16.{name}(x, y)" for name in "hadd hmul hdiv hmax hmin_nan hlt hgeu".split()),
    *(
        f"cuda.{module}.{name}(x)"
        for module in ("fp16", "bf16")
        for name in "hneg habs hexp hrcp hrsqrt hsin htanh".split()
    ),
    *(
        "x * y + x",
        "cuda.fma(x, y, x)",
        "x if i & 1 else y",
        "cmath.sqrt(x)",
        "i",
        "i * 0.5",
        "np.float32(i)",
        "np.uint8(i)",
    ),
    *(
        "cuda.shfl_sync(-1, x, 1)",
        "cuda.shfl_xor_sync(-1, x, 1)",
        "cuda.match_any_sync(-1, x)",
        "cuda.ballot_sync(-1, x)",
    ),
    *("cuda.syncthreads_count(x)", "cuda.ldcg(g, i)", "cuda.ldcs(g, i)", "g[:n].sum()", "(g[:n] + g[1 : n + 1]).max()"),
]
_ATOMICS = "add sub min max nanmax exch and_ xor inc".split()
_SPACES = "g s own either".split()
_STATEMENTS = [
    *(f"g[i + {position}] = {value}" for position, value in enumerate(_VALUES)),
    *(f"g[i] = cuda.atomic.{name}({space}, i & 31, x)" for name in _ATOMICS for space in _SPACES),
    *(f"cuda.atomic.{name}({space}, n, y)" for name in _ATOMICS for space in ("g", "s")),
    *(f"g[i] = cuda.atomic.cas({space}, n, x, y)" for space in _SPACES),
    *(f"{space}[i & 15] = {space}[(i + n) & 15]; {space}[n] = x" for space in _SPACES),
    *(f"cuda.vector.store({space}, 4, cuda.vector.load(g, 8 * i, 4, alignment=16), alignment=16)" for space in _SPACES),
    *(
        "s[i] += s[i + 16]; s[i] += s[i + 8]",
        "g[i] += g[i + 16]; g[i] += g[i + 8]",
        "g[i] = fixed[n]",
        "cuda.stcg(g, i, x)",
    ),
    *(
        "print(x)",
        "assert x != y",
        "cuda.nanosleep(n)",
        "cuda.threadfence()",
        "cuda.syncwarp()",
        "cuda.cg.this_grid().sync()",
    ),
]
_KERNEL = """
def kernel(g, n):
    i = cuda.grid(1)
    s, own = cuda.shared.array(64, g.dtype, 16), cuda.local.array(16, g.dtype, 16)
    fixed, either = cuda.const.array_like(TABLE), s if n & 1 else g if n & 2 else own
    x, y = g[i], g[i + 1]
    {}
    g[0], g[1] = own[n], s[n]
"""
_LINKED = cuda.CUSource("__device__ void unused() {}")


def _kernel(statements: list[str]) -> Callable[..., None]:
    source = _KERNEL.format("\n    ".join(statements))
    return define(source, cuda=cuda, types=types, cmath=cmath, TABLE=np.arange(8, dtype=np.int8))["kernel"]


def _is_in_language(statement: str, signature: tuple[Any, ...], cc: tuple[int, int]) -> bool:
    try:
        lower(_kernel([statement]), signature, cc=cc)
    except errors.TypingError:
        return False
    return True


def _objection(statements: list[str], signature: tuple[Any, ...], cc: tuple[int, int], options: dict[str, Any]) -> str:
    """What stops the statements from being assembled, for the first that is enough to."""
    try:
        if options.get("lto"):
            cuda.jit(signature, cc=cc, link=[_LINKED], cache=False, **options)(_kernel(statements))
        else:
            cuda.compile_cubin(_kernel(statements), signature, cc=cc, **options)
    except Exception as error:
        halves = (statements[: len(statements) // 2], statements[len(statements) // 2 :]) if len(statements) > 1 else ()
        found = (_objection(half, signature, cc, options) for half in halves)
        return next(filter(None, found), f"{statements[:3]}: {refusal(error)}")
    return ""


def main() -> int:
    parser = argparse.ArgumentParser(prog="judges.assembler", description=__doc__)
    parser.add_argument("types", nargs="*", default=TYPES)
    parser.add_argument("--sample", type=int, help="try only so many pairs of a target and options for each type")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    major, minor = nvjitlink.version()
    targets = [cc for cc, release in TARGETS.items() if release <= 10 * major + minor]
    # Each step moves on in both lists, and after all the targets by one more option.
    pairs = [(cc, OPTIONS[(i + turn) % len(OPTIONS)]) for turn in range(len(OPTIONS)) for i, cc in enumerate(targets)]
    turns, tried, refused = itertools.cycle(pairs), 0, 0
    for name in arguments.types:
        signature = getattr(types, name)[::1], types.int32
        statements = {
            cc: [each for each in _STATEMENTS if _is_in_language(each, signature, cc)] for cc in ((7, 5), (8, 0))
        }
        for cc, options in itertools.islice(turns, arguments.sample or len(pairs)):
            objection = _objection(statements[min(cc, (8, 0))], signature, cc, options)
            tried, refused = tried + 1, refused + bool(objection)
            if objection:
                print(f"{name}, {cc}, {options}: {objection}", flush=True)
    print(f"nvJitLink {major}.{minor}: tried {tried}, refused {refused}")
    return int(refused > 0)


if __name__ == "__main__":
    sys.exit(main())
