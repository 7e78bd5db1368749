"""Call and import times of cupola.bindings beside cuda.bindings, if that is installed.

python benchmarks/bindings.py
"""

import ctypes
import importlib
import importlib.util
import subprocess
import sys
import timeit
from typing import Any

import numpy as np

PTX = b""".version 7.0
.target sm_52
.address_size 64
.visible .entry empty(.param .u64 p, .param .u32 n) { ret; }
"""

#: Statement, and how many times it runs in each repeat. Launches stay below the depth of the driver's queue.
CALLS = {
    "cuCtxGetDevice": ("driver.cuCtxGetDevice()", 100_000),
    "cuCtxGetDevice, result kept": ("status, kept = driver.cuCtxGetDevice()", 100_000),
    "cuDeviceGetAttribute": ("driver.cuDeviceGetAttribute(warp_size, device)", 50_000),
    "cuStreamGetFlags": ("driver.cuStreamGetFlags(stream)", 50_000),
    "cuLaunchKernel, typed arguments": ("driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, typed, 0)", 500),
    "cuMemcpyHtoDAsync, NumPy array": ("driver.cuMemcpyHtoDAsync(memory, host, 8, stream)", 500),
    "struct field write": ("config.gridDimX = 1", 200_000),
}
STARTS = {"import driver": "", "import driver, first call": "driver.cuDriverGetVersion()"}


def namespace(package: str) -> dict[str, Any]:
    driver = importlib.import_module(f"{package}.driver")
    driver.cuInit(0)
    device = driver.cuDeviceGet(0)[1]
    driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(device)[1])
    stream, memory = driver.cuStreamCreate(0)[1], driver.cuMemAlloc(8)[1]
    return {
        "driver": driver,
        "device": device,
        "stream": stream,
        "memory": memory,
        "host": np.zeros(1),
        "kernel": driver.cuModuleGetFunction(driver.cuModuleLoadData(PTX)[1], b"empty")[1],
        "typed": ((memory, 7), (None, ctypes.c_int)),
        "config": driver.CUlaunchConfig(),
        "warp_size": driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE,
    }


def call_times(statement: str, count: int, namespaces: list[dict[str, Any]]) -> list[float]:
    """The best time in each namespace. They take turns, so that a busy moment costs each of them alike."""
    if statement.startswith("driver."):
        assert all(eval(statement, names)[0] == 0 for names in namespaces), statement
    timers = [timeit.Timer(statement, "driver.cuStreamSynchronize(stream)", globals=names) for names in namespaces]
    rounds = [[timer.timeit(count) for timer in timers] for _ in range(25)]
    return [min(times) / count * 1e6 for times in zip(*rounds, strict=True)]


def start_time(package: str, then: str) -> float:
    timed = f"from {package} import driver; {then}"
    script = f"import time; start = time.perf_counter(); {timed}\nprint(time.perf_counter() - start)"
    return min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(7)) * 1e3


def main() -> None:
    has_peer = importlib.util.find_spec("cuda") and importlib.util.find_spec("cuda.bindings")
    packages = ["cupola.bindings", *(["cuda.bindings"] if has_peer else [])]
    namespaces = [namespace(package) for package in packages]
    rows = {f"{name}, µs": call_times(*call, namespaces) for name, call in CALLS.items()}
    rows |= {f"{name}, ms": [start_time(package, then) for package in packages] for name, then in STARTS.items()}
    heads = ["", *packages, *(["ratio"] if has_peer else [])]
    print("| " + " | ".join(heads) + " |\n" + "| --- " * len(heads) + "|")
    for label, times in rows.items():
        ratio = [f"{times[0] / times[1]:.2f}"] if has_peer else []
        print("| " + " | ".join([label, *(f"{time:.3g}" for time in times), *ratio]) + " |")


if __name__ == "__main__":
    main()
