import os
import pickle

import numpy as np
import pytest
from cupola import core
from cupola.bindings import driver


def test_growing_keeps_the_contents(device, stream, read):
    resource = core.VirtualMemoryResource(device)
    buffer = resource.allocate(1000)
    unit = buffer.size
    assert unit >= 1000 and buffer.handle % unit == 0 and buffer.device_id == 0
    buffer.fill(5, stream=stream)
    for units in (2, 4):
        assert resource.modify_allocation(buffer, units * unit - 1).size == buffer.size == units * unit
        core.Buffer.from_handle(buffer.handle + buffer.size - 1, 1).fill(units, stream=stream)
    values = read(buffer)
    assert (values[:unit] == 5).all() and values[2 * unit - 1] == 2 and values[-1] == 4
    assert resource.modify_allocation(buffer, 10).size == 4 * unit


def test_growing_where_the_next_addresses_are_taken(device, stream, read):
    resource = core.VirtualMemoryResource(device)
    buffer = resource.allocate(1)
    unit = buffer.size
    neighbour = core.VirtualMemoryResource(device, {"addr_hint": buffer.handle + unit}).allocate(1)
    buffer.fill(7, stream=stream)
    neighbour.fill(8, stream=stream)
    resource.modify_allocation(buffer, 2 * unit)
    assert (read(buffer)[:unit] == 7).all() and (read(neighbour) == 8).all()


def test_a_failed_growth_changes_nothing(device, stream, read):
    resource = core.VirtualMemoryResource(device)
    buffer = resource.allocate(1)
    buffer.fill(1, stream=stream)
    before = buffer.handle, buffer.size
    with pytest.raises(core.CUDAError):
        resource.modify_allocation(buffer, 1 << 46)
    assert (buffer.handle, buffer.size) == before and read(buffer).all()


@pytest.mark.parametrize("location", ["host", "host_numa"])
def test_pages_on_the_host(device, stream, location):
    resource = core.VirtualMemoryResource(
        device, core.VirtualMemoryResourceOptions(location_type=location, handle_type=None)
    )
    assert resource.is_host_accessible and resource.device_id == -1
    buffer = resource.allocate(64)
    buffer.fill(3, stream=stream)
    stream.sync()
    assert (np.from_dlpack(buffer) == 3).all()


def test_refusals(device, stream):
    with pytest.raises(ValueError, match="granularity"):
        core.VirtualMemoryResource(device, {"granularity": "fine"})
    with pytest.raises(ValueError, match="not allocated by"):
        core.VirtualMemoryResource(device).modify_allocation(device.allocate(8, stream=stream), 16)
    with pytest.raises(ValueError, match="numa_id is only for"):
        core.VirtualMemoryResource(device, {"numa_id": 0})
    resource = core.VirtualMemoryResource(device)
    with pytest.raises(ValueError, match="the resource's location_type"):
        resource.modify_allocation(resource.allocate(1), 16, {"handle_type": None})


def test_either_buffer_of_a_growth_outlives_the_other(device, stream, read):
    resource = core.VirtualMemoryResource(device)
    for closed in (0, 1):
        first = resource.allocate(1)
        unit = first.size
        first.fill(6, stream=stream)
        both = [first, resource.modify_allocation(first, unit + 1)]
        assert all(isinstance(each, core.VirtualMemoryBuffer) for each in both)
        both.pop(closed).close()
        assert (read(both[0])[:unit] == 6).all()


def test_a_growth_leaves_the_access_of_earlier_pages(device):
    resource = core.VirtualMemoryResource(device)
    buffer = resource.allocate(1)
    unit, place = buffer.size, driver.CUmemLocation(type=1, id=0)
    grown = resource.modify_allocation(buffer, 2 * unit, {"self_access": "r"})
    flags = driver.CUmemAccess_flags
    found = [driver.checked.cuMemGetAccess(place, grown.handle + offset) for offset in (0, unit)]
    assert found == [flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE, flags.CU_MEM_ACCESS_FLAGS_PROT_READ]


