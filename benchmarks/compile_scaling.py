"""Measure how compile time and memory grow with the program, and what threads and the disk cache save.

    python compile_scaling.py [--largest LINES]

"to PTX" is Cupola's own share; "to cubin" adds NVIDIA's assembler. Each program is compiled in a process of its own.
Only the row of the cache hit needs a device.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from cupola import cuda

SIGNATURE = "void(float32[::1], float32[::1])"
TARGET = (9, 0)


def define(lines: list[str]) -> Any:
    scope = {"cuda": cuda, "f32": np.float32}
    exec("\n".join(lines), scope)
    return scope["kernel"]


def kernel_with(body: list[str]) -> list[str]:
    return ["def kernel(a, out):", "    i = cuda.grid(1)", "    x = a[i]", *body, "    out[i] = x"]


def device_function(number: int, value: str) -> list[str]:
    return ["@cuda.jit(device=True)", f"def step{number}(x):", f"    return {value} * f32(0.5) + f32({number})"]


def sibling_functions(count: int) -> list[str]:
    functions = [line for n in range(count) for line in device_function(n, "x")]
    return functions + kernel_with([f"    x = step{n}(x)" for n in range(count)])


def nested_functions(count: int) -> list[str]:
    functions = [line for n in range(count) for line in device_function(n, f"step{n - 1}(x)" if n else "x")]
    return functions + kernel_with([f"    x = step{count - 1}(x)"])


def straight_lines(count: int) -> list[str]:
    return kernel_with([f"    x = x * f32(0.5) + a[i + {n}]" for n in range(count)])


def branching_lines(count: int) -> list[str]:
    return kernel_with([f"    if x > a[i + {n}]:\n        out[i + {n}] = x = x * f32(0.5)" for n in range(count // 2)])


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1e3


def peak_megabytes() -> float:
    """Unlike getrusage, this does not count what the parent process used."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure_program(make: Callable[[int], list[str]], count: int) -> str:
    cuda.compile_cubin(define(straight_lines(1)), SIGNATURE, cc=TARGET)
    kernel = define(make(count))
    before = peak_megabytes()
    to_ptx = milliseconds(lambda: cuda.compile_ptx(kernel, SIGNATURE, cc=TARGET))
    megabytes = peak_megabytes() - before
    to_cubin = milliseconds(lambda: cuda.compile_cubin(define(make(count)), SIGNATURE, cc=TARGET))
    return f"{make.__name__:20}{count:8}{to_ptx:12.1f}{megabytes:12.1f}{to_cubin:14.1f}"


def measure_threads(threads: int, kernels: int = 32) -> float:
    """Kernels compiled to cubin per second."""
    functions = [define(straight_lines(40 + n)) for n in range(kernels)]
    with ThreadPoolExecutor(threads) as pool:
        elapsed = milliseconds(lambda: list(pool.map(lambda f: cuda.compile_cubin(f, SIGNATURE, cc=TARGET), functions)))
    return kernels / elapsed * 1e3


def first_calls() -> list[float]:
    """The time of each first call of ten kernels, in milliseconds."""
    cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = 0
    a, out = cuda.to_device(np.ones(512, np.float32)), cuda.device_array(512, np.float32)
    kernels = [cuda.jit(define(straight_lines(10 + n))) for n in range(10)]
    return [milliseconds(lambda kernel=kernel: kernel[1, 256](a, out)) for kernel in kernels]


def in_new_process(function: Callable[..., Any], *args: Any) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, args)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--largest", type=int, default=10_000, help="the most lines, and ten times the most functions")
    largest = parser.parse_args().largest
    measure_threads(8, kernels=8)
    for threads in 1, 2, 4, 8:
        print(f"{threads} threads: {measure_threads(threads):.0f} kernels per second", flush=True)

    with tempfile.TemporaryDirectory() as os.environ["CUPOLA_CACHE_DIR"]:
        for outcome in "miss", "hit":
            first, *later = in_new_process(first_calls)
            print(f"cache {outcome}: first kernel {first:.1f} ms, later kernels {statistics.median(later):.1f} ms")

    print(f"{'program':20}{'size':>8}{'to PTX ms':>12}{'to PTX MB':>12}{'to cubin ms':>14}")
    for make, most in (
        (sibling_functions, largest // 10),
        (nested_functions, largest // 10),
        (straight_lines, largest),
        (branching_lines, largest),
    ):
        for count in most // 100, most // 10, most:
            print(in_new_process(measure_program, make, count), flush=True)


if __name__ == "__main__":
    main()
