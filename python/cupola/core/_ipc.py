"""Sending pools, buffers and events to other processes.

A pool is a file descriptor, which only `multiprocessing` can carry, and a UUID. Plain `pickle` sends the UUID alone,
and the receiver looks it up among the pools that it has mapped. A buffer is its pool and a descriptor.
"""

from __future__ import annotations

import os
import weakref
from multiprocessing import context, reduction
from typing import Any, Self
from uuid import UUID, uuid4

from cupola._core import Buffer, Device, DeviceMemoryResource, Event, MemoryPool, MemoryResource, PinnedMemoryResource
from cupola._pickling import versioned

# Every IPC pool of this process that has a UUID: those it made, and those it mapped.
_pools: weakref.WeakValueDictionary[UUID, Any] = weakref.WeakValueDictionary()

# What each buffer of another process's pool came by, under its `id`. A queue pickles later, on a thread of its own, so
# a buffer that is passed on may have been closed by then. Its memory is the first sender's, and is still there.
_origins: dict[int, tuple[MemoryPool, IPCBufferDescriptor]] = {}


class _Descriptor:
    """Immutable bytes from the driver, and one more fact."""

    _payload: bytes
    _fact: int

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise RuntimeError(f"{type(self).__name__} objects cannot be instantiated directly: use `ipc_descriptor`")

    @classmethod
    def _of(cls, payload: bytes, fact: int) -> Self:
        descriptor = object.__new__(cls)
        descriptor._payload, descriptor._fact = payload, fact
        return descriptor

    def __reduce__(self) -> tuple[Any, ...]:
        return versioned(self._of, self._payload, self._fact)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(self._payload)


class IPCBufferDescriptor(_Descriptor):
    """What `Buffer.from_ipc_descriptor` maps a buffer from. It can be pickled."""

    @property
    def size(self) -> int:
        """The buffer's size in bytes."""
        return self._fact

    def __repr__(self) -> str:
        return f"<IPCBufferDescriptor size={self.size}>"


class IPCEventDescriptor(_Descriptor):
    """What `Event.from_ipc_descriptor` opens an event from. It can be pickled."""

    @property
    def _blocking_sync(self) -> bool:
        return bool(self._fact)

    def __repr__(self) -> str:
        return "<IPCEventDescriptor>"


class IPCAllocationHandle:
    """The file descriptor of an IPC pool, or of virtual memory. It can be sent through `multiprocessing`."""

    _descriptor: int
    _uuid: UUID | None
    _is_pinned: bool
    _closer: weakref.finalize[Any, Any]

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise RuntimeError("IPCAllocationHandle objects cannot be instantiated directly: use `allocation_handle`")

    @classmethod
    def _owning(cls, descriptor: int, uuid: UUID | None, is_pinned: bool) -> Self:
        handle = object.__new__(cls)
        handle._descriptor, handle._uuid, handle._is_pinned = descriptor, uuid, is_pinned
        handle._closer = weakref.finalize(handle, os.close, descriptor)
        return handle

    def close(self) -> None:
        """Close the file descriptor. Pools that were mapped from it stay valid."""
        self._closer()

    @property
    def is_closed(self) -> bool:
        """Whether `close` has been called."""
        return not self._closer.alive

    @property
    def handle(self) -> int:
        """The file descriptor, or -1 once it is closed."""
        return -1 if self.is_closed else self._descriptor

    @property
    def uuid(self) -> UUID | None:
        """The pool's UUID."""
        return self._uuid

    def __int__(self) -> int:
        if self.is_closed:
            raise ValueError("this IPCAllocationHandle has been closed")
        return self._descriptor

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("an IPCAllocationHandle is a file descriptor: send it through multiprocessing")

    def __repr__(self) -> str:
        return f"<IPCAllocationHandle handle={self.handle} uuid={self.uuid}>"


def pool_uuid(pool: MemoryPool) -> UUID | None:
    if pool.is_ipc_enabled and not pool.is_mapped and "_uuid" not in vars(pool):
        _pools[vars(pool).setdefault("_uuid", uuid4())] = pool
    return vars(pool).get("_uuid")


def allocation_handle(pool: MemoryPool) -> IPCAllocationHandle:
    _ = pool.handle  # Raises for a closed pool.
    handle: IPCAllocationHandle | None = vars(pool).get("_allocation_handle")
    if handle is None or handle.is_closed:
        handle = IPCAllocationHandle._owning(pool._export(), pool.uuid, isinstance(pool, PinnedMemoryResource))
        vars(pool)["_allocation_handle"] = handle
    return handle


