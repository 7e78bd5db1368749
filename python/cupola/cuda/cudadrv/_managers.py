"""Memory managers: the interface of plug-ins, and the built-in one."""

from __future__ import annotations

import abc
import contextlib
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from cupola import _cuda
from cupola.cuda.cudadrv._handle import to_handle
from cupola.cuda.cudadrv._ipc import IpcHandle
from cupola.cuda.cudadrv._memory import ManagedMemory, MappedMemory, MemoryPointer, PinnedMemory

INTERFACE_VERSION = 1


class MemoryInfo(NamedTuple):
    """A device's memory, in bytes."""

    free: int
    total: int


class BaseCUDAMemoryManager(abc.ABC):
    """What a memory-manager plug-in implements. Each context makes one, with itself as the argument `context`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if "context" not in kwargs:
            raise RuntimeError("a memory manager needs the keyword argument `context`")
        self.context = kwargs["context"]

    @abc.abstractmethod
    def memalloc(self, size: int) -> MemoryPointer:
        """Allocates device memory."""

    @abc.abstractmethod
    def memhostalloc(self, size: int, mapped: bool, portable: bool, wc: bool) -> MappedMemory | PinnedMemory:
        """Allocates page-locked host memory; `portable` for all contexts, `wc` for write-combining."""

    @abc.abstractmethod
    def mempin(self, owner: Any, pointer: int, size: int, mapped: bool) -> MappedMemory | PinnedMemory:
        """Page-locks host memory that `owner` holds."""

    @abc.abstractmethod
    def initialize(self) -> None:
        """Prepares for use, with the context current. It may be called more than once."""

    @abc.abstractmethod
    def get_ipc_handle(self, memory: MemoryPointer) -> IpcHandle:
        """A handle by which another process opens the memory."""

    @abc.abstractmethod
    def get_memory_info(self) -> MemoryInfo:
        """The free and total memory. It may raise NotImplementedError."""

    @abc.abstractmethod
    def reset(self) -> None:
        """Gives up what the manager holds for its context."""

    @abc.abstractmethod
    def defer_cleanup(self) -> contextlib.AbstractContextManager[None]:
        """A `with` block in which nothing is freed."""

    @property
    @abc.abstractmethod
    def interface_version(self) -> int:
        """The version of this interface, which is 1."""


class HostOnlyCUDAMemoryManager(BaseCUDAMemoryManager):
    """The base for plug-ins that manage only device memory. `allocations` is a dictionary for their own use."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.allocations: dict[Any, Any] = {}

    def memhostalloc(
        self, size: int, mapped: bool = False, portable: bool = False, wc: bool = False
    ) -> MappedMemory | PinnedMemory:
        buffer = _cuda.allocate_pinned(self.context.handle, size, bool(mapped), bool(portable), bool(wc))
        return (MappedMemory if mapped else PinnedMemory)(self.context, _cuda.buffer_address(buffer), size, buffer)

    def mempin(self, owner: Any, pointer: int, size: int, mapped: bool = False) -> MappedMemory | PinnedMemory:
        address, unpin = to_handle(pointer), None
        if size:
            _cuda.pin(self.context.handle, address, size, bool(mapped))
            unpin = functools.partial(_cuda.unpin, self.context.handle, address)
        return (MappedMemory if mapped else PinnedMemory)(self.context, address, size, owner, unpin)

    def memallocmanaged(self, size: int, attach_global: bool = True) -> ManagedMemory:
        """Allocates managed memory, for all streams or at first only for the host."""
        buffer = _cuda.allocate_managed(self.context.handle, size, bool(attach_global))
        return ManagedMemory(self.context, _cuda.buffer_address(buffer), size, buffer)

    def reset(self) -> None:
        self.allocations.clear()
        self.context.deallocations.clear()

    @contextlib.contextmanager
    def defer_cleanup(self) -> Iterator[None]:
        with self.context.deallocations.disable():
            yield


class GetIpcHandleMixin:
    """Gives `get_ipc_handle` to a plug-in whose memory comes from cuMemAlloc."""

    context: Any

    def get_ipc_handle(self, memory: MemoryPointer) -> IpcHandle:
        """A handle by which another process opens the memory."""
        handle, offset = _cuda.export_memory(memory.device_pointer)
        return IpcHandle(memory, handle, memory.size, self.context.device.get_device_identity(), offset)


class DefaultMemoryManager(GetIpcHandleMixin, HostOnlyCUDAMemoryManager):
    """The manager that is used without a plug-in."""

    interface_version = INTERFACE_VERSION

    @property
    def deallocations(self) -> Any:
        """The memory that is waiting to be freed."""
        return self.context.deallocations

    def initialize(self) -> None:
        """The context's heap needs no preparing."""

    def memalloc(self, size: int) -> MemoryPointer:
        buffer = _cuda.allocate(self.context.handle, size)
        return MemoryPointer(self.context, _cuda.buffer_address(buffer), size, buffer)

    def get_memory_info(self) -> MemoryInfo:
        return MemoryInfo(*_cuda.memory_info(self.context.handle))
