"""Measure Numba-CUDA-compatible compilers side by side on one GPU. Needs CuPy, PyTorch and nvcc.

    python yardstick.py cupola.cuda numba.cuda numba_cuda_mlir.cuda [--kernels FILE] [--no-launches] [--json FILE]

Each module runs in a process of its own, with empty disk caches. Every kernel's output is checked
against its C++ twin before it is timed. "twin+restrict" is the twin with __restrict__ pointers;
"floor" is cuLaunchKernel called from C++ (floor.cu); "compile" is a kernel's whole first call.
"""

import argparse
import ctypes
import importlib
import json
import os
import re
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
WARM_SECONDS = 1.0  # Of launches before a kernel is timed, in which it may be tuned.
Action = Callable[[], object]
Rows = dict[str, float]


def launch_us(launch: Action, sync: Action, calls: int = 500, rounds: int = 21) -> float:
    """Median host time of one call, in bursts short enough that the driver's queue never fills."""
    times = []
    for _ in range(rounds):
        sync()
        start = time.perf_counter()
        for _ in range(calls):
            launch()
        times.append((time.perf_counter() - start) / calls * 1e6)
    sync()
    return statistics.median(times)


def load_floor() -> Callable[[int], float]:
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["-O2", "-arch=native", "-shared", "-Xcompiler=-fPIC", "-lcuda"]
        subprocess.run(["nvcc", HERE / "floor.cu", *flags, "-o", f"{scratch}/floor.so"], check=True)
        burst = ctypes.CDLL(f"{scratch}/floor.so").burst
    burst.restype = ctypes.c_double
    return burst


def against_floor(launch: Action, sync: Action, burst: Callable[[int], float]) -> tuple[float, float]:
    """Medians of the time per launch, and of its ratio to a C++ burst taken right after it."""
    launch()
    pairs = [(launch_us(launch, sync, rounds=1), burst(500)) for _ in range(21)]
    if min(floor for _, floor in pairs) <= 0:
        raise SystemExit("the C++ launch failed")
    return statistics.median(own for own, _ in pairs), statistics.median(own / floor for own, floor in pairs)


def kernel_ms(launch: Action) -> float:
    import cupy as cp

    times = []
    for _ in range(9):
        start, end = cp.cuda.Event(), cp.cuda.Event()
        launch()  # Keeps the GPU busy, so that host overhead stays out of the timed span.
        start.record()
        for _ in range(5):
            launch()
        end.record()
        end.synchronize()
        times.append(cp.cuda.get_elapsed_time(start, end) / 5)
    return statistics.median(times)


def measure_start(module: str) -> tuple[Any, Rows]:
    import numpy as np

    if not hasattr(np, "row_stack"):  # numba-cuda 0.30 needs this name, which NumPy 2.5 removed.
        np.row_stack = lambda arrays: np.vstack(arrays)

    start = time.perf_counter()
    cuda = importlib.import_module(module)
    imported = time.perf_counter()
    array = cuda.to_device(np.ones(32, np.float32))

    @cuda.jit
    def first(a):
        a[cuda.grid(1)] += 1

    ready = time.perf_counter()
    first[1, 32](array)
    cuda.synchronize()
    return cuda, {"import ms": (imported - start) * 1e3, "first kernel ms": (time.perf_counter() - ready) * 1e3}


def measure_launches(cuda: Any) -> Rows:
    import cupy as cp
    import numpy as np
    import torch

    @cuda.jit
    def empty():
        pass

    @cuda.jit
    def three(a, b, c):
        c[0] = a[0] + b[0]

    @cuda.jit
    def scalars(a, b, c, d, e, f, g, h, i, j, k, m, n, o, p, q):
        if a + b + c + d + e + f + g + h + i + j + k + m + n + o + p + q < 0:
            cuda.nanosleep(1)

    @cuda.jit
    def arrays(a, b, c, d, e, f, g, h, i, j, k, m, n, o, p, q):
        q[0] = a[0] + b[0] + c[0] + d[0] + e[0] + f[0] + g[0] + h[0] + i[0] + j[0] + k[0] + m[0] + n[0] + o[0] + p[0]

    own = [cuda.device_array(8, np.float32) for _ in range(16)]
    loads = {
        "empty": (empty, []),
        "3 arrays": (three, own[:3]),
        "3 CuPy arrays": (three, [cp.zeros(8, np.float32) for _ in range(3)]),
        "3 torch tensors": (three, [torch.zeros(8, device="cuda") for _ in range(3)]),
        "16 scalars": (scalars, [np.float32(i) for i in range(16)]),
        "16 arrays": (arrays, own),
    }
    rows, burst = {}, load_floor()
    for name, (kernel, args) in loads.items():
        figures = against_floor(lambda kernel=kernel, args=args: kernel[1, 1](*args), cuda.synchronize, burst)
        rows[f"launch us: {name}"], rows[f"launch / floor: {name}"] = figures
    return dict(sorted(rows.items()))


