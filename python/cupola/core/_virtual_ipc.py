"""Sending virtual memory to other processes. A buffer is its resource, and a handle for each physical allocation."""

from __future__ import annotations

import dataclasses
import operator
import os
from collections.abc import Iterable
from typing import Any, ClassVar, Self

from cupola._core import Buffer, Device, VirtualMemoryResource
from cupola._pickling import versioned
from cupola.core._ipc import IPCAllocationHandle, IPCBufferDescriptor, device_with_uuid
from cupola.core._options import VirtualMemoryResourceOptions
from cupola.core.typing import VirtualMemoryHandleType

_FABRIC_HANDLE_SIZE = 64


class _Allocations(IPCBufferDescriptor):
    #: The `handle_type` that the importing resource must have.
    handle_type: ClassVar[VirtualMemoryHandleType]
    _handles: tuple[Any, ...]
    _sizes: tuple[int, ...]

    @classmethod
    def _checked(cls, handles: Iterable[Any], sizes: Iterable[int], size: int | None) -> Self:
        descriptor = object.__new__(cls)
        descriptor._handles, descriptor._sizes = tuple(handles), tuple(sizes)
        if len(descriptor._handles) != len(descriptor._sizes):
            raise ValueError(f"there are {len(descriptor._handles)} handles, but {len(descriptor._sizes)} sizes")
        if not all(hasattr(each, "__index__") and each > 0 for each in descriptor._sizes):
            raise ValueError(f"each size must be a positive int, got {descriptor._sizes}")
        total = sum(map(operator.index, descriptor._sizes))
        descriptor._fact = total if size is None else operator.index(size)
        if not 0 <= descriptor.size <= total:
            raise ValueError(f"size must be from 0 to {total}, the sum of the sizes, got {size}")
        return descriptor

    @property
    def sizes(self) -> tuple[int, ...]:
        """The bytes of each allocation, in the order of their addresses."""
        return self._sizes

    def _import(self, resource: object, stream: object) -> Buffer:
        if not isinstance(resource, VirtualMemoryResource):
            raise TypeError(f"virtual memory is imported by a VirtualMemoryResource, got {type(resource).__name__}")
        handles = [each if isinstance(each, bytes) else int(each) for each in self._handles]
        return resource._import(list(zip(handles, self._sizes, strict=True)), self.size, stream)

    def __hash__(self) -> int:
        return hash(self._handles)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} size={self.size} sizes={self.sizes}>"


class VirtualMemoryFdBufferDescriptor(_Allocations):
    """A file descriptor for each allocation of a buffer. It keeps the memory alive, and `multiprocessing` sends it."""

    handle_type = VirtualMemoryHandleType.POSIX_FD

    @classmethod
    def from_fds(
        cls, fds: Iterable[int | IPCAllocationHandle], sizes: Iterable[int], *, size: int | None = None
    ) -> Self:
        """From the `fds`, `sizes` and `size` of one that came another way. The caller still owns each int."""
        handles = [each if isinstance(each, IPCAllocationHandle) else _owning(os.dup(each)) for each in fds]
        if any(each.is_closed for each in handles):
            raise RuntimeError("an IPCAllocationHandle has been closed")
        return cls._checked(handles, sizes, size)

    @property
    def handles(self) -> tuple[IPCAllocationHandle, ...]:
        """What owns the file descriptors."""
        return self._handles

    @property
    def fds(self) -> tuple[int, ...]:
        """The file descriptors, which are closed when this object goes."""
        return tuple(map(int, self._handles))

    def __reduce__(self) -> tuple[Any, ...]:
        return versioned(self._checked, self._handles, self._sizes, self.size)


class VirtualMemoryFabricBufferDescriptor(_Allocations):
    """A fabric handle for each allocation of a buffer. It can be pickled, and does not keep the memory alive."""

    handle_type = VirtualMemoryHandleType.FABRIC
    _owner_uuid: str | None

    @classmethod
    def from_handles(
        cls, handles: Iterable[bytes], sizes: Iterable[int], *, size: int | None = None, owner_uuid: str | None = None
    ) -> Self:
        """From the `handles`, `sizes` and `size` of one that came another way."""
        descriptor = cls._checked((bytes(memoryview(each)) for each in handles), sizes, size)
        if any(len(each) != _FABRIC_HANDLE_SIZE for each in descriptor.handles):
            raise ValueError(f"a fabric handle has {_FABRIC_HANDLE_SIZE} bytes")
        descriptor._owner_uuid = owner_uuid
        return descriptor

    @property
    def handles(self) -> tuple[bytes, ...]:
        """The driver's handles."""
        return self._handles

    @property
    def owner_uuid(self) -> str | None:
        """The device that has the memory, if the sender said."""
        return self._owner_uuid

    def __reduce__(self) -> tuple[Any, ...]:
        return versioned(_receive_fabric, self._handles, self._sizes, self.size, self._owner_uuid)


def _owning(descriptor: int) -> IPCAllocationHandle:
    return IPCAllocationHandle._owning(descriptor, None, False)


def _receive_fabric(handles: Iterable[bytes], sizes: Iterable[int], size: int, owner: str | None) -> _Allocations:
    return VirtualMemoryFabricBufferDescriptor.from_handles(handles, sizes, size=size, owner_uuid=owner)


def describe(buffer: Buffer) -> _Allocations:
    resource: Any = buffer.memory_resource
    parts = resource._export(buffer)
    handles, sizes = [handle for handle, _ in parts], [size for _, size in parts]
    if resource.config.handle_type == VirtualMemoryHandleType.FABRIC:
        return _receive_fabric(handles, sizes, buffer.size, resource.device.uuid)
    return VirtualMemoryFdBufferDescriptor._checked(map(_owning, handles), sizes, buffer.size)


def reduce_resource(resource: Any) -> tuple[Any, ...]:
    peers = [Device(peer).uuid for peer in resource.config.peers]
    options = dataclasses.replace(resource.config, peers=())
    return versioned(_receive_resource, type(resource), resource.device.uuid, peers, options)


def _receive_resource(cls: Any, device: str, peers: list[str], options: VirtualMemoryResourceOptions) -> Any:
    options = dataclasses.replace(options, peers=[device_with_uuid(peer).device_id for peer in peers])
    return cls(device_with_uuid(device), options)
