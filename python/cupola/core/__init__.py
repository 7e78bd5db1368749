"""Devices, streams, memory, run-time compilation and launches: the object model, under the names of `cuda.core`."""

from __future__ import annotations

import importlib
import sys
from typing import TYPE_CHECKING, Any

from cupola import __version__ as __version__
from cupola._core import (
    LEGACY_DEFAULT_STREAM,
    PER_THREAD_DEFAULT_STREAM,
    Buffer,
    Context,
    Device,
    DeviceMemoryResource,
    Event,
    GraphMemoryResource,
    Kernel,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    ManagedBuffer,
    ManagedMemoryResource,
    MemoryResource,
    ObjectCode,
    PinnedMemoryResource,
    SMResource,
    Stream,
    TensorMapDescriptor,
    VirtualMemoryBuffer,
    VirtualMemoryResource,
    WorkqueueResource,
    launch,
)

if TYPE_CHECKING:
    from cupola.core._attributes import DeviceResources, GraphMemoryResourceAttributes, MemPoolAttributes
    from cupola.core._device_properties import DeviceProperties
    from cupola.core._errors import (
        CompileError,
        CUDAError,
        CUDAOutOfMemoryError,
        CUDAWarning,
        NVRTCError,
        OutOfMemoryError,
    )
    from cupola.core._graphics import GraphicsResource
    from cupola.core._host_calls import HOST_COPY_FN, host_launch, pack_host_copy_args
    from cupola.core._ipc import IPCAllocationHandle, IPCBufferDescriptor, IPCEventDescriptor
    from cupola.core._kernel import KernelAttributes, KernelOccupancy, MaxPotentialBlockSizeOccupancyResult, ParamInfo
    from cupola.core._locations import Host
    from cupola.core._options import (
        ContextOptions,
        DeviceMemoryResourceOptions,
        EventOptions,
        ManagedMemoryResourceOptions,
        PinnedMemoryResourceOptions,
        SMResourceOptions,
        StreamOptions,
        VirtualMemoryResourceOptions,
        WorkqueueResourceOptions,
    )
    from cupola.core._tensor_map import (
        TensorMapDataType,
        TensorMapDescriptorOptions,
        TensorMapInterleave,
        TensorMapL2Promotion,
        TensorMapOOBFill,
        TensorMapSwizzle,
    )
    from cupola.core._toolchain import Linker, Program
    from cupola.core._toolchain_options import LinkerOptions, ProgramOptions
    from cupola.core._virtual_ipc import VirtualMemoryFabricBufferDescriptor, VirtualMemoryFdBufferDescriptor

# The names that are written in Python, by module. Each module loads when one of its names is first used.
_LAZY = {
    "_attributes": ("DeviceResources", "GraphMemoryResourceAttributes", "MemPoolAttributes"),
    "_device_properties": ("DeviceProperties",),
    "_errors": ("CUDAError", "CUDAOutOfMemoryError", "CUDAWarning", "CompileError", "NVRTCError", "OutOfMemoryError"),
    "_graphics": ("GraphicsResource",),
    "_host_calls": ("HOST_COPY_FN", "host_launch", "pack_host_copy_args"),
    "_ipc": ("IPCAllocationHandle", "IPCBufferDescriptor", "IPCEventDescriptor"),
    "_kernel": ("KernelAttributes", "KernelOccupancy", "MaxPotentialBlockSizeOccupancyResult", "ParamInfo"),
    "_locations": ("Host",),
    "_options": (
        "ContextOptions",
        "DeviceMemoryResourceOptions",
        "EventOptions",
        "ManagedMemoryResourceOptions",
        "PinnedMemoryResourceOptions",
        "SMResourceOptions",
        "StreamOptions",
        "VirtualMemoryResourceOptions",
        "WorkqueueResourceOptions",
    ),
    "_tensor_map": (
        "TensorMapDataType",
        "TensorMapDescriptorOptions",
        "TensorMapInterleave",
        "TensorMapL2Promotion",
        "TensorMapOOBFill",
        "TensorMapSwizzle",
    ),
    "_toolchain": ("Linker", "Program"),
    "_toolchain_options": ("LinkerOptions", "ProgramOptions"),
    "_virtual_ipc": ("VirtualMemoryFabricBufferDescriptor", "VirtualMemoryFdBufferDescriptor"),
}
_HOMES = {name: module for module, names in _LAZY.items() for name in names}
# Before 1.0 these were at the top level too.
_FORMER = {
    "graph": "Condition Graph GraphAllocOptions GraphBuilder GraphCompleteOptions GraphDebugPrintOptions GraphDef",
    "utils": "StridedMemoryView args_viewable_as_strided_memory",
}
_FORMER_HOMES = {name: module for module, names in _FORMER.items() for name in names.split()}
_SUBMODULES = ("checkpoint", "experimental", "graph", "system", "texture", "typing", "utils")
# Programs import classes from these modules of cuda.core, where early releases had them alone. Here each is this one.
_PRIVATE_HOMES = "_context _device _event _launch_config _launcher _linker _memory _memoryview _module _program _stream"
sys.modules.update({f"{__name__}.{name}": sys.modules[__name__] for name in _PRIVATE_HOMES.split()})

__all__ = [
    "Buffer",
    "CUDAError",
    "CUDAOutOfMemoryError",
    "CUDAWarning",
    "CompileError",
    "Context",
    "ContextOptions",
    "Device",
    "DeviceMemoryResource",
    "DeviceMemoryResourceOptions",
    "DeviceProperties",
    "DeviceResources",
    "Event",
    "EventOptions",
    "GraphMemoryResource",
    "GraphMemoryResourceAttributes",
    "GraphicsResource",
    "HOST_COPY_FN",
    "Host",
    "IPCAllocationHandle",
    "IPCBufferDescriptor",
    "IPCEventDescriptor",
    "Kernel",
    "KernelAttributes",
    "KernelOccupancy",
    "LEGACY_DEFAULT_STREAM",
    "LaunchConfig",
    "LegacyPinnedMemoryResource",
    "Linker",
    "LinkerOptions",
    "ManagedBuffer",
    "ManagedMemoryResource",
    "ManagedMemoryResourceOptions",
    "MaxPotentialBlockSizeOccupancyResult",
    "MemPoolAttributes",
    "MemoryResource",
    "NVRTCError",
    "ObjectCode",
    "OutOfMemoryError",
    "PER_THREAD_DEFAULT_STREAM",
    "ParamInfo",
    "PinnedMemoryResource",
    "PinnedMemoryResourceOptions",
    "Program",
    "ProgramOptions",
    "SMResource",
    "SMResourceOptions",
    "Stream",
    "StreamOptions",
    "TensorMapDataType",
    "TensorMapDescriptor",
    "TensorMapDescriptorOptions",
    "TensorMapInterleave",
    "TensorMapL2Promotion",
    "TensorMapOOBFill",
    "TensorMapSwizzle",
    "VirtualMemoryBuffer",
    "VirtualMemoryFabricBufferDescriptor",
    "VirtualMemoryFdBufferDescriptor",
    "VirtualMemoryResource",
    "VirtualMemoryResourceOptions",
    "WorkqueueResource",
    "WorkqueueResourceOptions",
    "host_launch",
    "launch",
    "pack_host_copy_args",
]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES or name in _PRIVATE_HOMES.split():
        return importlib.import_module(f"{__name__}.{name}")
    home = _HOMES.get(name) or _FORMER_HOMES.get(name)
    if home is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = found = getattr(importlib.import_module(f"{__name__}.{home}"), name)
    return found


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
