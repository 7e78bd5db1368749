import ctypes
import gc
import sys
import weakref

import numpy as np
import pytest
from cupola import core
from cupola.core.utils import CopyOptions, copy_batch


class Logging(core.MemoryResource):
    is_device_accessible, is_host_accessible, device_id = True, False, 0

    def __init__(self, inner):  # It does not call the base's.
        self.inner, self.live, self.freed = inner, {}, []

    def allocate(self, size, *, stream):
        block = self.inner.allocate(size, stream=stream)
        self.live[int(block.handle)] = block
        return core.Buffer.from_handle(block.handle, size, mr=self, stream=stream)

    def deallocate(self, ptr, size, *, stream):
        self.freed.append((size, stream))
        self.live.pop(int(ptr)).close(stream)


def test_device_buffer(device, stream):
    with device.allocate(100, stream=stream) as buffer:
        assert (buffer.size, buffer.device_id, buffer.owner) == (100, 0, None)
        assert buffer.is_device_accessible and not (buffer.is_host_accessible or buffer.is_managed or buffer.is_mapped)
        assert isinstance(buffer.memory_resource, core.DeviceMemoryResource)
        assert buffer.__dlpack_device__() == (2, 0) and "size=100" in repr(buffer)
    assert buffer.is_closed
    for use in (lambda: buffer.fill(0, stream=stream), buffer.__dlpack__, lambda: buffer.copy_to(stream=stream)):
        with pytest.raises(RuntimeError, match="closed"):
            use()


