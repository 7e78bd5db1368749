import numpy as np
import pytest
from cupola import core


def test_growing_keeps_the_contents(device, stream, read):
    resource = core.VirtualMemoryResource(device)
    buffer = resource.allocate(1000)
    unit = buffer.size
    assert unit >= 1000 and buffer.handle % unit == 0 and buffer.device_id == 0
    buffer.fill(5, stream=stream)
    for units in (2, 4):
        assert resource.modify_allocation(buffer, units * unit - 1) is buffer
        assert buffer.size == units * unit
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
