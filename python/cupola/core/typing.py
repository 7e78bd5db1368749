"""The string enums and type aliases of `cupola.core`. Wherever an enum is taken, so is its string."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from typing import Literal, Protocol, SupportsIndex, TypeAlias

from cupola._core import SMResource, WorkqueueResource

DevicePointerType: TypeAlias = SupportsIndex | None
DeviceResourcesType: TypeAlias = Sequence[SMResource | WorkqueueResource]
ProcessStateType: TypeAlias = Literal["running", "locked", "checkpointed", "failed"]


class IsStreamType(Protocol):
    """What any library's stream offers in order to be taken as a stream."""

    def __cuda_stream__(self) -> tuple[int, int]:
        """The protocol's version, 0, and the address of the stream."""


class SourceCodeType(StrEnum):
    """The language of a `Program`."""

    CXX = "c++"
    PTX = "ptx"
    NVVM = "nvvm"


class ObjectCodeFormatType(StrEnum):
    """The format of an `ObjectCode`."""

    PTX = "ptx"
    CUBIN = "cubin"
    LTOIR = "ltoir"
    FATBIN = "fatbin"
    OBJECT = "object"
    LIBRARY = "library"


class CompilerBackendType(StrEnum):
    """The library that compiles or links."""

    NVRTC = "NVRTC"
    NVVM = "NVVM"
    NVJITLINK = "nvJitLink"
    DRIVER = "driver"


class PCHStatusType(StrEnum):
    """What became of a request for a precompiled header."""

    CREATED = "created"
    NOT_ATTEMPTED = "not_attempted"
    FAILED = "failed"


class GraphConditionalType(StrEnum):
    """The kind of a conditional node."""

    IF = "if"
    WHILE = "while"
    SWITCH = "switch"


class GraphMemoryType(StrEnum):
    """Where a graph's allocation lives."""

    DEVICE = "device"
    HOST = "host"
    MANAGED = "managed"


class ManagedMemoryLocationType(StrEnum):
    """The kind of place that managed memory prefers."""

    DEVICE = "device"
    HOST = "host"
    HOST_NUMA = "host_numa"


class VirtualMemoryHandleType(StrEnum):
    """How physical memory can be exported."""

    POSIX_FD = "posix_fd"
    FABRIC = "fabric"


class VirtualMemoryLocationType(StrEnum):
    """Where physical memory lives."""

    DEVICE = "device"
    HOST = "host"
    HOST_NUMA = "host_numa"
    HOST_NUMA_CURRENT = "host_numa_current"


class VirtualMemoryGranularityType(StrEnum):
    """What the sizes of virtual allocations are rounded up to."""

    MINIMUM = "minimum"
    RECOMMENDED = "recommended"


class VirtualMemoryAccessType(StrEnum):
    """What a device may do with mapped memory."""

    READ_WRITE = "rw"
    READ = "r"


class VirtualMemoryAllocationType(StrEnum):
    """Whether physical memory stays in place or migrates."""

    PINNED = "pinned"
    MANAGED = "managed"


class ArrayFormatType(StrEnum):
    """The type of a channel of an opaque array."""

    UINT8 = "uint8"
    UINT16 = "uint16"
    UINT32 = "uint32"
    INT8 = "int8"
    INT16 = "int16"
    INT32 = "int32"
    FLOAT16 = "float16"
    FLOAT32 = "float32"


class AddressModeType(StrEnum):
    """What a texture reads beyond its edges."""

    WRAP = "wrap"
    CLAMP = "clamp"
    MIRROR = "mirror"
    BORDER = "border"


class FilterModeType(StrEnum):
    """How a texture reads between its items."""

    POINT = "point"
    LINEAR = "linear"


class ReadModeType(StrEnum):
    """Whether a texture gives integers as they are or scaled to floats."""

    ELEMENT_TYPE = "element_type"
    NORMALIZED_FLOAT = "normalized_float"


class WorkqueueSharingScopeType(StrEnum):
    """Which contexts share work queues."""

    DEVICE_CTX = "device_ctx"
    GREEN_CTX_BALANCED = "green_ctx_balanced"


class MemcpySrcAccessOrder(StrEnum):
    """When a copy may read its source."""

    STREAM = "stream"
    DURING_API_CALL = "during_api_call"
    ANY = "any"


class MemcpyOverlapMode(StrEnum):
    """Whether a copy should try to run beside kernels."""

    DEFAULT = "default"
    PREFER_OVERLAP_WITH_COMPUTE = "prefer_overlap_with_compute"


# The names before 1.0.
DevicePointerT = DevicePointerType
IsStreamT = IsStreamType
