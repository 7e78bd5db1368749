"""Times the block collectives and the device-wide algorithms against CUB, and the sort against CuPy's. Needs a GPU.

python benchmarks/algorithms.py [LIBRARY]       LIBRARY is cub.cu built already; else nvcc builds it
"""

import ctypes
import functools
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from cupola import compute, cuda
from timing import milliseconds

COUNT, THREADS, EACH = 1 << 27, 256, 4
SCALE = np.float32(1 / (THREADS * EACH))


def block_reduce(items: Any) -> None:
    items -= cuda.block.reduce(items) * SCALE


def block_scan(items: Any) -> None:
    items[:] = cuda.block.inclusive_scan(items) * SCALE


def block_sort(items: Any) -> None:
    items[:] = cuda.block.sort(items, threads=THREADS)


def tile_kernel(collective: Callable[[Any], None]) -> Any:
    @cuda.jit
    def tiles(source: Any, target: Any, repeats: int) -> None:
        start = cuda.blockIdx.x * THREADS * EACH
        items = cuda.block.load(source, start, EACH)
        for _ in range(repeats):
            collective(items)
        cuda.block.store(target, start, items)

    return tiles


def load_cub() -> Any:
    if sys.argv[1:]:
        return ctypes.CDLL(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O3", "-arch=native", "-shared", "-Xcompiler=-fPIC", "-o", f"{folder}/cub.so"]
        subprocess.run(["nvcc", Path(__file__).with_name("cub.cu"), *flags], check=True)
        return ctypes.CDLL(f"{folder}/cub.so")


def main() -> None:
    import cupy as cp

    cub, source = load_cub(), cp.random.default_rng(0).standard_normal(COUNT, "f4")
    ours, theirs, scratch = cp.zeros_like(source), cp.zeros_like(source), cp.zeros(1 << 26, "u1")
    given, out = cuda.as_cuda_array(source), cuda.as_cuda_array(ours)
    pointers = ctypes.c_void_p(source.data.ptr), ctypes.c_void_p(theirs.data.ptr), COUNT
    room = ctypes.c_void_p(scratch.data.ptr), ctypes.c_size_t(scratch.size)

    def compare(name: str, own: Callable[[], object], peer: Callable[[], object]) -> None:
        ours.fill(0), theirs.fill(0), own(), peer()
        assert cp.linalg.norm(ours - theirs) <= 1e-3 * cp.linalg.norm(theirs), name
        times = milliseconds(own, warm=0.7), milliseconds(peer)
        print(f"{name:28}{times[0]:8.3f} ms, peer {times[1]:8.3f} ms, ratio {times[0] / times[1]:.3f}", flush=True)

    print(cuda.get_current_device().name)
    for collective in block_reduce, block_scan, block_sort:
        launch, name = tile_kernel(collective)[COUNT // (THREADS * EACH), THREADS], collective.__name__
        for repeats in (1,) if collective is block_sort else (1, 16):
            twin = functools.partial(getattr(cub, name), *pointers, repeats)
            compare(f"{name}, {repeats} times", functools.partial(launch, given, out, repeats), twin)
    plus = compute.OpKind.PLUS
    compare("reduce", lambda: compute.reduce_into(given, out, plus, COUNT), lambda: cub.device_reduce(*pointers, *room))
    compare(
        "scan", lambda: compute.inclusive_scan(given, out, plus, None, COUNT), lambda: cub.device_scan(*pointers, *room)
    )

    def sort() -> None:
        compute.radix_sort(given, out, None, None, compute.SortOrder.ASCENDING, COUNT)

    sort()
    assert (ours == cp.sort(source)).all()
    own, peer = milliseconds(sort), milliseconds(lambda: cp.sort(source))
    print(f"{'sort, against CuPy':28}{own:8.3f} ms, peer {peer:8.3f} ms, ratio {own / peer:.3f}")


if __name__ == "__main__":
    main()
