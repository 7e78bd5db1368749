"""Finding, choosing and profiling devices."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from cupola import _cuda
from cupola.cuda.cudadrv.devices import get_context, gpus
from cupola.cuda.cudadrv.driver import Device, driver

_OLDEST_CAPABILITY = (5, 0)


def is_available() -> bool:
    """Whether kernels can run, on a GPU or on the CPU device."""
    return driver.is_available


def cuda_error() -> str | None:
    """Why kernels cannot run, or None if they can."""
    return driver.initialization_error


def is_supported_version() -> bool:
    """Whether the driver supports CUDA 12 or later."""
    return driver.get_version() >= (12, 0)


def is_float16_supported() -> bool:
    """Whether kernels on the current device can use float16."""
    return get_current_device().supports_float16


def is_bfloat16_supported() -> bool:
    """Whether kernels on the current device can use bfloat16."""
    return get_current_device().supports_bfloat16


def list_devices() -> Any:
    """The visible devices: `cuda.gpus`."""
    return gpus


def get_current_device() -> Device:
    """The device of the calling thread's context."""
    return get_context().device


def select_device(device_id: int) -> Device:
    """Makes a device the calling thread's, and returns it."""
    return get_context(device_id).device


def defer_cleanup() -> contextlib.AbstractContextManager[None]:
    """A `with` block in which the current context frees no memory, so that nothing waits for the device."""
    return get_context().defer_cleanup()


def detect() -> bool:
    """Prints the devices, and returns whether any is supported."""
    print(f"Found {len(gpus)} CUDA devices")
    supported = [device for device in gpus if device.compute_capability >= _OLDEST_CAPABILITY]
    for device in gpus:
        print(f"id {device.id}    {device.name}    [{'SUPPORTED' if device in supported else 'NOT SUPPORTED'}]")
        print("    compute capability: {}.{}".format(*device.compute_capability))
        print(f"    PCI address: {device.PCI_DOMAIN_ID:04x}:{device.PCI_BUS_ID:02x}:{device.PCI_DEVICE_ID:02x}")
        print(f"    UUID: {device.uuid}")
    print(f"Summary: {len(supported)}/{len(gpus)} devices are supported")
    return bool(supported)


def profile_start() -> None:
    """Has an attached profiler start collecting."""
    _cuda.set_profiling(True)


def profile_stop() -> None:
    """Has an attached profiler stop collecting."""
    _cuda.set_profiling(False)


@contextlib.contextmanager
def profiling() -> Iterator[None]:
    """A `with` block in which an attached profiler collects."""
    profile_start()
    try:
        yield
    finally:
        profile_stop()
