"""The speed of the CPU device, beside NumPy and, if Numba is installed, its simulator.

python benchmarks/cpu_device.py
taskset -c 0,1 python benchmarks/cpu_device.py
"""

import importlib
import importlib.util
import math
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

SIMULATE = "--simulator" in sys.argv
os.environ.update(CUPOLA_DEVICE="cpu", CUPOLA_CPU_CHECKS="off", NUMBA_CUDA_LOW_OCCUPANCY_WARNINGS="0")
if SIMULATE:
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
cuda = importlib.import_module("numba.cuda" if SIMULATE else "cupola.cuda")

TILE = 16
SIMULATED_SIZE = 64


@cuda.jit
def add(a, b, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = a[i] + b[i]


@cuda.jit
def decay(a, b, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = a[i] * math.exp(b[i])


@cuda.jit
def product(a, b, out):
    left = cuda.shared.array((TILE, TILE), np.float32)
    right = cuda.shared.array((TILE, TILE), np.float32)
    x, y = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    total = np.float32(0)
    for start in range(0, a.shape[1], TILE):
        left[ty, tx] = a[y, start + tx]
        right[ty, tx] = b[start + ty, x]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[ty, k] * right[k, tx]
        cuda.syncthreads()
    out[y, x] = total


@cuda.jit
def total(a, out):
    sums = cuda.shared.array(256, np.float32)
    t = cuda.threadIdx.x
    mine = np.float32(0)
    for i in range(cuda.grid(1), a.size, cuda.gridsize(1)):
        mine += a[i]
    sums[t] = mine
    half = 128
    while half > 0:
        cuda.syncthreads()
        if t < half:
            sums[t] += sums[t + half]
        half //= 2
    if t == 0:
        out[cuda.blockIdx.x] = sums[0]


def best_seconds(action: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def random(*shape: int) -> np.ndarray:
    return np.random.default_rng(sum(shape)).random(shape, np.float32)


def time_product(size: int, repeats: int) -> float:
    a = random(size, size)
    arrays = [cuda.to_device(x) for x in (a, a.T.copy(), np.zeros_like(a))]
    seconds = best_seconds(lambda: product[(size // TILE,) * 2, (TILE, TILE)](*arrays), repeats)
    np.testing.assert_allclose(arrays[2].copy_to_host(), a @ a.T, rtol=1e-4)
    return seconds


def elementwise() -> None:
    a = random(1 << 24)
    b, out = a[::-1].copy(), np.zeros_like(a)
    arrays = [cuda.to_device(x) for x in (a, b, out)]
    cases = {
        "a + b": (add, lambda: np.add(a, b, out=out)),
        "a * exp(b)": (decay, lambda: np.multiply(a, np.exp(b, out=out), out=out)),
    }
    for name, (kernel, reference) in cases.items():
        seconds = best_seconds(lambda kernel=kernel: kernel[a.size // 256, 256](*arrays), 6)
        numpy_seconds = best_seconds(reference, 6)
        np.testing.assert_allclose(arrays[2].copy_to_host()[::999], out[::999], rtol=1e-5)
        print(f"  {name}, 16M floats: {seconds * 1e3:.1f} ms, {seconds / numpy_seconds:.2f} times NumPy's time")


def reduction() -> None:
    a = random(1 << 24)
    values, sums = cuda.to_device(a), cuda.device_array(1024, np.float32)
    seconds = best_seconds(lambda: total[sums.size, 256](values, sums), 6)
    np.testing.assert_allclose(sums.copy_to_host().sum(), a.sum(), rtol=1e-4)
    print(
        f"  strided sum, 16M floats: {seconds * 1e3:.1f} ms, {seconds / best_seconds(a.sum, 6):.2f} times NumPy's time"
    )


def memory() -> None:
    out = cuda.to_device(np.zeros(1, np.float32))
    for blocks in (1 << 14, 1 << 21):
        add[blocks, 256](out, out, out)
        cuda.synchronize()
        print(f"peak memory after {blocks} blocks: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB")


def main() -> None:
    print(f"{len(os.sched_getaffinity(0))} cores")
    memory()
    simulated = None
    if importlib.util.find_spec("numba") and "--no-simulator" not in sys.argv:
        simulated = float(subprocess.check_output([sys.executable, __file__, "--simulator"]))
        print(f"Numba's simulator, tiled product of {SIMULATED_SIZE}: {simulated:.1f} s")
    for checks in ("off", "memory"):
        os.environ["CUPOLA_CPU_CHECKS"] = checks
        print(f"checks {checks}")
        elementwise()
        reduction()
        wall, busy = time.perf_counter(), time.process_time()
        large = time_product(512, 4)
        cores = (time.process_time() - busy) / (time.perf_counter() - wall)
        print(f"  tiled product of 512: {large * 1e3:.1f} ms, {cores:.1f} cores busy with compilation counted")
        small = time_product(SIMULATED_SIZE, 20)
        gain = f", {simulated / small:.0f} times as fast as the simulator" if simulated else ""
        print(f"  tiled product of {SIMULATED_SIZE}: {small * 1e3:.2f} ms{gain}")


if __name__ == "__main__":
    if SIMULATE:
        print(time_product(SIMULATED_SIZE, 1))
    else:
        main()
