"""Devices, their contexts, and the choice of their memory manager."""

from __future__ import annotations

import atexit
import contextlib
import importlib
import math
from collections.abc import Callable, Iterator
from typing import Any

from cupola import _cuda
from cupola.cuda import config
from cupola.cuda.cudadrv import _streams
from cupola.cuda.cudadrv._device_info import DeviceInfo
from cupola.cuda.cudadrv._handle import to_handle
from cupola.cuda.cudadrv._ipc import IpcHandle
from cupola.cuda.cudadrv._managers import INTERFACE_VERSION, DefaultMemoryManager, MemoryInfo
from cupola.cuda.cudadrv._memory import ManagedMemory, MappedMemory, MemoryPointer, PinnedMemory

_contexts: dict[int, Context] = {}
_plugin: Any = None


class Deallocations:
    """A context's queue of memory that is waiting to be freed."""

    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __len__(self) -> int:
        return _cuda.queued_frees(self._handle)

    def clear(self) -> None:
        """Frees the memory now, unless that has been disabled."""
        _cuda.flush_frees(self._handle)

    @contextlib.contextmanager
    def disable(self) -> Iterator[None]:
        """A `with` block in which nothing is freed."""
        _cuda.hold_frees(self._handle, True)
        try:
            yield
        finally:
            _cuda.hold_frees(self._handle, False)

    @property
    def is_disabled(self) -> bool:
        """Whether a `disable` block is open."""
        return _cuda.frees_held(self._handle)


class Device(DeviceInfo):
    """A device, by its ordinal. Each `CU_DEVICE_ATTRIBUTE_X` of the driver is its attribute `X`.

    Attributes:
        id: The ordinal.
    """

    def get_primary_context(self) -> Context:
        """The context that all libraries in this process share."""
        return context_of(_cuda.primary_context(self.id))

    def reset(self) -> None:
        """Frees the device arrays of the primary context, which raise an error if they are used again."""
        self.get_primary_context()._close()


