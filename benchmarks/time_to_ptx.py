"""Measure the time from a Python function to PTX, which needs no GPU, for the module that CUDA_MODULE names.

    CUDA_MODULE=numba_cuda_mlir.cuda python time_to_ptx.py

Run it once for each compiler; they need not share an environment. It reports processor time.
"""

import importlib
import os
import statistics
import time
import warnings

os.environ["BENCHMARK_SIZE"] = "small"


def main() -> None:
    from case import cuda
    from regular_kernels import CASES

    types = importlib.import_module(cuda.__name__.removesuffix(".cuda") + ".types")
    if cuda.__name__ == "numba_cuda_mlir.cuda":  # It asks the GPU for its architecture, even when given one.
        importlib.import_module("numba_cuda_mlir.tools").get_gpu_compute_capability = lambda kind=str: (
            (9, 0) if kind is tuple else "sm_90a"
        )
    warnings.simplefilter("ignore")
    times: dict[str, list[float]] = {make.__name__: [] for make in CASES}
    for make in CASES * 3:
        case = make()
        signature = types.void(*(types.Array(getattr(types, a.dtype.name), a.ndim, "C") for a in case.args))
        start = time.process_time()
        cuda.compile_ptx(case.kernel.py_func, signature, cc=(9, 0))
        times[make.__name__].append((time.process_time() - start) * 1e3)
    best = {name: min(runs) for name, runs in times.items()}
    for name, value in (best | {"(geomean)": statistics.geometric_mean(best.values())}).items():
        print(f"{name:20}{value:10.1f} ms")


if __name__ == "__main__":
    main()
