"""Which devices there are, and which one this process has."""

from __future__ import annotations

import functools
import importlib
import os
import sys
from typing import Any

ALL = ("cpu", "gpu")
VARIABLE = "CUPOLA_DEVICE"


@functools.cache
def has_gpu() -> bool:
    """It asks NVIDIA's driver, whichever device Cupola has."""
    import ctypes

    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return bool(driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0)


def core_if_in_use() -> Any:
    """The object model's extension module, or None if the tests cannot have started a device."""
    if "cupola._core" in sys.modules or "cupola._bindings" in sys.modules:
        return importlib.import_module("cupola._core")
    return None


def of_this_process() -> str:
    """The device that it has started, or else the one that it will."""
    core = core_if_in_use()
    known: str = (core and core._started_device()) or os.environ.get(VARIABLE, "")
    if not known and os.environ.get("NUMBA_ENABLE_CUDASIM") == "1":
        return "cpu"
    return known if known in ALL else "gpu" if has_gpu() else "cpu"