class Context:
    """A CUDA context. `cuda.current_context()` gives the current one.

    Attributes:
        device: The device that it is on.
        handle: The `CUcontext`.
    """

    device: Device = None  # type: ignore[assignment]

    def __init__(self, device: Any, handle: Any) -> None:
        self.device = device if isinstance(device, Device) else Device(device)
        self.handle = to_handle(handle)
        self.extras: dict[Any, Any] = {}
        self._manager: Any = None
        self._teardowns: list[Callable[[], object]] = []

    @property
    def deallocations(self) -> Deallocations:
        """The memory that is waiting to be freed."""
        return Deallocations(self.handle)

    @property
    def memory_manager(self) -> Any:
        """What allocates this context's memory. It can be assigned."""
        if self._manager is None:
            self.memory_manager = _manager_class()(context=self)
        return self._manager

    @memory_manager.setter
    def memory_manager(self, manager: Any) -> None:
        self._manager = manager
        if type(manager) is not DefaultMemoryManager:
            _cuda.set_allocator(_allocate_by_plugin)
        with self._entered():
            manager.initialize()

    def push(self) -> None:
        """Makes this the calling thread's context, until `pop`."""
        _cuda.push_context(self.handle)

    def pop(self) -> None:
        """Undoes `push`."""
        if _cuda.active_context() != self.handle:
            raise RuntimeError("only the current context can be popped")
        _cuda.pop_context()

    @contextlib.contextmanager
    def _entered(self) -> Iterator[None]:
        self.push()
        try:
            yield
        finally:
            _cuda.pop_context()

    def synchronize(self) -> None:
        """Waits for all the work of this context."""
        _cuda.synchronize_context(self.handle)

    def reset(self) -> None:
        """Resets the memory manager, frees what is waiting, and tears down linked code. Live arrays stay valid."""
        self._tear_down()
        if self._manager is not None:
            self._manager.reset()
        self.deallocations.clear()

    def _tear_down(self) -> None:
        while self._teardowns:
            with self._entered():
                self._teardowns.pop()()

    def _close(self) -> None:
        self.reset()
        _cuda.close_heap(self.handle)

    def get_memory_info(self) -> MemoryInfo:
        """The free and total memory of the device."""
        return self.memory_manager.get_memory_info()

    def memalloc(self, bytesize: int) -> MemoryPointer:
        """Allocates device memory."""
        return self.memory_manager.memalloc(bytesize)

    def memallocmanaged(self, bytesize: int, attach_global: bool = True) -> ManagedMemory:
        """Allocates managed memory."""
        manager = self.memory_manager
        if not hasattr(manager, "memallocmanaged"):  # It is no part of the plug-ins' interface.
            manager = DefaultMemoryManager(context=self)
        return manager.memallocmanaged(bytesize, attach_global)

    def memhostalloc(
        self, bytesize: int, mapped: bool = False, portable: bool = False, wc: bool = False
    ) -> MappedMemory | PinnedMemory:
        """Allocates page-locked host memory."""
        return self.memory_manager.memhostalloc(bytesize, mapped, portable, wc)

    def mempin(self, owner: Any, pointer: int, size: int, mapped: bool = False) -> MappedMemory | PinnedMemory:
        """Page-locks host memory for as long as the result lives."""
        return self.memory_manager.mempin(owner, pointer, size, mapped)

    def get_ipc_handle(self, memory: MemoryPointer) -> IpcHandle:
        """A handle by which another process opens the memory."""
        return self.memory_manager.get_ipc_handle(memory)

    def get_active_blocks_per_multiprocessor(self, func: Any, blocksize: int, memsize: int, flags: Any = None) -> int:
        """How many blocks of `func`, which `overload.library.get_cufunc()` gives, run at once on a multiprocessor."""
        with self._entered():
            return int(func.overload._active_blocks(blocksize, memsize))

    def get_max_potential_block_size(
        self, func: Any, b2d_func: Any, memsize: int, blocksizelimit: int, flags: Any = None
    ) -> tuple[int, int]:
        """The least grid that fills the device, and the block size with which most threads then run.

        Args:
            func: What `overload.library.get_cufunc()` gives.
            b2d_func: Gives the dynamic shared memory for a block size. If it is 0 or None, that is `memsize`.
            blocksizelimit: The largest block that will do, or 0 for any.
        """
        if b2d_func and not callable(b2d_func):
            raise TypeError(f"b2d_func must be a function of the block size, 0 or None, not {b2d_func!r}")
        if blocksizelimit < 0:
            raise ValueError(f"blocksizelimit cannot be negative, and is {blocksizelimit}")
        with self._entered():
            largest = min(blocksizelimit or func.overload.max_threads_per_block, func.overload.max_threads_per_block)
        warp, room = self.device.WARP_SIZE, self.device.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
        room -= func.overload.shared_mem_per_block
        best = 0, 0
        for size in (largest, *range((largest - 1) // warp * warp, 0, -warp)):
            shared = b2d_func(size) if b2d_func else memsize
            blocks = self.get_active_blocks_per_multiprocessor(func, size, shared) if shared <= room else 0
            best = max(best, (blocks, size), key=math.prod)
        return best[0] * self.device.MULTIPROCESSOR_COUNT, best[1]

    def can_access_peer(self, peer_device: Any) -> bool:
        """Whether this context's device can reach the memory of another."""
        return _cuda.can_access_peer(self.device.id, int(peer_device))

    def enable_peer_access(self, peer_context: Any, flags: int = 0) -> None:
        """Lets kernels in this context reach the memory of another."""
        _cuda.enable_peer_access(self.handle, to_handle(getattr(peer_context, "handle", peer_context)), flags)

    def create_stream(self) -> _streams.Stream:
        """A new stream."""
        with self._entered():
            return _streams.stream()

    def create_event(self, timing: bool = True) -> _streams.Event:
        """A new event."""
        with self._entered():
            return _streams.event(timing)

    get_default_stream = staticmethod(_streams.default_stream)
    get_legacy_default_stream = staticmethod(_streams.legacy_default_stream)
    get_per_thread_default_stream = staticmethod(_streams.per_thread_default_stream)
    create_external_stream = staticmethod(_streams.external_stream)

    @contextlib.contextmanager
    def defer_cleanup(self) -> Iterator[None]:
        """A `with` block in which no memory is freed, so that nothing waits for the device."""
        with self.memory_manager.defer_cleanup(), self.deallocations.disable():
            yield

    def __eq__(self, other: object) -> bool:
        return self.handle == other.handle if isinstance(other, Context) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.handle)

    def __repr__(self) -> str:
        return f"<CUDA context {self.handle:#x} of device {self.device.id}>"


def context_of(handle: int) -> Context:
    """The one object for a context."""
    return _contexts.get(handle) or _contexts.setdefault(handle, Context(_cuda.context_device(handle), handle))


def known_contexts() -> list[Context]:
    """All contexts that `cupola.cuda` has used."""
    return [context_of(handle) for handle in _cuda.known_contexts()]


def set_memory_manager(mm_plugin: Any) -> None:
    """Has each context allocate through an instance of this subclass of `BaseCUDAMemoryManager` from now on."""
    global _plugin
    version = mm_plugin(context=None).interface_version
    if version != INTERFACE_VERSION:
        raise RuntimeError(f"the plug-in has version {version} of the interface: version {INTERFACE_VERSION} required")
    _plugin = mm_plugin
    for context in _contexts.values():
        context._manager = None
    _cuda.set_allocator(_allocate_by_plugin)


def _manager_class() -> Any:
    if _plugin is None and config.CUDA_MEMORY_MANAGER != "default":
        set_memory_manager(importlib.import_module(config.CUDA_MEMORY_MANAGER)._numba_memory_manager)
    return _plugin or DefaultMemoryManager


def _allocate_by_plugin(size: int) -> MemoryPointer | None:
    manager = context_of(_cuda.require_context()).memory_manager
    return None if type(manager) is DefaultMemoryManager else manager.memalloc(size)


@atexit.register
def _tear_down_all() -> None:
    if _cuda.is_initialized():
        for context in list(_contexts.values()):
            context._tear_down()


atexit.register(_cuda.report_unseen_failure)

if config.CUDA_MEMORY_MANAGER != "default":
    _cuda.set_allocator(_allocate_by_plugin)