def check(case: Any, expected: Any) -> None:
    import cupy as cp

    got, want = case.args[-1].astype("f8"), expected.astype("f8")
    error = float(cp.linalg.norm((got - want).ravel()) / cp.linalg.norm(want.ravel()))
    if not error < 1e-4:
        raise SystemExit(f"{case.kernel.py_func.__qualname__}: wrong result, relative error {error}")


def measure_case(cuda: Any, case: Any) -> Rows:
    import cupy as cp
    import numpy as np

    expected = cp.zeros_like(case.args[-1])
    twin_args = tuple(np.int32(a) if isinstance(a, int) else a for a in (*case.args[:-1], expected, *case.sizes))
    head, body = case.twin.split(")", 1)
    sources = {"twin": case.twin, "twin+restrict": re.sub(r"\*", "* __restrict__", head) + ")" + body}
    twins = {key: cp.RawKernel('extern "C" __global__ void k' + text, "k") for key, text in sources.items()}
    twins["twin"](case.grid, case.block, twin_args)
    args = [a if isinstance(a, int) else cuda.as_cuda_array(a) for a in case.args]
    configured = case.kernel[case.grid, case.block]
    cp.cuda.Device().synchronize()
    start = time.perf_counter()
    configured(*args)
    rows = {"compile ms": (time.perf_counter() - start) * 1e3}
    cuda.synchronize()
    check(case, expected)
    while time.perf_counter() - start < WARM_SECONDS:
        configured(*args)
        cuda.synchronize()
    own = rows["kernel ms"] = kernel_ms(lambda: configured(*args))
    case.args[-1].fill(0)
    configured(*args)
    check(case, expected)
    for key, twin in twins.items():
        rows[f"time / {key}"] = own / kernel_ms(lambda twin=twin: twin(case.grid, case.block, twin_args))
    return rows


def measure_kernels(cuda: Any, path: str) -> Rows:
    rows = {}
    for make in runpy.run_path(path)["CASES"]:
        rows |= {f"{kind}: {make.__name__}": value for kind, value in measure_case(cuda, make()).items()}
    for kind in ("compile ms", "time / twin", "time / twin+restrict"):
        values = [value for key, value in rows.items() if key.startswith(kind + ":")]
        rows[f"{kind}: (geomean)"] = statistics.geometric_mean(values)
    return dict(sorted(rows.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="+")
    parser.add_argument("--kernels", default=str(HERE / "regular_kernels.py"))
    parser.add_argument("--no-launches", action="store_true", help="measure only compile and kernel times")
    parser.add_argument("--json", type=Path, help="also write the table to this file")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        warnings.simplefilter("ignore")
        cuda, rows = measure_start(options.modules[0])
        launches = {} if options.no_launches else measure_launches(cuda)
        print(json.dumps(rows | launches | measure_kernels(cuda, options.kernels)))
        return
    columns = {}
    for module in options.modules:
        with tempfile.TemporaryDirectory() as scratch:
            env = os.environ | {"CUDA_MODULE": module, "CUDA_CACHE_DISABLE": "1", "CUPOLA_CACHE_DIR": scratch}
            command = [sys.executable, __file__, module, "--child", "--kernels", options.kernels]
            command += ["--no-launches"] * options.no_launches
            output = subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout
        columns[module] = json.loads(output.splitlines()[-1])
    if options.json:
        options.json.write_text(json.dumps(columns, indent=1))
    print(f"{'':40}" + "".join(f"{module:>22}" for module in columns))
    for row in next(iter(columns.values())):
        print(f"{row:40}" + "".join(f"{column[row]:22.3f}" for column in columns.values()))


if __name__ == "__main__":
    main()
