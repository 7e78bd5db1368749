"""The machine's GPUs through NVML: memory, clocks, cooling, links and events. It never starts CUDA.

With `CUPOLA_DEVICE=cpu`, or on a machine without NVIDIA's driver, it describes the CPU device instead.
"""

from __future__ import annotations

from typing import Any

from cupola import _system
from cupola.core.system import _device, _events, _former, _parts, _readings, exceptions, typing
from cupola.core.system._device import Device, get_p2p_status, get_topology_common_ancestor, register_events
from cupola.core.system._parts import NvlinkInfo
from cupola.core.system.exceptions import *  # noqa: F403

__all__ = [
    "Device",
    "NvlinkInfo",
    "get_driver_branch",
    "get_kernel_mode_driver_version",
    "get_num_devices",
    "get_nvml_version",
    "get_p2p_status",
    "get_process_name",
    "get_topology_common_ancestor",
    "get_user_mode_driver_version",
    "register_events",
    *exceptions.__all__,
]

#: Programs written for cuda.core test this before they use NVML.
CUDA_BINDINGS_NVML_IS_COMPATIBLE = True


def get_num_devices() -> int:
    """How many GPUs the machine has, whatever CUDA_VISIBLE_DEVICES says."""
    return _system.count()


def get_user_mode_driver_version() -> tuple[int, ...]:
    """The newest CUDA release that the driver runs: (13, 0)."""
    return tuple(_system.user_mode_driver_version())


def get_kernel_mode_driver_version() -> tuple[int, ...]:
    """The version of the driver's kernel module: (580, 95, 5)."""
    return tuple(_system.kernel_mode_driver_version())


def get_nvml_version() -> tuple[int, ...]:
    return tuple(_system.nvml_version())


def get_driver_branch() -> str:
    """The branch that the driver was built from, such as "r580_00"."""
    return _system.system_get_driver_branch()


def get_process_name(pid: int) -> str:
    return _system.process_name(_device.unsigned("pid", pid))


# The names from before 1.0.


def get_driver_version_full(kernel_mode: bool = False) -> tuple[int, ...]:
    """(major, minor, patch) of CUDA, or of the kernel module."""
    return (*(get_kernel_mode_driver_version() if kernel_mode else get_user_mode_driver_version()), 0)[:3]


def get_driver_version(kernel_mode: bool = False) -> tuple[int, ...]:
    """(major, minor) of CUDA, or of the kernel module."""
    return get_driver_version_full(kernel_mode)[:2]


def __getattr__(name: str) -> Any:
    """The enums and the result classes, which were exported here before 1.0."""
    if name in typing.__all__:
        return getattr(typing, name)
    for module in (_former, _readings, _parts, _events, _device):
        found = getattr(module, name, None)
        if isinstance(found, type) and found.__module__ == module.__name__ and not name.endswith("Part"):
            return found
    if name in ("num_devices", "devices", "driver_version"):
        return _through_cuda(name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def _through_cuda(name: str) -> Any:
    """The attributes of `cuda.core.experimental.system`, which described CUDA's devices and not NVML's."""
    from cupola import _bindings, core

    if name == "driver_version":
        return divmod(_bindings.driver_version() // 10, 100)
    devices = tuple(core.Device.get_all_devices())
    return devices if name == "devices" else len(devices)
