"""Shows whether long use leaves host and device memory flat. Exits with 1 if either grows.

python benchmarks/soak.py [--cycles 1000000] [--kernels 10000] [--threads 1]
"""

import argparse
import gc
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from cupola import cuda

ROUNDS = 10
# Allocators take memory in steps, and the host's does so for each thread, so some growth is not a leak.
ALLOWED_MB = 8
ALLOWED_MB_PER_THREAD = 1


@cuda.jit
def fill(values, value):
    values[cuda.grid(1)] = value


def allocate_launch_free(number: int) -> None:
    values = cuda.device_array(32 * (1 + number % 64), np.int64)
    fill[1, 32](values, number)
    if number % 1000 == 0:
        assert values[31] == number


def compile_launch_drop(number: int) -> None:
    @cuda.jit(cache=False)
    def unique(values):
        values[0] = number

    values = cuda.device_array(1, np.int64)
    unique[1, 1](values)
    assert values[0] == number


def used_mb() -> np.ndarray:
    """The process's resident memory and the device's allocated memory."""
    gc.collect()
    cuda.synchronize()
    free, total = cuda.current_context().get_memory_info()
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    return np.array([resident, total - free]) / 1e6


def soak(step: Callable[[int], None], count: int, threads: int) -> bool:
    """Runs `step` `count` times. Growth is measured from the end of the first tenth, which warms the caches."""

    def run(numbers: range) -> None:
        for number in numbers:
            step(number)

    start, samples = time.perf_counter(), []
    with ThreadPoolExecutor(threads) as pool:
        for part in range(ROUNDS):
            numbers = range(part * count // ROUNDS, (part + 1) * count // ROUNDS)
            list(pool.map(run, [numbers[first::threads] for first in range(threads)]))
            samples.append(used_mb())
    host, device = samples[-1] - samples[0]
    elapsed = time.perf_counter() - start
    print("  host MB after each tenth:", *(f"{sample[0]:.0f}" for sample in samples))
    print(f"{step.__name__} x {count:,}: host {host:+.1f} MB, device {device:+.1f} MB, in {elapsed:.0f} s", flush=True)
    return host <= ALLOWED_MB + threads * ALLOWED_MB_PER_THREAD and device <= ALLOWED_MB


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cycles", type=int, default=1_000_000)
    parser.add_argument("--kernels", type=int, default=10_000)
    parser.add_argument("--threads", type=int, default=1, help="how many threads compile the kernels")
    options = parser.parse_args()
    cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False
    runs = [(allocate_launch_free, options.cycles, 1), (compile_launch_drop, options.kernels, options.threads)]
    flat = [soak(step, count, threads) for step, count, threads in runs if count]
    return 0 if all(flat) else 1


if __name__ == "__main__":
    sys.exit(main())
