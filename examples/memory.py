"""Counts allocations with a resource of its own, grows a virtual allocation, and shares a buffer with a process."""

import multiprocessing

import numpy as np
from cupola.core import Buffer, Device, DeviceMemoryResource, MemoryResource, Stream, VirtualMemoryResource
from cupola.core import LegacyPinnedMemoryResource as Pinned


class Counting(MemoryResource):
    """Takes its memory from another resource, and knows how much of it is in use."""

    is_device_accessible, is_host_accessible, device_id = True, False, 0

    def __init__(self, upstream: MemoryResource) -> None:
        self.upstream = upstream
        self.blocks: dict[int, Buffer] = {}

    def allocate(self, size: int, stream: object = None) -> Buffer:
        block = self.upstream.allocate(size, stream=stream)
        self.blocks[block.handle] = block
        return Buffer.from_handle(block.handle, size, mr=self, stream=stream)

    def deallocate(self, ptr: int, size: int, stream: object = None) -> None:
        self.blocks.pop(ptr).close(stream)

    def in_use(self) -> int:
        return sum(block.size for block in self.blocks.values())


def read(buffer: Buffer, stream: Stream) -> np.ndarray:
    on_host = buffer.copy_to(Pinned().allocate(buffer.size), stream=stream)
    stream.sync()
    return np.from_dlpack(on_host)


def fill_in_child(buffer: Buffer) -> None:
    stream = Device().create_stream()
    buffer.fill(42, stream=stream)
    stream.sync()


def main() -> None:
    device = Device()
    device.set_current()
    stream = device.create_stream()

    counting = Counting(device.memory_resource)
    with counting.allocate(1000, stream=stream):
        assert counting.in_use() == 1000
    assert counting.in_use() == 0

    virtual = VirtualMemoryResource(device)
    growing = virtual.allocate(1)
    growing.fill(7, stream=stream)
    virtual.modify_allocation(growing, 2 * growing.size)
    assert read(growing, stream)[0] == 7
    print("grown to", growing.size, "bytes")

    pool = DeviceMemoryResource(device, {"ipc_enabled": True, "max_size": 32 << 20})
    shared = pool.allocate(16, stream=stream)
    stream.sync()
    child = multiprocessing.get_context("spawn").Process(target=fill_in_child, args=(shared,))
    child.start()
    child.join()
    assert (read(shared, stream) == 42).all()
    print("the child wrote", read(shared, stream))


if __name__ == "__main__":
    main()
