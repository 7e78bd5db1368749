import numpy as np
import pytest
from cupola import core


def test_the_current_pool_is_borrowed(device, stream):
    pool = core.DeviceMemoryResource(device)
    assert not pool.is_handle_owned and not pool.is_ipc_enabled and pool.uuid is None and pool.device_id == 0
    assert int(pool.handle) == int(device.memory_resource.handle)
    pool.close()
    assert pool.allocate(8, stream=stream).memory_resource is pool


def test_an_owned_pool_outlives_its_buffers(device, stream, read):
    pool = core.DeviceMemoryResource(0, core.DeviceMemoryResourceOptions(max_size=32 << 20))
    buffer = pool.allocate(1000, stream=stream)
    assert pool.is_handle_owned
    pool.close()
    assert pool.is_closed and "closed" in repr(pool)
    with pytest.raises(RuntimeError, match="closed"):
        pool.allocate(8, stream=stream)
    del pool
    buffer.fill(2, stream=stream)
    assert read(buffer).sum() == 2000


def test_attributes(device, stream):
    pool = core.DeviceMemoryResource(device, {"max_size": 32 << 20})
    attributes = pool.attributes
    assert attributes.used_mem_current == 0 and attributes.reuse_allow_opportunistic is True
    buffer = pool.allocate(4096, stream=stream)
    stream.sync()
    assert attributes.reserved_mem_current >= attributes.used_mem_current >= 4096
    buffer.close()
    stream.sync()
    assert attributes.used_mem_current == 0 and attributes.used_mem_high >= 4096
    attributes.release_threshold = 1 << 40
    assert "release_threshold=1099511627776" in repr(attributes)
    with pytest.raises(core.OutOfMemoryError):
        pool.allocate(1 << 30, stream=stream)


@pytest.mark.parametrize("options", [None, {"max_size": 32 << 20}, {"numa_id": 0, "max_size": 32 << 20}])
def test_pinned_pool(stream, kernel, options):
    pool = core.PinnedMemoryResource(options)
    assert pool.device_id == -1 and pool.is_host_accessible and pool.is_handle_owned == (options is not None)
    buffer = pool.allocate(16, stream=stream)
    core.launch(stream, core.LaunchConfig(grid=1, block=4), kernel("int* p", "p[threadIdx.x] = threadIdx.x;"), buffer)
    stream.sync()
    assert list(np.from_dlpack(buffer).view(np.int32)) == [0, 1, 2, 3]


def test_no_peers_at_first(device):
    pool = core.DeviceMemoryResource(device, {"max_size": 32 << 20})
    pool.peer_accessible_by = [device]
    assert pool.peer_accessible_by == set() and 0 not in pool.peer_accessible_by
    with pytest.raises(ValueError, match="device_id"):
        pool.peer_accessible_by.add(99)


def test_peer_access(device, second_device, stream, kernel, read):
    pool = core.DeviceMemoryResource(device, {"max_size": 32 << 20})
    pool.peer_accessible_by.add(1)
    assert pool.peer_accessible_by == {second_device}
    buffer = pool.allocate(4, stream=stream)
    remote = second_device.create_stream()
    remote.wait(stream)
    core.launch(remote, core.LaunchConfig(grid=1, block=1), kernel("int* p", "*p = 5;"), buffer)
    stream.wait(remote)
    assert read(buffer, np.int32)[0] == 5
    pool.peer_accessible_by.clear()
    assert len(pool.peer_accessible_by) == 0


def test_graph_memory(device, stream, pinned):
    resource = core.GraphMemoryResource(device)
    with pytest.raises(RuntimeError, match="non-capturing"):
        resource.allocate(8, stream=stream)
    result, values = pinned(np.zeros(64, np.uint8))
    builder = device.create_graph_builder().begin_building()
    with pytest.raises(RuntimeError, match="capturing"):
        device.allocate(8, stream=builder)
    with resource.allocate(64, stream=builder) as scratch:
        scratch.fill(9, stream=builder)
        scratch.copy_to(result, stream=builder)
    graph = builder.end_building().complete()
    for _ in range(2):  # A second launch fails unless the free was captured too.
        graph.launch(stream)
    stream.sync()
    assert (values == 9).all() and resource.attributes.used_mem_high >= 64
    graph.close()
    resource.trim()
    resource.attributes.used_mem_high = 0
    with pytest.raises(AttributeError, match="zero"):
        resource.attributes.used_mem_high = 1


def test_a_buffer_dropped_during_capture_of_its_stream(device, stream, pinned, capfd):
    result, values = pinned(np.zeros(8, np.uint8))
    unrelated = device.allocate(8, stream=stream)
    builder = stream.create_graph_builder().begin_building()
    del unrelated
    result.fill(4, stream=builder)
    builder.end_building().complete().launch(stream)
    stream.sync()
    assert (values == 4).all() and capfd.readouterr().err == ""


def test_trimming(device, stream):
    pool = core.DeviceMemoryResource(device, {})
    pool.attributes.release_threshold = 1 << 40
    pool.allocate(1 << 20, stream=stream).close()
    stream.sync()
    held = pool.attributes.reserved_mem_current
    builder = device.create_graph_builder().begin_building("global")
    pool.trim(held)
    assert pool.attributes.reserved_mem_current == held >= 1 << 20
    pool.trim()
    assert pool.attributes.reserved_mem_current == 0 and builder.is_building
    builder.end_building()


def test_a_failed_release_is_a_warning(device):
    buffer = core.Buffer.from_handle(1 << 21, 1 << 21, mr=core.VirtualMemoryResource(device))
    with pytest.warns(core.CUDAWarning, match="could not release a buffer"):
        buffer.close()
    assert issubclass(core.CUDAOutOfMemoryError, MemoryError) and issubclass(core.CUDAOutOfMemoryError, core.CUDAError)


def test_attributes_come_from_their_object():
    for cls in (core.MemPoolAttributes, core.DeviceProperties, core.KernelOccupancy, core.DeviceResources):
        with pytest.raises(RuntimeError, match="cannot be instantiated directly"):
            cls()


def test_attributes_keep_their_pool(device, stream):
    pool = core.DeviceMemoryResource(device, {})
    attributes = pool.attributes
    pool.allocate(4096, stream=stream).close()
    pool.close()
    assert attributes.used_mem_high >= 4096
