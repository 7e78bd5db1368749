"""`python -m cupola doctor`: what is installed, whether it works, and what to do if not."""

from __future__ import annotations

import os
import platform
import textwrap
import time
from collections.abc import Callable, Iterator

import numpy as np

import cupola

# A label, what was found, and what is wrong with it or "".
Finding = tuple[str, str, str]


def _package() -> Iterator[Finding]:
    yield "Cupola", f"{cupola.__version__}  {os.path.dirname(cupola.__file__)}", ""
    yield "Python", f"{platform.python_version()}, NumPy {np.__version__}, {platform.platform()}", ""
    if settings := [f"{name}={value}" for name, value in sorted(os.environ.items()) if name.startswith("CUPOLA_")]:
        yield "settings", " ".join(settings), ""


def _libraries() -> Iterator[Finding]:
    from cupola._bindings import describe_components

    for name, path, version, problem in describe_components():
        yield name, f"{version}  {path}".strip() or "not found", problem


def _devices() -> Iterator[Finding]:
    from cupola import core

    for device in core.Device.get_all_devices():
        major, minor = device.compute_capability
        processors = device.properties.multiprocessor_count
        described = f"{device.name}, compute capability {major}.{minor}, {processors} multiprocessors"
        yield f"device {device.device_id}", described, ""


def _cache() -> Iterator[Finding]:
    from cupola.cuda._build import cache_path

    folder = cache_path()
    if folder is None:
        yield "cache", "off", ""
        return
    sizes = [os.path.getsize(os.path.join(parent, name)) for parent, _, names in os.walk(folder) for name in names]
    existing = os.path.abspath(folder)
    while not os.path.exists(existing):
        existing = os.path.dirname(existing)
    usable = os.path.isdir(existing) and os.access(existing, os.W_OK)
    problem = "" if usable else "It cannot be written, so nothing is cached. Set CUPOLA_CACHE_DIR to another folder."
    yield "cache", f"{folder}  ({len(sizes)} files, {sum(sizes) / 1e6:.1f} MB)", problem


def _kernel() -> Iterator[Finding]:
    import math

    from cupola import cuda
    from cupola.cuda.kernels._support import library_kernel

    def exponentials(values: cuda.devicearray.DeviceNDArray) -> None:
        values[cuda.grid(1)] = math.exp(values[cuda.grid(1)])

    inputs = np.linspace(0, 1, 256)
    values = cuda.to_device(inputs)
    start = time.perf_counter()
    library_kernel(exponentials, cache=False)[1, inputs.size](values)
    right = np.allclose(values.copy_to_host(), np.exp(inputs))
    elapsed = time.perf_counter() - start
    yield "kernel", f"compiled and ran in {elapsed * 1e3:.0f} ms", "" if right else "Its results are wrong."


# Each check, and whether kernels cannot run when it finds a problem. One that they do need fails the last check too.
_CHECKS: list[tuple[Callable[[], Iterator[Finding]], bool]] = [
    (_package, True),
    (_libraries, False),
    (_devices, True),
    (_cache, False),
    (_kernel, True),
]


def _findings(check: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    try:
        yield from check()
    except Exception as error:
        yield check.__name__.lstrip("_"), f"failed with {type(error).__name__}", str(error) or repr(error)


def examine() -> int:
    """Prints the report. Returns 0 if kernels run, and else 1."""
    works = True
    for check, essential in _CHECKS:
        for label, found, problem in _findings(check):
            print(f"{label:13} {found}", flush=True)
            if problem:
                print(textwrap.indent(problem, " " * 12 + "! "), flush=True)
                works = works and not essential
    print("\nKernels run." if works else "\nKernels do not run: see the lines marked with !.")
    return 0 if works else 1
