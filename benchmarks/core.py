"""Times cupola.core beside cuda.core and the bare driver calls, in one process: python benchmarks/core.py

It needs a GPU and nvcc. cuda.core, CuPy and torch are used where they are installed. Each figure is the median of
interleaved batches, in microseconds of host time for one operation.
"""

from __future__ import annotations

import ctypes
import importlib
import statistics
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

BATCH = 400  # Below the depth of the launch queue, so that no launch waits for the device.
ROUNDS = 150
SOURCE = """
extern "C" __global__ void empty() {}
extern "C" __global__ void three(float*, float*, float*) {}
extern "C" __global__ void mixed(float*, float*, float*, int, float, double, size_t, bool) {}
"""
OPERATIONS = {
    "launch, no arguments": "launch(stream, config, empty)",
    "launch, 3 buffers": "launch(stream, config, three, a, b, c)",
    "launch, 3 buffers and 5 scalars": "launch(stream, config, mixed, a, b, c, i32, f32, 2.0, 7, True)",
    "Device()": "Device()",
    "allocate and close": "device.allocate(1024, stream=stream).close()",
    "create an event": "device.create_event()",
    "launch a graph of one kernel": "graph.launch(stream)",
    "edit a kernel of a graph": "graph[node].update(config=config, kernel=three, args=(a, b, c))",
    "view a NumPy array": "view(arrays['numpy'], -1)",
    "view a CuPy array": "view(arrays['cupy'], -1)",
    "view a torch tensor": "view(arrays['torch'], -1)",
}


def optional(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


def foreign_arrays() -> dict[str, Any]:
    arrays = {"numpy": np.zeros((32, 32), np.float32)}
    if cupy := optional("cupy"):
        arrays["cupy"] = cupy.zeros((32, 32), np.float32)
    if torch := optional("torch"):
        arrays["torch"] = torch.zeros((32, 32), device="cuda")
    return arrays


def names_for(core: Any, arrays: dict[str, Any]) -> dict[str, Any]:
    device = core.Device()
    device.set_current()
    stream = device.create_stream()
    code = core.Program(SOURCE, "c++", core.ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin")
    definition = importlib.import_module(f"{core.__name__}.graph").GraphDefinition()
    node = definition.launch(core.LaunchConfig(grid=1, block=1), code.get_kernel("three"), 0, 0, 0)
    return {
        **{name: code.get_kernel(name) for name in ("empty", "three", "mixed")},
        **{name: device.allocate(1024, stream=stream) for name in "abc"},
        "Device": core.Device,
        "launch": core.launch,
        "view": importlib.import_module(f"{core.__name__}.utils").StridedMemoryView.from_any_interface,
        "config": core.LaunchConfig(grid=1, block=1),
        "device": device,
        "stream": stream,
        "graph": definition.instantiate(),
        "node": node,
        "arrays": arrays,
        "i32": np.int32(1),
        "f32": np.float32(1),
    }


def floors(names: dict[str, Any]) -> dict[str, Callable[[], float]]:
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_name("core_floor.cpp"), Path(folder, "floor.so")
        subprocess.run(["nvcc", "-O2", "-shared", "-Xcompiler=-fPIC", source, "-lcuda", "-o", built], check=True)
        library = ctypes.CDLL(str(built))
    stream = ctypes.c_void_p(int(names["stream"].handle))
    values = (ctypes.c_uint64 * 8)(*(names[name].handle for name in "abc"))
    parameters = (ctypes.c_void_p * 8)(*(ctypes.addressof(values) + 8 * i for i in range(8)))

    def timed(function: Any, *args: Any) -> Callable[[], float]:
        def batch(_alive: object = values) -> float:
            start = time.perf_counter()
            if function(BATCH, *args):
                raise RuntimeError(f"the driver refused a call of {function.__name__}")
            return time.perf_counter() - start

        return batch

    kernels = [ctypes.c_void_p(int(names[name].handle)) for name in ("empty", "three", "mixed")]
    batches = [timed(library.launches, stream, kernel, parameters) for kernel in kernels]
    batches += [
        timed(library.devices),
        timed(library.allocations, stream, ctypes.c_size_t(1024)),
        timed(library.events),
    ]
    return dict(zip(OPERATIONS, batches, strict=False))


def main() -> None:
    arrays = foreign_arrays()
    libraries = {name: names_for(core, arrays) for name in ("cupola.core", "cuda.core") if (core := optional(name))}
    device = libraries["cupola.core"]["device"]
    bare = floors(libraries["cupola.core"])
    print(f"{device.name}\n\n| µs | cupola.core | cuda.core | driver | ÷ cuda.core | ÷ driver |\n{'| --- ' * 6}|")
    for title, statement in OPERATIONS.items():
        if "arrays[" in statement and statement.split("'")[1] not in arrays:
            continue
        timers = {name: timeit.Timer(statement, globals=names) for name, names in libraries.items()}
        batches: dict[str, Any] = {name: lambda timer=timer: timer.timeit(BATCH) for name, timer in timers.items()}
        if title in bare:
            batches["driver"] = bare[title]
        samples: dict[str, list[float]] = {name: [] for name in batches}
        for _ in range(ROUNDS):
            for name, batch in batches.items():
                samples[name].append(batch() / BATCH * 1e6)
                device.sync()
        ours, peer, driver = (
            statistics.median(samples.get(name, [0])) for name in ("cupola.core", "cuda.core", "driver")
        )
        cells = [ours, peer, driver, peer and ours / peer, driver and ours / driver]
        print(f"| {title} | " + " | ".join(f"{cell:.2f}" if cell else "" for cell in cells) + " |")


if __name__ == "__main__":
    main()
