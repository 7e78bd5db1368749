"""What a kernel reports about itself."""

from __future__ import annotations

from typing import Any, NamedTuple, SupportsInt

from cupola._core import Device, Kernel, LaunchConfig
from cupola.core._attributes import Attribute, AttributeView, owner_given


class ParamInfo(NamedTuple):
    """Where a parameter lies in the kernel's parameter block, in bytes."""

    offset: int
    size: int


class MaxPotentialBlockSizeOccupancyResult(NamedTuple):
    """The block size with the best occupancy, and the smallest grid that fills the device with it."""

    min_grid_size: int
    max_block_size: int


class _Number(int):
    """An attribute's value that can also be called with a device, as attributes were before 1.0."""

    view: KernelAttributes
    name: str

    def __call__(self, device_id: Device | int | None = None) -> Any:
        return getattr(self.view[Device(device_id)], self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return (bool if isinstance(self, _Flag) else int), (int(self),)


class _Flag(_Number):
    """Stands in for `bool`, which cannot be subclassed."""

    __class__ = property(lambda self: bool)  # type: ignore[assignment]

    def __repr__(self) -> str:
        return repr(self != 0)


class KernelAttributes(AttributeView):
    """A kernel's attributes on the current device. `attributes[device]` gives those on another."""

    _source: Kernel

    def __init__(self, source: Kernel | None = None, device: Device | None = None) -> None:
        super().__init__(source)
        self._device = device

    def __getitem__(self, device: Device | int) -> KernelAttributes:
        return KernelAttributes(self._source, Device(device))

    def _read(self, number: int) -> int:
        return self._source._attribute(number, self._device)

    def _write(self, number: int, value: int) -> None:
        self._source._set_attribute(number, value, self._device)

    def _present(self, name: str, value: int) -> Any:
        if self._device is not None:
            return value
        number = _Flag(value) if isinstance(value, bool) else _Number(value)
        number.view, number.name = self, name
        return number

    max_threads_per_block = Attribute(0, int, "The largest block that a launch can have.")
    shared_size_bytes = Attribute(1, int, "The static shared memory of a block.")
    const_size_bytes = Attribute(2, int, "The constant memory that the code declares.")
    local_size_bytes = Attribute(3, int, "The local memory of a thread, spills included.")
    num_regs = Attribute(4, int, "The registers of a thread.")
    ptx_version = Attribute(5, int, "The virtual architecture that it was compiled for, such as 90.")
    binary_version = Attribute(6, int, "The architecture that it was assembled for.")
    cache_mode_ca = Attribute(7, bool, "Whether it was assembled with --dlcm=ca.")
    max_dynamic_shared_size_bytes = Attribute(8, int, "The limit of dynamic shared memory.", writable=True)
    preferred_shared_memory_carveout = Attribute(9, int, "Shared memory's part of L1 in percent, or -1.", writable=True)
    cluster_size_must_be_set = Attribute(10, bool, "Whether a launch needs a cluster size.")
    required_cluster_width = Attribute(11, int, "The cluster's extent along x, or 0.", writable=True)
    required_cluster_height = Attribute(12, int, "The cluster's extent along y, or 0.", writable=True)
    required_cluster_depth = Attribute(13, int, "The cluster's extent along z, or 0.", writable=True)
    non_portable_cluster_size_allowed = Attribute(14, bool, "Whether clusters may exceed 8 blocks.", writable=True)
    cluster_scheduling_policy_preference = Attribute(15, int, "A CUclusterSchedulingPolicy.", writable=True)

    @property
    def device_node_update_supported(self) -> bool:
        """Whether kernels can update a graph's node that runs this one. It needs CUDA 13.3."""
        from cupola.bindings import VersionError, driver

        if driver.CUDA_VERSION < 13030:
            raise VersionError("device_node_update_supported needs a driver of CUDA 13.3")
        return bool(self._read(driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_DEVICE_NODE_UPDATE_SUPPORTED))


def _function_in(handle: Any) -> int:
    """cuda.core takes a function's own address as `_ptr`, which elsewhere is where the address is stored."""
    slot: int = handle.slot_address if hasattr(handle, "slot_address") else handle.getPtr()
    with open("/proc/self/maps", "rb") as maps:
        for span, rights, *_ in map(bytes.split, maps):
            start, end = (int(edge, 16) for edge in span.split(b"-"))
            if start <= slot < end and b"x" in rights:
                return slot
    return int(handle)


class KernelOccupancy:
    """How many of a kernel's blocks and clusters the current device runs at once."""

    def __init__(self, kernel: Kernel | None = None) -> None:
        self._kernel = owner_given(self, kernel)

    def max_active_blocks_per_multiprocessor(self, block_size: int, dynamic_shared_memory_size: int) -> int:
        """How many blocks of this size fit on one multiprocessor."""
        return self._kernel._max_active_blocks(block_size, dynamic_shared_memory_size)

    def max_potential_block_size(
        self, dynamic_shared_memory_needed: SupportsInt, block_size_limit: int
    ) -> MaxPotentialBlockSizeOccupancyResult:
        """The block size with the best occupancy, up to `block_size_limit` unless that is zero.

        `dynamic_shared_memory_needed` is a number of bytes, or a `CUoccupancyB2DSize` that computes it.
        """
        if type(dynamic_shared_memory_needed).__name__ == "CUoccupancyB2DSize":
            found = self._kernel._max_block_size(0, block_size_limit, _function_in(dynamic_shared_memory_needed))
        elif hasattr(dynamic_shared_memory_needed, "__index__"):
            found = self._kernel._max_block_size(int(dynamic_shared_memory_needed), block_size_limit, 0)
        else:
            raise TypeError("dynamic_shared_memory_needed must be an int or a CUoccupancyB2DSize")
        return MaxPotentialBlockSizeOccupancyResult(*found)

    def available_dynamic_shared_memory_per_block(self, num_blocks_per_multiprocessor: int, block_size: int) -> int:
        """The bytes that each block can have while that many fit on one multiprocessor."""
        return self._kernel._available_shared_memory(num_blocks_per_multiprocessor, block_size)

    def max_potential_cluster_size(self, config: LaunchConfig, stream: object = None) -> int:
        """The most blocks that a cluster of this launch could have."""
        return self._kernel._max_cluster_size(config, Device().default_stream if stream is None else stream)

    def max_active_clusters(self, config: LaunchConfig, stream: object = None) -> int:
        """How many clusters of this launch fit on the device."""
        return self._kernel._max_active_clusters(config, Device().default_stream if stream is None else stream)

    def __repr__(self) -> str:
        return f"<KernelOccupancy of {self._kernel!r}>"
