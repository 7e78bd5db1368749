import gc
import threading
import weakref

import numpy as np
import pytest
from cupola import core


class Foreign:
    def __init__(self, stream, version=0):
        self.stream, self.version = stream, version

    def __cuda_stream__(self):
        return self.version, int(self.stream.handle)


def test_options(device, stream):
    assert stream.is_nonblocking and stream.priority == 0 and stream.device is device
    other = device.create_stream(options=core.StreamOptions(nonblocking=False, priority=-1))
    assert not other.is_nonblocking and other.priority == -1
    assert device.create_stream(options={"priority": -1}).priority == -1
    with pytest.raises(ValueError, match="out of range"):
        device.create_stream(options={"priority": 100})
    with pytest.raises(TypeError):
        device.create_stream(options={"urgency": 1})
    with pytest.raises(TypeError):
        device.create_stream(options=core.EventOptions())


def test_a_foreign_stream_is_kept_alive(device, stream):
    foreign = Foreign(stream)
    alive = weakref.ref(foreign)
    borrowed = device.create_stream(foreign)
    del foreign
    gc.collect()
    assert borrowed == stream and hash(borrowed) == hash(stream) and alive() is not None
    assert borrowed.__cuda_stream__() == (0, int(stream.handle))
    borrowed.close()
    assert alive() is None


def test_from_handle(device, stream):
    borrowed = core.Stream.from_handle(int(stream.handle))
    assert borrowed == stream and borrowed.context == device.context and borrowed.is_nonblocking
    borrowed.close()
    stream.sync()


def test_what_is_no_stream(device, stream):
    with pytest.raises(RuntimeError, match="must be 0"):
        device.create_stream(Foreign(stream, version=1))
    with pytest.raises(TypeError):
        device.create_stream(object())
    with pytest.raises(ValueError, match="both"):
        device.create_stream(Foreign(stream), core.StreamOptions())
    with pytest.raises(ValueError, match="not the address"):
        device.allocate(8, stream=7)


def test_default_streams(device, run_python):
    assert device.default_stream is core.LEGACY_DEFAULT_STREAM
    assert (int(core.LEGACY_DEFAULT_STREAM.handle), int(core.PER_THREAD_DEFAULT_STREAM.handle)) == (1, 2)
    assert core.PER_THREAD_DEFAULT_STREAM.context == device.context
    script = "from cupola import core; assert core.Device().default_stream is core.PER_THREAD_DEFAULT_STREAM"
    run_python(script=script, CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM="1")


@pytest.mark.parametrize("through", ["event", "stream", "foreign"])
def test_wait_orders_two_streams(device, stream, hold, through):
    later = device.create_stream()
    release = hold(stream)
    later.wait({"event": stream.record(), "stream": stream, "foreign": Foreign(stream)}[through])
    after = later.record()
    assert not after.is_done
    release()
    after.sync()
    assert after.is_done


def test_sync_lets_other_threads_run(stream, hold, kernel, pinned):
    flag, value = pinned([0], np.int32)
    seen, seen_value = pinned([0], np.int32)
    look = kernel("int* flag, int* seen", "*seen = *flag;")
    core.launch(stream, core.LaunchConfig(grid=1, block=1), look, flag, seen)
    release = hold(stream)
    core.launch(stream, core.LaunchConfig(grid=1, block=1), look, flag, seen)
    timer = threading.Timer(0.05, lambda: (value.fill(9), release()))
    timer.start()
    stream.sync()
    timer.join()
    assert seen_value[0] == 9


def test_timing(device, stream, hold):
    start, end = (device.create_event({"timing_enabled": True}) for _ in range(2))
    with pytest.raises(RuntimeError, match="recorded"):
        end - start
    assert stream.record(start) is start
    start.sync()
    release = hold(stream)
    stream.record(end)
    with pytest.raises(RuntimeError, match="not completed"):
        end - start
    release()
    end.sync()
    assert end - start > 0
    with pytest.raises(RuntimeError, match="timing"):
        end - stream.record()


def test_event_options(device):
    plain, blocking = device.create_event(), device.create_event(core.EventOptions(blocking_sync=True))
    assert not (plain.is_timing_enabled or plain.is_blocking_sync or plain.is_ipc_enabled)
    assert blocking.is_blocking_sync and blocking.device is device and blocking.context == device.context
    assert plain != blocking
    with pytest.raises(ValueError, match="timing"):
        device.create_event({"ipc_enabled": True, "timing_enabled": True})
    with pytest.raises(RuntimeError, match="IPC"):
        plain.ipc_descriptor  # noqa: B018


def test_closed_objects_raise(device, stream):
    closed, event = device.create_stream(), stream.record()
    for _ in range(2):
        closed.close()
        event.close()
    assert closed.is_closed and event.is_closed and "closed" in repr(closed) and "closed" in repr(event)
    for use in (
        closed.sync,
        closed.record,
        closed.__cuda_stream__,
        event.sync,
        lambda: closed.priority,
        lambda: event.is_done,
        lambda: stream.wait(event),
        lambda: stream.wait(closed),
        lambda: stream.record(event),
        lambda: device.allocate(8, stream=closed),
    ):
        with pytest.raises(RuntimeError, match="closed"):
            use()


def test_a_stream_from_one_of_our_handles_keeps_it_alive(device):
    original = device.create_stream()
    again = core.Stream.from_handle(int(original.handle))
    original.close()
    again.record().sync()
    assert again.is_nonblocking


def test_the_default_streams_differ_in_their_hash():
    assert hash(core.LEGACY_DEFAULT_STREAM) != hash(core.PER_THREAD_DEFAULT_STREAM)
