"""Pending work keeps alive what it uses, and nothing is released on the driver's thread."""

import ctypes
import gc
import queue
import threading
import time
import weakref

import numpy as np
import pytest
from cupola import core, cuda
from cupola.bindings import driver
from cupola.core import graph as graphs
from cupola.core.utils import StridedMemoryView

ONE = core.LaunchConfig(grid=1, block=1)
SOURCE = 'extern "C" __global__ void k(double* a) { a[0] = 7; }'


def store_seven(a):
    a[0] = 7


store = cuda.jit(store_seven)


@pytest.fixture
def store_in_cpp():
    kernel = core.Program(SOURCE, "c++").compile("cubin").get_kernel("k")
    array = cuda.device_array(1)
    store[1, 1](array)
    core.launch(cuda.legacy_default_stream(), ONE, kernel, array)
    cuda.synchronize()
    return kernel


class Foreign:
    """Memory of another library, which would be reused the moment that this is dropped."""

    def __init__(self):
        self.memory = cuda.device_array(1)
        self.__cuda_array_interface__ = self.memory.__cuda_array_interface__


def as_buffer(foreign):
    return core.Buffer.from_handle(foreign.memory.buffer.handle, 8, owner=foreign)


USES = {
    "launch": lambda x, stream, kernel: store[1, 1, stream](x),
    "launch with a view": lambda x, stream, kernel: store[1, 1, stream](cuda.as_cuda_array(x)[:1]),
    "source of a copy": lambda x, stream, kernel: cuda.device_array(1).copy_to_device(x, stream),
    "source of an assignment": lambda x, stream, kernel: cuda.device_array(1).setitem(slice(None), x, stream),
    "target of a copy": lambda x, stream, kernel: cuda.as_cuda_array(x).copy_to_device(cuda.device_array(1), stream),
    "fill": lambda x, stream, kernel: cuda.as_cuda_array(x).gpu_data.memset(0, stream=stream),
    "core launch": lambda x, stream, kernel: core.launch(stream, ONE, kernel, x),
    "core copy": lambda x, stream, kernel: StridedMemoryView.from_any_interface(x, -1).copy_to(
        cuda.device_array(1), stream
    ),
    "borrowed buffer": lambda x, stream, kernel: core.launch(stream, ONE, kernel, as_buffer(x)),
    "fill of a borrowed buffer": lambda x, stream, kernel: as_buffer(x).fill(0, stream=stream),
}
each_use = pytest.mark.parametrize("use", USES.values(), ids=USES)


@each_use
@pytest.mark.parametrize("kind", ["own", "foreign", "per-thread"])
def test_foreign_memory_lasts_until_the_work_has_run(held, apart, store_in_cpp, use, kind):
    stream = {"own": cuda.stream, "foreign": apart, "per-thread": cuda.per_thread_default_stream}[kind]()
    foreign = Foreign()
    alive = weakref.ref(foreign)
    with held(stream):
        use(foreign, stream, store_in_cpp)
        del foreign
        assert alive() is not None
    stream.synchronize()
    assert alive() is None


@each_use
def test_a_graph_of_another_library_keeps_what_it_uses(foreign_graph, store_in_cpp, use):
    holder = [Foreign()]
    alive = weakref.ref(holder[0])
    run = foreign_graph(lambda stream: use(holder.pop(), stream, store_in_cpp))
    run()
    gc.collect()
    assert alive() is not None


def test_a_graph_of_another_library_keeps_the_code(foreign_graph):
    first, second = cuda.to_device(np.zeros(1)), cuda.to_device(np.zeros(1))
    kernels = [core.Program(SOURCE, "c++").compile("cubin").get_kernel("k"), cuda.jit(store_seven)]
    kernels[1][1, 1](cuda.device_array(1))
    core.launch(cuda.legacy_default_stream(), ONE, kernels[0], cuda.device_array(1))
    run = foreign_graph(
        lambda stream: [core.launch(stream, ONE, *each) for each in zip(kernels, (first, second), strict=True)]
    )
    kernels.clear()
    gc.collect()
    run()
    assert (first[0], second[0]) == (7, 7)


