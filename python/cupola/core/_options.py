"""The options of streams, events, memory and contexts. Wherever one of these is taken, so is a dict of its fields."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from cupola._core import Context, Device, _create_green_context
from cupola.core.typing import (
    DeviceResourcesType,
    ManagedMemoryLocationType,
    MemcpyOverlapMode,
    MemcpySrcAccessOrder,
    VirtualMemoryAccessType,
    VirtualMemoryAllocationType,
    VirtualMemoryGranularityType,
    VirtualMemoryHandleType,
    VirtualMemoryLocationType,
    WorkqueueSharingScopeType,
)

if TYPE_CHECKING:
    from cupola.core._locations import Host

_Options = TypeVar("_Options")


def coerce(cls: type[_Options], given: object) -> _Options:
    """`given` as an instance of the dataclass `cls`; None gives the defaults."""
    if isinstance(given, cls):
        return given
    if given is None or isinstance(given, Mapping):
        return cls(**(given or {}))
    raise TypeError(f"options must be a {cls.__name__} or a dict of its fields, got {type(given).__name__}")


@dataclass
class StreamOptions:
    """A `nonblocking` stream runs beside the legacy default stream. Lower numbers for `priority` run first."""

    nonblocking: bool = True
    priority: int | None = None


@dataclass(init=False)
class EventOptions:
    """With `blocking_sync`, `Event.sync` sleeps instead of spinning. An event cannot both time and be shared.

    `enable_timing` and `busy_waited_sync` are the former names of `timing_enabled` and `blocking_sync`.
    """

    timing_enabled: bool | None = False
    blocking_sync: bool | None = False
    ipc_enabled: bool | None = False

    def __init__(
        self,
        timing_enabled: bool | None = False,
        blocking_sync: bool | None = False,
        ipc_enabled: bool | None = False,
        *,
        enable_timing: bool | None = None,
        busy_waited_sync: bool | None = None,
    ) -> None:
        self.timing_enabled = timing_enabled if enable_timing is None else enable_timing
        self.blocking_sync = blocking_sync if busy_waited_sync is None else busy_waited_sync
        self.ipc_enabled = ipc_enabled

    @property
    def enable_timing(self) -> bool | None:
        return self.timing_enabled

    @enable_timing.setter
    def enable_timing(self, value: bool | None) -> None:
        self.timing_enabled = value

    @property
    def busy_waited_sync(self) -> bool | None:
        return self.blocking_sync

    @busy_waited_sync.setter
    def busy_waited_sync(self, value: bool | None) -> None:
        self.blocking_sync = value


@dataclass
class DeviceMemoryResourceOptions:
    """An `ipc_enabled` pool can be shared between processes. A `max_size` of zero leaves the limit to the driver."""

    ipc_enabled: bool = False
    max_size: int = 0


@dataclass
class PinnedMemoryResourceOptions:
    """As for device memory. Without `numa_id` the system places the memory, and an IPC pool goes near the device."""

    ipc_enabled: bool = False
    max_size: int = 0
    numa_id: int | None = None


@dataclass
class ManagedMemoryResourceOptions:
    """`preferred_location` is a device ordinal or -1 for the host, unless its type makes it a NUMA node."""

    preferred_location: int | None = None
    preferred_location_type: ManagedMemoryLocationType | str | None = None


@dataclass
class VirtualMemoryResourceOptions:
    """Where pages live, who may use them, and where their addresses are reserved. An access of None grants none.

    `numa_id` is the node for the location "host_numa". Device memory with a `handle_type` can go to other processes.
    """

    allocation_type: VirtualMemoryAllocationType | str = VirtualMemoryAllocationType.PINNED
    location_type: VirtualMemoryLocationType | str = VirtualMemoryLocationType.DEVICE
    handle_type: VirtualMemoryHandleType | str | None = VirtualMemoryHandleType.POSIX_FD
    granularity: VirtualMemoryGranularityType | str = VirtualMemoryGranularityType.RECOMMENDED
    gpu_direct_rdma: bool = False
    addr_hint: int | None = 0
    addr_align: int | None = None
    peers: Iterable[int] = field(default_factory=tuple)
    self_access: VirtualMemoryAccessType | str | None = VirtualMemoryAccessType.READ_WRITE
    peer_access: VirtualMemoryAccessType | str | None = VirtualMemoryAccessType.READ_WRITE
    numa_id: int | None = None

    def __post_init__(self) -> None:
        self.peers = tuple(self.peers)


@dataclass(frozen=True)
class CopyOptions:
    """When a copy may read its source, and hints on where managed or pageable memory is."""

    src_access_order: MemcpySrcAccessOrder | str = MemcpySrcAccessOrder.STREAM
    src_location_hint: Device | Host | None = None
    dst_location_hint: Device | Host | None = None
    overlap_mode: MemcpyOverlapMode | str = MemcpyOverlapMode.DEFAULT

    def __post_init__(self) -> None:
        vars(self)["src_access_order"] = MemcpySrcAccessOrder(self.src_access_order)
        vars(self)["overlap_mode"] = MemcpyOverlapMode(self.overlap_mode)


@dataclass
class SMResourceOptions:
    """The groups of a split. `count` has one entry for each, where None takes what the others leave.

    The other fields have one value for all groups, or one each. `backfill` allows finer groups, at the price of
    co-scheduling.
    """

    count: int | Sequence[int | None] | None = None
    coscheduled_sm_count: int | Sequence[int] | None = None
    preferred_coscheduled_sm_count: int | Sequence[int] | None = None
    backfill: bool | Sequence[bool] = False


@dataclass
class WorkqueueResourceOptions:
    """Which contexts share work queues, and how many streams are expected to run at once."""

    sharing_scope: WorkqueueSharingScopeType | str | None = None
    concurrency_limit: int | None = None

    def __post_init__(self) -> None:
        if self.sharing_scope is not None:
            self.sharing_scope = WorkqueueSharingScopeType(self.sharing_scope)
        if self.concurrency_limit is not None and self.concurrency_limit < 1:
            raise ValueError(f"concurrency_limit must be >= 1, got {self.concurrency_limit}")


@dataclass
class ContextOptions:
    """The `SMResource` and `WorkqueueResource` objects of a green context."""

    resources: DeviceResourcesType


def create_context(device: Device, options: object = None) -> Context:
    resources = None if options is None else coerce(ContextOptions, options).resources
    if resources is None:
        raise ValueError("options with the context's resources must be given")
    return _create_green_context(device, resources)
