"""No call waits in the driver with the GIL: on a GPU it may wait for a Python callback, which waits for the GIL."""

import contextlib
import sys
import sysconfig
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cupola import core, cuda


@pytest.fixture
def lets_others_run():
    """With so long a switch interval, the other thread gets the GIL only when this one gives it up."""
    turns, done, interval = [0], threading.Event(), sys.getswitchinterval()

    def take_turns():
        while not done.wait(1e-4):
            turns[0] += 1

    def check(action, seconds=5):
        action()
        before, deadline = turns[0], time.monotonic() + seconds
        while turns[0] == before and time.monotonic() < deadline:
            action()
        return turns[0] != before

    other = threading.Thread(target=take_turns)
    sys.setswitchinterval(1000)
    other.start()
    yield check
    sys.setswitchinterval(interval)
    done.set()
    other.join()


@pytest.fixture
def names():
    device = core.Device()
    device.set_current()
    stream = device.create_stream()
    graph = core.graph.GraphDefinition()
    node = graph.empty()
    return {
        "core": core,
        "cuda": cuda,
        "device": device,
        "stream": stream,
        "event": stream.record(),
        "their_event": cuda.event(),
        "graph": graph,
        "node": node,
        "executable": graph.instantiate(),
    }


@pytest.mark.parametrize(
    "call",
    [
        "device.create_stream()",
        "device.create_event()",
        "device.allocate(64, stream=stream)",
        "stream.record(event)",
        "stream.wait(event)",
        "event.is_done",
        "cuda.stream()",
        "their_event.record()",
        "their_event.query()",
        "cuda.current_context().get_memory_info()",
        "graph.nodes()",
        "executable.upload(stream)",
    ],
)
def test_a_call_of_the_driver_lets_other_threads_run(lets_others_run, names, call):
    assert lets_others_run(eval(f"lambda: {call}", names))


@pytest.mark.skipif(bool(sysconfig.get_config_var("Py_GIL_DISABLED")), reason="needs a GIL")
def test_a_getter_of_what_never_changes_keeps_the_lock(lets_others_run, names):
    assert not lets_others_run(lambda: names["stream"].is_nonblocking, seconds=0.1)


def test_objects_may_be_closed_while_other_threads_use_them(names):
    device, shared, faults, done = names["device"], {}, [], threading.Event()

    def renew():
        stream = device.create_stream()
        shared["all"] = stream, stream.record(), device.allocate(64, stream=names["stream"])

    def use():
        device.set_current()
        while not done.is_set():
            stream, event, buffer = shared["all"]
            try:
                stream.wait(event)
                buffer.fill(1, stream=stream)
                stream.record(event)
                _ = event.is_done, stream.priority, buffer.is_device_accessible
            except Exception as error:
                if "closed" not in str(error):
                    faults.append(error)

    renew()
    with contextlib.ExitStack() as stack:
        for thread in (threading.Thread(target=use) for _ in range(3)):
            thread.start()
            stack.callback(thread.join)
        stack.callback(done.set)
        for _ in range(300):
            former = shared["all"]
            renew()
            for each in former:
                each.close()
    assert faults == []


def test_threads_may_add_to_one_graph(names):
    device, graph, stream = names["device"], core.graph.GraphDefinition(), names["stream"]
    items = cuda.to_device(np.zeros(400, np.uint8))

    def add(index):
        device.set_current()
        graph.memset(items[index : index + 1], index % 256, 1)
        return len(graph.nodes())

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(add, range(400))) == 400
    graph.instantiate().launch(stream)
    stream.sync()
    np.testing.assert_array_equal(items.copy_to_host(), np.arange(400) % 256)