@pytest.mark.parametrize("kind", ["own", "foreign", "another thread's"])
@pytest.mark.parametrize("way", ["array", "buffer", "array in a core launch"])
def test_the_free_of_a_pool_buffer_follows_its_users(held, apart, device, store_in_cpp, kind, way):
    makers = {"own": device.create_stream, "foreign": apart, "another thread's": cuda.per_thread_default_stream}
    home, stream = device.create_stream(), makers[kind]()
    holder = [device.allocate(8, stream=home)]
    home.sync()
    launched, checked = threading.Event(), threading.Event()

    def launch():
        device.set_current()
        array = cuda.DeviceNDArray(1, None, np.float64, gpu_data=holder[0])
        with held(stream):
            if way == "array":
                store[1, 1, stream](array)
            else:
                core.launch(stream, ONE, store_in_cpp, holder[0] if way == "buffer" else array)
            del array
            launched.set()
            checked.wait(10)

    thread = threading.Thread(target=launch)
    thread.start()
    launched.wait(10)
    holder.clear()
    is_free_done = home.record().is_done
    checked.set()
    thread.join()
    assert not is_free_done


def test_what_a_callback_was_given_is_dropped_by_the_wait():
    stream, foreign, threads = cuda.stream(), Foreign(), []
    weakref.finalize(foreign, lambda: threads.append(threading.current_thread()))
    stream.add_callback(lambda *_: None, foreign)
    del foreign
    stream.synchronize()
    assert threads == [threading.current_thread()]


def call_in_graph(stream, function):
    definition = graphs.GraphDefinition()
    definition.callback(function)
    definition.instantiate().launch(stream)


CALLBACKS = {
    "stream": lambda stream, function: stream.add_callback(function),
    "graph": call_in_graph,
    "ctypes": lambda stream, function: call_in_graph(stream, ctypes.CFUNCTYPE(None, ctypes.c_void_p)(function)),
    "bindings": lambda stream, function: driver.checked.cuLaunchHostFunc(int(stream), function, 0),
}


@pytest.mark.parametrize("kind", CALLBACKS)
def test_a_finalizer_does_not_run_in_a_callback(kind):
    finalized, threads, stream, array = queue.Queue(), [], cuda.stream(), cuda.device_array(1)
    context, address = cuda.current_context(), array.__cuda_array_interface__["data"][0]
    things = [cuda.MemoryPointer(context, address, 8, finalizer=lambda: finalized.put(threading.get_ident()))]
    CALLBACKS[kind](stream, lambda *_: threads.append(threading.get_ident()) or things.clear())
    stream.synchronize()
    assert finalized.get(timeout=30) != threads[0]


@pytest.mark.parametrize("kind", CALLBACKS)
def test_what_a_callback_drops_is_released_elsewhere(device, capfd, kind):
    released, threads = threading.Event(), {}

    class Resource(core.MemoryResource):
        is_device_accessible, is_host_accessible, device_id = False, True, -1

        def allocate(self, size, *, stream=None):
            raise NotImplementedError

        def deallocate(self, ptr, size, *, stream=None):
            threads["release"] = threading.get_ident()
            released.set()

    def drop(*_):
        threads["callback"] = threading.get_ident()
        things.clear()

    stream = cuda.stream()
    kernel = core.Program(SOURCE, "c++").compile("cubin").get_kernel("k")
    things = [core.Buffer.from_handle(4096, 8, Resource()), cuda.stream(), cuda.event(), kernel]
    things += [device.allocate(8, stream=device.create_stream()), graphs.GraphDefinition().instantiate()]
    things += [cuda.device_array(1) for _ in range(30)]
    del kernel
    CALLBACKS[kind](stream, drop)
    stream.synchronize()
    assert released.wait(30) and threads["release"] != threads["callback"]
    time.sleep(0.05)
    assert capfd.readouterr().err == ""


@cuda.jit
def share(out, samples, parts):
    if cuda.grid(1) == 0:
        out[0] = cuda.gridsize(1) * samples // parts


@pytest.mark.parametrize("is_copied", [False, True])
def test_a_captured_node_gets_the_version_for_its_new_launch(device, is_copied):
    stream, out = device.create_stream(), cuda.to_device(np.zeros(1, np.int64))
    builder = device.create_graph_builder().begin_building()
    share[1, 32, builder](out, 10**6, 7)
    definition = inner = builder.end_building().graph_definition
    if is_copied:
        inner = (definition := graphs.GraphDefinition()).embed(inner).child_graph
    (node,) = inner.nodes()

    def result():
        definition.instantiate().launch(stream)
        stream.sync()
        return out[0]

    assert node.kernel is share
    for blocks in 256, 2, 300:
        node.update(config=core.LaunchConfig(grid=blocks, block=256))
        assert result() == blocks * 256 * 10**6 // 7
    node.update(args=(out, -(2**40), 11))
    assert result() == 300 * 256 * -(2**40) // 11
