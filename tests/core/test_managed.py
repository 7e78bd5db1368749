import pickle

import numpy as np
import pytest
from cupola import core
from cupola.bindings import driver
from cupola.core.utils import discard_batch, discard_prefetch_batch, prefetch_batch

SIZE = 1 << 16


@pytest.fixture
def buffer(stream):
    buffer = core.ManagedMemoryResource().allocate(SIZE, stream=stream)
    stream.sync()
    return buffer


def test_host_and_device_share_it(device, stream, buffer, kernel):
    assert isinstance(buffer, core.ManagedBuffer) and buffer.is_managed and buffer.__dlpack_device__() == (13, 0)
    values = np.from_dlpack(buffer).view(np.int32)
    buffer.fill(np.int32(3), stream=stream)
    buffer.prefetch(device, stream=stream)
    core.launch(stream, core.LaunchConfig(grid=1, block=8), kernel("int* p", "p[threadIdx.x] *= 2;"), buffer)
    prefetch_batch(stream, [buffer], core.Host())
    stream.sync()
    assert list(values[6:10]) == [6, 6, 3, 3]


def test_advice(device, request):
    _, pointer = driver.cuMemAllocManaged(SIZE, 1)  # Some drivers take no advice for the memory of a pool.
    request.addfinalizer(lambda: driver.cuMemFree(pointer))
    buffer = core.ManagedBuffer.from_handle(pointer, SIZE)
    buffer.read_mostly = True
    assert buffer.read_mostly
    buffer.read_mostly = False
    assert not buffer.read_mostly
    for place in (device, core.Host(), None):
        buffer.preferred_location = place
        assert buffer.preferred_location is place
    buffer.accessed_by.add(device)
    assert buffer.accessed_by == {device}
    buffer.accessed_by = [core.Host()]
    assert set(buffer.accessed_by) == {core.Host()}
    buffer.accessed_by.clear()
    assert not buffer.accessed_by


def test_discarded_memory_can_be_written_again(device, stream, buffer, read):
    buffer.discard(stream=stream)
    buffer.discard_prefetch(device, stream=stream)
    discard_batch(stream, [buffer])
    discard_prefetch_batch(stream, [buffer], [device])
    buffer.fill(1, stream=stream)
    assert read(buffer).sum() == SIZE


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, None),
        ({"preferred_location": 0}, ("device", 0)),
        ({"preferred_location": -1}, ("host", None)),
        ({"preferred_location": 0, "preferred_location_type": "host_numa"}, ("host_numa", 0)),
    ],
)
def test_preferred_location_of_a_resource(device, options, expected):
    resource = core.ManagedMemoryResource(core.ManagedMemoryResourceOptions(**options))
    assert resource.preferred_location == expected
    assert resource.device_id == (0 if expected == ("device", 0) else -1)


def test_refusals(device, stream, buffer):
    with pytest.raises(ValueError, match="managed"):
        prefetch_batch(stream, [device.allocate(8, stream=stream)], device)
    with pytest.raises(ValueError, match="length"):
        prefetch_batch(stream, [buffer] * 3, [device] * 2)
    with pytest.raises(TypeError, match="Device"):
        buffer.prefetch(0, stream=stream)
    with pytest.raises(ValueError, match="None"):
        core.ManagedMemoryResource({"preferred_location": 0, "preferred_location_type": "host"})


def test_host():
    assert core.Host() is core.Host() is not core.Host.numa_current()
    for host in (core.Host(), core.Host(numa_id=1), core.Host.numa_current()):
        assert pickle.loads(pickle.dumps(host)) is host
    with pytest.raises(ValueError, match="exclusive"):
        core.Host(0, is_numa_current=True)


def test_the_last_prefetch(device, stream):
    address = driver.checked.cuMemAllocManaged(4096, 1)
    buffer = core.ManagedBuffer.from_handle(address, 4096)
    assert buffer.last_prefetch_location is None
    for place in (device, core.Host()):
        buffer.prefetch(place, stream=stream)
        stream.sync()
        assert buffer.last_prefetch_location is place
    with pytest.raises(ValueError, match="2 buffers and 1 locations"):
        core.utils.prefetch_batch(stream, [buffer, buffer], [device])
    with pytest.raises(ValueError, match="location is required"):
        buffer.prefetch(None, stream=stream)
    driver.checked.cuMemFree(address)