@pytest.mark.parametrize("value", [7, b"\x07", b"\x01\x02", np.uint16(513), np.float32(1.5), ctypes.c_int32(-2)])
def test_fill(device, stream, read, value):
    buffer = device.allocate(24, stream=stream)
    buffer.fill(value, stream=stream)
    pattern = bytes([value]) if isinstance(value, int) else bytes(memoryview(value))
    assert read(buffer).tobytes() == pattern * (24 // len(pattern))


@pytest.mark.parametrize(
    ("value", "error"),
    [(256, OverflowError), (-1, OverflowError), (b"abc", ValueError), (b"abcd", ValueError), (1.0, TypeError)],
)
def test_bad_fill(device, stream, value, error):
    with pytest.raises(error):
        device.allocate(6, stream=stream).fill(value, stream=stream)


def test_copies(device, stream, pinned, read):
    source, values = pinned(np.arange(50))
    buffer = device.allocate(source.size, stream=stream)
    assert source.copy_to(buffer, stream=stream) is buffer
    clone = buffer.copy_to(stream=stream)
    assert clone != buffer and (read(clone, values.dtype) == values).all()
    with pytest.raises(ValueError, match="mismatch"):
        device.allocate(8, stream=stream).copy_from(source, stream=stream)


def test_a_stream_is_required(device, stream):
    buffer = device.allocate(8, stream=stream)
    for use in (
        lambda: device.allocate(8),
        lambda: device.memory_resource.allocate(8),
        lambda: buffer.fill(0, stream=None),
    ):
        with pytest.raises(TypeError):
            use()


def test_sizes(device, stream):
    empty = device.allocate(0, stream=stream)
    empty.fill(0, stream=stream)
    assert empty.copy_to(stream=stream).size == 0
    assert device.allocate(np.int64(8), stream=stream).size == 8
    with pytest.raises(ValueError, match="negative"):
        device.allocate(-1, stream=stream)


def test_out_of_memory_is_survivable(device, stream, read):
    with pytest.raises(core.OutOfMemoryError) as caught:
        device.allocate(1 << 50, stream=stream)
    assert isinstance(caught.value, core.CUDAError) and caught.value.code == 2
    buffer = device.allocate(4, stream=stream)
    buffer.fill(1, stream=stream)
    assert read(buffer).sum() == 4


def test_dlpack_keeps_the_memory(pinned):
    buffer, array = pinned(np.arange(1 << 16))
    assert buffer.is_host_accessible and buffer.__dlpack_device__() == (3, 0)
    buffer.close()
    del buffer
    gc.collect()
    assert (array == np.arange(1 << 16)).all()


def test_borrowed_memory(device, stream, pinned):
    array = np.arange(4, dtype=np.int8)
    alive = weakref.ref(array)
    buffer = core.Buffer.from_handle(array.ctypes.data, 4, owner=array)
    del array
    assert buffer.owner is alive() and buffer.memory_resource is None
    assert buffer.is_host_accessible and not buffer.is_device_accessible and buffer.device_id == -1
    assert list(np.from_dlpack(buffer)) == [0, 1, 2, 3]
    buffer.close()
    assert alive() is None

    for memory, on_host in ((device.allocate(8, stream=stream), False), (pinned([0])[0], True)):
        alias = core.Buffer.from_handle(memory.handle, 8, owner=memory)
        assert alias == memory and alias.is_device_accessible and alias.is_host_accessible == on_host
    with pytest.raises(ValueError, match="both"):
        core.Buffer.from_handle(0, 0, mr=device.memory_resource, owner=memory)


def test_resource_written_in_python(device, stream, read):
    original, other = device.memory_resource, device.create_stream()
    device.memory_resource = resource = Logging(original)
    try:
        assert device.memory_resource is resource
        first, second, third = (device.allocate(size, stream=stream) for size in (8, 16, 32))
    finally:
        device.memory_resource = original
    assert first.memory_resource is resource and first.is_device_accessible and not first.is_managed
    first.fill(3, stream=stream)
    assert read(first.copy_to(stream=stream)).sum() == 24
    resource.freed.clear()
    first.close()
    second.close(other)
    third.set_deallocation_stream(other)
    del third
    assert resource.freed == [(8, stream), (16, other), (32, other)] and not resource.live


def test_a_resource_written_in_python_frees_within_a_capture(device, stream, pinned):
    resource = Logging(core.GraphMemoryResource(device))
    result, values = pinned(np.zeros(8, np.uint8))
    builder = device.create_graph_builder().begin_building()
    with resource.allocate(8, stream=builder) as scratch:
        scratch.fill(3, stream=builder)
        scratch.copy_to(result, stream=builder)
    assert not resource.live
    graph = builder.end_building().complete()
    for _ in range(2):
        graph.launch(stream)
    stream.sync()
    assert (values == 3).all()


def test_incomplete_resource(stream):
    class Incomplete(core.MemoryResource):
        pass

    with pytest.raises(NotImplementedError, match="allocate"):
        Incomplete().allocate(8, stream=stream)
    with pytest.raises(TypeError):
        core.Device().memory_resource = object()


def test_a_failing_deallocate_is_reported(device, stream, monkeypatch):
    reports = []
    monkeypatch.setattr(sys, "unraisablehook", reports.append)
    core.Buffer.from_handle(64, 8, mr=Logging(None), stream=stream).close()
    assert [report.exc_type for report in reports] == [KeyError]


def test_the_free_waits_for_work_on_other_streams(device, stream, hold, pinned):
    user = device.create_stream()
    result, values = pinned(np.zeros(256, np.uint8))
    buffer = device.allocate(256, stream=stream)
    buffer.fill(1, stream=stream)
    user.wait(stream)
    release = hold(user)
    buffer.copy_to(result, stream=user)
    buffer.close()
    successor = device.allocate(256, stream=stream)
    successor.fill(2, stream=stream)
    assert not stream.record().is_done
    release()
    user.sync()
    assert (values == 1).all()


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        None,
        CopyOptions(src_access_order="any"),
        [CopyOptions(overlap_mode="prefer_overlap_with_compute"), CopyOptions()],
    ],
)
def test_copy_batch(device, stream, pinned, read, options, legacy):
    sources = [pinned(np.arange(count))[0] for count in (3, 70)]
    destinations = [device.allocate(source.size, stream=stream) for source in sources]
    stream.sync()
    copy_batch(core.LEGACY_DEFAULT_STREAM if legacy else stream, sources, destinations, options=options)
    device.sync()
    assert [list(read(each, np.int64)) for each in destinations] == [list(range(3)), list(range(70))]


def test_a_source_read_during_the_call_can_be_reused(device, stream, pinned, read):
    source, values = pinned(np.arange(1000))
    buffer = device.allocate(source.size, stream=stream)
    buffer.copy_from(source, stream=stream, options=CopyOptions(src_access_order="during_api_call"))
    values[:] = 0
    assert (read(buffer, np.int64) == np.arange(1000)).all()


def test_bad_batches(device, stream):
    small, large = device.allocate(8, stream=stream), device.allocate(16, stream=stream)
    with pytest.raises(ValueError, match="index 1"):
        copy_batch(stream, [small, small], [small, large])
    with pytest.raises(ValueError, match="length"):
        copy_batch(stream, [small], [small, small])
    with pytest.raises(TypeError, match="sequence"):
        copy_batch(stream, small, small)