def check_kind(wanted: type, source: MemoryPool | IPCAllocationHandle | int) -> None:
    """Refuses to take a device pool for a pinned one, or the reverse. A bare file descriptor does not tell."""
    if isinstance(source, IPCAllocationHandle):
        kind: type = PinnedMemoryResource if source._is_pinned else DeviceMemoryResource
    elif isinstance(source, MemoryPool):
        kind = PinnedMemoryResource if isinstance(source, PinnedMemoryResource) else DeviceMemoryResource
    else:
        return
    if not issubclass(wanted, kind):
        raise TypeError(f"the pool {source.uuid} is a {kind.__name__}, not a {wanted.__name__}")


def adopt_mapping(pool: MemoryPool, source: IPCAllocationHandle | int) -> Any:
    """Gives a pool that was just mapped the UUID of `source`. Returns the mapping that is registered under that."""
    uuid = getattr(source, "uuid", None)
    if uuid is None:
        return pool
    vars(pool)["_uuid"] = uuid
    known = _pools.get(uuid)
    return pool if known is not None and not known.is_mapped else register(pool, uuid)


def register(pool: MemoryPool, uuid: UUID) -> Any:
    if not pool.is_ipc_enabled:
        raise RuntimeError("this memory resource is not IPC-enabled")
    known = _pools.get(uuid)
    if known is not None and not known.is_closed:
        check_kind(type(pool), known)
        return known
    vars(pool)["_uuid"] = allocation_handle(pool)._uuid = uuid
    _pools[uuid] = pool
    return pool


def from_registry(uuid: UUID, wanted: type | None = None) -> Any:
    """Stored pickles name this function."""
    pool = _pools.get(uuid)
    if pool is None or pool.is_closed:
        raise RuntimeError(
            f"Memory resource {uuid} was not found: send the pool through multiprocessing, or register it"
        )
    check_kind(wanted or type(pool), pool)
    return pool


def _shared_uuid(pool: MemoryPool) -> UUID:
    if pool.uuid is None:
        raise RuntimeError("this memory resource is not IPC-enabled, or was mapped and never registered")
    uuid: UUID = pool.uuid
    return uuid


def reduce_device(device: Device) -> tuple[Any, ...]:
    return versioned(device_with_uuid, device.uuid)


def device_with_uuid(uuid: str) -> Device:
    """Processes may number their devices differently. Stored pickles name this function."""
    for device in Device.get_all_devices():
        if device.uuid == uuid:
            return device
    raise RuntimeError(f"this process does not see the device {uuid}")


def reduce_event(event: Event) -> tuple[Any, ...]:
    return versioned(_receive_event, event.ipc_descriptor)


def reduce_pool(pool: MemoryPool) -> tuple[Any, ...]:
    return versioned(from_registry, _shared_uuid(pool))


def reduce_buffer(buffer: Buffer) -> tuple[Any, ...]:
    if origin := _origins.get(id(buffer)):
        return versioned(_receive_buffer, *origin)
    descriptor = buffer.ipc_descriptor
    return versioned(_receive_buffer, buffer.memory_resource, descriptor)


def _receive_event(descriptor: IPCEventDescriptor) -> Event:
    return Event.from_ipc_descriptor(descriptor)


def _receive_buffer(pool: MemoryResource, descriptor: IPCBufferDescriptor) -> Buffer:
    buffer = Buffer.from_ipc_descriptor(pool, descriptor)
    if isinstance(pool, MemoryPool) and pool.is_mapped:
        _origins[id(buffer)] = pool, descriptor
        weakref.finalize(buffer, _origins.pop, id(buffer))
    return buffer


def _send_handle(handle: IPCAllocationHandle) -> tuple[Any, ...]:
    if starter := context.get_spawning_popen():  # A child inherits the file descriptor only later, when it starts.
        vars(starter).setdefault("_cupola_handles", []).append(handle)
    return versioned(_receive_handle, reduction.DupFd(int(handle)), handle.uuid, handle._is_pinned)


def _receive_handle(duplicate: Any, uuid: UUID | None, is_pinned: bool) -> IPCAllocationHandle:
    return IPCAllocationHandle._owning(duplicate.detach(), uuid, is_pinned)


def _send_pool(pool: MemoryPool) -> tuple[Any, ...]:
    _shared_uuid(pool)
    return versioned(_receive_pool, Device(pool.device_id) if pool.device_id >= 0 else None, allocation_handle(pool))


def _receive_pool(device: Device | None, handle: IPCAllocationHandle) -> Any:
    known = _pools.get(handle.uuid) if handle.uuid else None
    if known is not None and not known.is_closed:
        return known
    if device is None:
        return PinnedMemoryResource.from_allocation_handle(handle)
    return DeviceMemoryResource.from_allocation_handle(device, handle)


reduction.register(IPCAllocationHandle, _send_handle)
reduction.register(DeviceMemoryResource, _send_pool)
reduction.register(PinnedMemoryResource, _send_pool)