def test_it_frees_a_range_that_the_program_mapped(device):
    cu, resource = driver.checked, core.VirtualMemoryResource(device)
    size = resource.allocate(1).size
    properties = driver.CUmemAllocationProp(type=1, location=driver.CUmemLocation(type=1, id=0))
    address, pages = cu.cuMemAddressReserve(size, 0, 0, 0), cu.cuMemCreate(size, properties, 0)
    cu.cuMemMap(address, size, 0, pages, 0)
    cu.cuMemRelease(pages)
    core.Buffer.from_handle(address, size, mr=resource).close()
    assert driver.cuMemRetainAllocationHandle(int(address))[0] != driver.CUresult.CUDA_SUCCESS


def test_file_descriptors_by_a_way_of_ones_own(device, stream, read):
    resource = core.VirtualMemoryResource(device)
    buffer = resource.allocate(1)
    unit = buffer.size
    buffer = resource.modify_allocation(buffer, 3 * unit)
    sent = buffer.ipc_descriptor
    assert resource.is_ipc_enabled and (sent.sizes, sent.handle_type) == ((unit, 2 * unit), "posix_fd")
    numbers = sent.fds
    received = core.VirtualMemoryFdBufferDescriptor.from_fds(numbers, sent.sizes, size=unit + 5)
    del sent
    with pytest.raises(OSError, match="Bad file"):
        os.fstat(numbers[0])
    mapped = core.Buffer.from_ipc_descriptor(resource, received, stream=stream)
    buffer.fill(4, stream=stream)
    stream.sync()
    buffer.close()
    assert mapped.is_mapped and read(mapped).tolist() == [4] * (unit + 5)
    assert resource.modify_allocation(mapped, 4 * unit).size == 4 * unit
    with pytest.raises(RuntimeError, match="cannot be exported again"):
        _ = mapped.ipc_descriptor


def test_refusals_to_share(device):
    resource = core.VirtualMemoryResource(device)
    buffer = resource.allocate(1)
    sent = buffer.ipc_descriptor
    with pytest.raises(RuntimeError, match="not IPC-enabled"):
        _ = core.VirtualMemoryResource(device, {"handle_type": None}).allocate(1).ipc_descriptor
    with pytest.raises(TypeError, match="through multiprocessing"):
        pickle.dumps(buffer)
    with pytest.raises(TypeError, match="by a VirtualMemoryResource"):
        core.Buffer.from_ipc_descriptor(device.memory_resource, sent)
    for sizes, size in [((), None), ((0,), None), (sent.sizes, buffer.size + 1)]:
        with pytest.raises(ValueError, match="size"):
            type(sent).from_fds(sent.fds, sizes, size=size)
    with pytest.raises(core.CUDAError):
        core.Buffer.from_ipc_descriptor(resource, type(sent).from_fds(sent.fds, [2 * buffer.size]))
    fabric = core.VirtualMemoryFabricBufferDescriptor.from_handles([bytes(64)], sent.sizes, owner_uuid=device.uuid)
    assert pickle.loads(pickle.dumps(fabric)) == fabric
    with pytest.raises(ValueError, match="another handle_type"):
        core.Buffer.from_ipc_descriptor(resource, fabric)


def test_between_processes(run_python):
    script = """
        import multiprocessing
        import numpy as np
        from cupola import core

        def child(first, queue):
            core.Device().set_current()
            stream = core.Device().create_stream()
            for value, buffer in enumerate([first, queue.get()], 1):
                buffer.fill(value, stream=stream)
            stream.sync()

        if __name__ == "__main__":
            device = core.Device()
            device.set_current()
            stream, spawn = device.create_stream(), multiprocessing.get_context("spawn")
            buffers = [core.VirtualMemoryResource(device).allocate(1) for _ in range(2)]
            queue = spawn.Queue()
            queue.put(buffers[1])
            process = spawn.Process(target=child, args=(buffers[0], queue))
            process.start()
            process.join()
            for buffer in buffers:
                staging = buffer.copy_to(core.LegacyPinnedMemoryResource().allocate(buffer.size), stream=stream)
                stream.sync()
                print(np.unique(np.from_dlpack(staging)))
    """
    assert run_python(script=script).stdout == "[1]\n[2]\n"
