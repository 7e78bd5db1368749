import ctypes
import gc
import struct
import sys
import weakref

import numpy as np
import pytest
from cupola import core

ONE = core.LaunchConfig(grid=1, block=1)


def test_a_call_runs_between_the_work_around_it(stream, kernel, pinned):
    buffer, value = pinned([1], np.int32)
    double = kernel("int* x", "*x *= 2;")
    core.launch(stream, ONE, double, buffer)
    core.host_launch(stream, lambda: np.add(value, 3, out=value))
    core.launch(stream, ONE, double, buffer)
    stream.sync()
    assert value[0] == 10


def test_a_callable_lives_until_it_has_run(stream, hold):
    calls = []
    release = hold(stream)

    def call():
        calls.append(1)

    alive = weakref.ref(call)
    core.host_launch(stream, call)
    del call
    gc.collect()
    assert alive() is not None and not calls
    release()
    stream.sync()
    assert calls == [1] and alive() is None


def test_an_exception_is_reported_and_the_stream_goes_on(stream, monkeypatch):
    seen = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: seen.append(report.exc_type))
    core.host_launch(stream, lambda: 1 / 0)
    core.host_launch(stream, lambda: seen.append("next"))
    stream.sync()
    assert seen == [ZeroDivisionError, "next"]


def test_a_copy_on_the_host_in_a_stream_and_in_a_graph(stream, pinned):
    source, values = pinned(range(8), np.int32)
    target = np.zeros(8, np.int32)
    record = core.pack_host_copy_args(target, source, 28)
    assert record == struct.pack("@PPN", target.ctypes.data, values.ctypes.data, 28)
    core.host_launch(stream, core.HOST_COPY_FN, user_data=record)
    stream.sync()
    assert target.tolist() == [*range(7), 0]
    builder = stream.create_graph_builder().begin_building()
    core.host_launch(builder, core.HOST_COPY_FN, user_data=record)
    with pytest.raises(RuntimeError, match="its GraphBuilder"):
        core.host_launch(stream, print)
    graph = builder.end_building().complete()
    values[:] = 9
    graph.launch(stream)
    stream.sync()
    assert target.tolist() == [9] * 7 + [0]


@pytest.mark.parametrize(
    ("dst", "src", "nbytes", "error"),
    [
        (bytearray(4), bytes(8), 8, ValueError),
        (0, 4096, 1, ValueError),
        (4096, 4100, 8, ValueError),
        (bytes(4), bytes(4), 4, BufferError),
        (np.zeros(4)[::2], bytes(4), 4, BufferError),
        (ctypes.c_void_p(4096), bytes(4), 4, TypeError),
        (np.uint64(4096), bytes(4), 4, TypeError),
        (bytearray(4), "text", 4, TypeError),
        (bytearray(4), bytes(4), -1, OverflowError),
    ],
)
def test_a_bad_copy_is_refused(dst, src, nbytes, error):
    with pytest.raises(error):
        core.pack_host_copy_args(dst, src, nbytes)


def test_refusals(device, stream):
    with pytest.raises(ValueError, match="cannot reach"):
        core.pack_host_copy_args(device.allocate(8, stream=stream), bytes(8), 8)
    for user_data in (None, 0, b"short"):
        with pytest.raises(ValueError, match="pack_host_copy_args"):
            core.host_launch(stream, core.HOST_COPY_FN, user_data=user_data)
    for where, function in [(None, print), (stream, 5)]:
        with pytest.raises(TypeError):
            core.host_launch(where, function)
