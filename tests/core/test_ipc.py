import pickle

import pytest
from cupola import core

PROGRAM = """
import multiprocessing, pickle
import numpy as np
from cupola import core

def start():
    device = core.Device()
    device.set_current()
    return device, device.create_stream()

def read(buffer, stream):
    staging = buffer.copy_to(core.LegacyPinnedMemoryResource().allocate(buffer.size), stream=stream)
    stream.sync()
    return set(np.from_dlpack(staging).tolist())

def child(pipe, whole):
    device, stream = start()
    assert whole.is_mapped and whole.memory_resource.is_mapped and read(whole, stream) == {1}
    try:
        whole.memory_resource.allocate(8, stream=stream)
    except TypeError:
        pass
    else:
        raise AssertionError("a mapped pool allocated")

    pickled = pickle.loads(pipe.recv())
    assert pickled.memory_resource is whole.memory_resource and read(pickled, stream) == {2}

    handle, descriptor, event = pipe.recv()
    kind = type(whole.memory_resource)
    pool = kind.from_allocation_handle(*[device][: kind is core.DeviceMemoryResource], handle)
    assert pool is kind.from_registry(handle.uuid)
    stream.wait(event)
    first, second = (core.Buffer.from_ipc_descriptor(pool, descriptor, stream=stream) for _ in range(2))
    first.close()
    assert second.size == descriptor.size == 300 and read(second, stream) == {3}

    for buffer in (whole, pickled, second):
        buffer.fill(9, stream=stream)
    stream.sync()
    pickled.close()
    assert read(pickle.loads(pickle.dumps(pickled)), stream) == {9}
    pipe.send(second)
    assert pipe.recv() == "done"

if __name__ == "__main__":
    device, stream = start()
    pool = POOL
    buffers = [pool.allocate(100 * i, stream=stream) for i in (1, 2, 3)]
    for value, buffer in enumerate(buffers, 1):
        buffer.fill(value, stream=stream)
    event = stream.record(options=core.EventOptions(ipc_enabled=True))
    stream.sync()
    spawn = multiprocessing.get_context("spawn")
    pipe, far_end = spawn.Pipe()
    process = spawn.Process(target=child, args=(far_end, buffers[0]), daemon=True)
    process.start()
    far_end.close()
    pipe.send(pickle.dumps(buffers[1]))
    pipe.send((pool.allocation_handle, buffers[2].ipc_descriptor, event))
    assert pipe.recv() == buffers[2]
    pipe.send("done")
    process.join()
    print(process.exitcode, [read(buffer, stream) for buffer in buffers])
"""
OPTIONS = {"ipc_enabled": True, "max_size": 32 << 20}


@pytest.mark.parametrize("pool", ["DeviceMemoryResource(device, {})", "PinnedMemoryResource({})"])
def test_two_processes(run_python, pool):
    done = run_python(script=PROGRAM.replace("POOL", "core." + pool.format(OPTIONS)))
    assert (done.stdout, done.stderr) == ("0 [{9}, {9}, {9}]\n", "")


def test_within_one_process(device, stream):
    pool = core.DeviceMemoryResource(device, OPTIONS)
    buffer = pool.allocate(64, stream=stream)
    assert pool.is_ipc_enabled and pickle.loads(pickle.dumps(pool)) is pool
    assert pickle.loads(pickle.dumps(buffer)) == buffer
    assert pickle.loads(pickle.dumps(buffer.ipc_descriptor)) == buffer.get_ipc_descriptor()
    handle = pool.get_allocation_handle()
    assert handle.uuid == pool.uuid and int(handle) == handle.handle > 2
    handle.close()
    assert handle.is_closed and not pool.allocation_handle.is_closed


def test_what_cannot_be_shared(device, stream):
    for private in (device.allocate(8, stream=stream), device.memory_resource, stream.record()):
        with pytest.raises(RuntimeError, match="not IPC-enabled"):
            pickle.dumps(private)
    pool = core.DeviceMemoryResource(device, OPTIONS)
    pickled = pickle.dumps(pool)
    pool.close()
    with pytest.raises(RuntimeError, match="not found"):
        pickle.loads(pickled)
    with pytest.raises(ValueError, match="file descriptor"):
        core.DeviceMemoryResource.from_allocation_handle(device, -1)


def test_a_pool_keeps_its_kind(device):
    on_device = core.DeviceMemoryResource(device, {"max_size": 2 << 20, "ipc_enabled": True})
    pinned = core.PinnedMemoryResource({"max_size": 2 << 20, "ipc_enabled": True})
    for mistake in (
        lambda: core.PinnedMemoryResource.from_allocation_handle(on_device.allocation_handle),
        lambda: core.DeviceMemoryResource.from_allocation_handle(device, pinned.allocation_handle),
        lambda: core.PinnedMemoryResource.from_registry(on_device.uuid),
        lambda: core.DeviceMemoryResource.from_registry(pinned.uuid),
        lambda: pinned.register(on_device.uuid),
    ):
        with pytest.raises(TypeError, match=r"is a \w+MemoryResource, not a"):
            mistake()
