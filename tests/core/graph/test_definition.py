"""Graphs that are built node by node, and edits of them before and after instantiation."""

import ctypes
import gc
import sys
import time
import weakref

import numpy as np
import pytest
from cupola import core
from cupola.bindings import driver
from cupola.core import graph as graphs
from cupola.core.graph import GraphDefinition

ONE = core.LaunchConfig(grid=1, block=1)
HOST_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


@pytest.fixture
def definition(device):
    return graphs.GraphDefinition()


def test_a_chain_of_nodes(definition, device, add, pinned, run):
    out, values = pinned([0, 0], np.int32)
    memory = definition.allocate(8)
    filled = memory.memset(memory.dptr, np.int32(5), 2)
    ran = filled.launch(core.LaunchConfig(grid=(2, 1), block=3, shmem_size=16), add, memory.dptr, 1)
    copied = ran.memcpy(out, memory.dptr, 8)
    freed = copied.deallocate(memory.dptr)
    run(definition.instantiate(), 2)
    assert values.tolist() == [11, 5]
    assert definition.nodes() == {memory, filled, ran, copied, freed}
    assert (memory.bytesize, memory.device_id, memory.memory_type, memory.peer_access) == (8, 0, "device", ())
    assert (filled.dptr, filled.value, filled.element_size, filled.width, filled.height) == (memory.dptr, 5, 4, 2, 1)
    assert (ran.grid, ran.block, ran.shmem_size, ran.kernel) == ((2, 1, 1), (3, 1, 1), 16, add)
    assert (copied.dst, copied.src, copied.size, freed.dptr) == (int(out.handle), memory.dptr, 8, memory.dptr)
    assert ran.type == driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_KERNEL and ran.graph == definition
    assert next(iter(filled.succ)) is ran
    assert all(type(node).__name__ in repr(node) for node in definition.nodes())


def test_memory_that_is_not_freed_needs_auto_free(definition, device, run, stream):
    memory = definition.allocate(64)
    graph = definition.instantiate()
    run(graph)
    with pytest.raises(core.CUDAError, match="INVALID_VALUE"):
        graph.launch(stream)
    assert driver.cuMemFree(memory.dptr) == (driver.CUresult.CUDA_SUCCESS,)
    other = graphs.GraphDefinition()
    memory = other.allocate(64)
    run(other.instantiate({"auto_free_on_launch": True}), 3)
    assert driver.cuMemFree(memory.dptr) == (driver.CUresult.CUDA_SUCCESS,)


def test_rows_are_filled(definition, device, stream, read, run):
    buffer = device.allocate(48, stream=stream)
    definition.memset(buffer, 0, 48).memset(buffer, b"\1\2", 3, height=2, pitch=16)
    run(definition.instantiate())
    expected = np.zeros((3, 8), np.uint16)
    expected[:2, :3] = 0x201
    np.testing.assert_array_equal(read(buffer, np.uint16), expected.ravel())


def test_edges_are_live_sets(definition):
    a, b, c = definition.empty(), definition.empty(), definition.empty()
    a.succ.add(b)
    a.succ.add(b)
    c.pred |= {a, b}
    assert definition.edges() == {(a, b), (a, c), (b, c)}
    assert a.succ == {b, c} and a.succ & {b} == {b} and len(c.pred) == 2
    a.succ = [c]
    b.succ.clear()
    assert definition.edges() == {(a, c)}
    with pytest.raises(KeyError):
        a.succ.remove(b)
    with pytest.raises(TypeError, match="GraphNode"):
        a.succ = [b, 1]
    with pytest.raises(ValueError, match="same GraphDefinition"):
        a.succ.add(graphs.GraphDefinition().empty())
    assert a.join(b, a).pred == {a, b}


def test_a_cycle_cannot_be_instantiated(definition):
    first = definition.empty()
    first.join().succ.add(first)
    with pytest.raises(core.CUDAError):
        definition.instantiate()


def test_a_destroyed_node(definition, released):
    def callback():
        pass

    first = definition.empty()
    node, reference = first.callback(callback), weakref.ref(callback)
    del callback
    node.destroy()
    node.destroy()
    assert not node.is_valid and node.handle is None and not first.succ and definition.nodes() == {first}
    assert released(reference)
    for use in (node.join, lambda: first.succ.add(node), lambda: first.join(node)):
        with pytest.raises(RuntimeError, match="destroyed"):
            use()


def test_bad_arguments_add_no_node(definition, add, pinned):
    buffer, _ = pinned([0], np.int32)
    for call, error, text in [
        (lambda: definition.memset(buffer, 256, 1), OverflowError, "256"),
        (lambda: definition.memset(buffer, b"abc", 1), ValueError, "1, 2 or 4"),
        (lambda: definition.memset(buffer, 0, 5), ValueError, "4 bytes"),
        (lambda: definition.memset(buffer, 0, 4, dst_owner=buffer), ValueError, "dst_owner"),
        (lambda: definition.memcpy(buffer, "x", 4), TypeError, "src"),
        (lambda: definition.memcpy(buffer, buffer, 8), ValueError, "4 bytes"),
        (lambda: definition.allocate(8, memory_type="texture"), ValueError, "memory_type"),
        (lambda: definition.launch(ONE, add, buffer), TypeError, "2 arguments"),
        (lambda: definition.launch(ONE, print), TypeError, "Kernel"),
        (lambda: definition.launch(core.LaunchConfig(grid=1, block=2048), add, buffer, 1), core.CUDAError, "INVALID"),
        (lambda: definition.callback(3), TypeError, "callable"),
        (lambda: definition.callback(print, user_data=1), ValueError, "user_data"),
        (lambda: definition.callback(ctypes.CFUNCTYPE(ctypes.c_int)(int)), TypeError, "CUhostFn"),
        (lambda: definition.if_then(1), TypeError, "GraphCondition"),
        (lambda: definition.embed(definition), ValueError, "itself"),
    ]:
        with pytest.raises(error, match=text):
            call()
    assert not definition.nodes()


def test_callbacks_in_c(definition, run):
    seen = []
    node = definition.callback(HOST_FUNCTION(lambda data: seen.append(ctypes.string_at(data, 3))), user_data=b"abc")
    node.join().callback(HOST_FUNCTION(seen.append), user_data=77)
    gc.collect()
    run(definition.instantiate())
    assert seen == [b"abc", 77] and node.callback is None


def test_a_callback_that_raises_is_reported(definition, run, monkeypatch):
    reports = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reports.append(report.exc_type))
    definition.callback(lambda: 1 / 0)
    run(definition.instantiate())
    assert reports == [ZeroDivisionError]


def test_event_nodes(definition, device, add, pinned, stream, hold):
    buffer, value = pinned([0], np.int32)
    before, after = device.create_event(), device.create_event({"timing_enabled": True})
    waiting = definition.wait(before)
    recording = waiting.launch(ONE, add, buffer, 1).record(after)
    assert (waiting.event, recording.event) == (before, after) and recording.event.is_timing_enabled
    graph, other = definition.instantiate(), device.create_stream()
    graph.upload(stream)
    resume = hold(other)
    other.record(before)
    graph.launch(stream)
    assert not after.is_done and value[0] == 0
    resume()
    after.sync()
    assert value[0] == 1


def test_a_child_is_a_copy_that_can_be_replaced(definition, add, pinned, run):
    buffer, value = pinned([0], np.int32)

    def adding(number):
        child = graphs.GraphDefinition()
        child.launch(ONE, add, buffer, number)
        return child

    node = definition.embed(adding(1))
    first = node.child_graph
    (inner,) = first.nodes()
    graph = definition.instantiate()
    run(graph)
    graph[node].update(adding(10))
    run(graph)
    node.update(adding(100))
    run(definition.instantiate())
    assert value[0] == 111
    assert not first.is_valid and not inner.is_valid and node.child_graph.is_valid


def test_conditional_nodes(definition, add, decide, pinned, run):
    (chosen, choice), (buffer, value) = pinned([0], np.int32), pinned([0], np.int32)
    either, which, never = definition.create_condition(), definition.create_condition(1), definition.create_condition(0)
    branch = definition.launch(ONE, decide, either, chosen).if_else(either)
    branch.then.launch(ONE, add, buffer, 1)
    branch.else_.launch(ONE, add, buffer, 10)
    switch = branch.switch(which, 2)
    switch.branches[1].launch(ONE, add, buffer, 100)
    loop = switch.while_loop(never)
    loop.body.launch(ONE, add, buffer, 1000)
    assert [node.cond_type for node in (branch, switch, loop)] == ["if", "switch", "while"]
    assert branch.condition == either != which and branch.branches == (branch.then, branch.else_)
    graph = definition.instantiate()
    run(graph)
    choice[0] = 1
    run(graph)
    assert value[0] == 211


def test_updates_of_a_definition(definition, add, kernel, pinned, run):
    (first, a), (second, b), seen = pinned([0, 0], np.int32), pinned([0, 0], np.int32), []
    filled = definition.memset(first, np.int32(1), 1)
    ran = filled.launch(ONE, add, first, 1)
    copied = ran.memcpy(second, first, 4)
    called = copied.callback(print)
    graph = definition.instantiate()
    filled.update(value=np.int32(7))
    ran.update(args=(first, 3))
    ran.update(config=core.LaunchConfig(grid=2, block=1))
    copied.update(dst=int(second.handle) + 4, dst_owner=second)
    called.update(lambda: seen.append(1))
    graph.update(definition)
    run(graph)
    assert (a.tolist(), b.tolist(), seen) == ([13, 0], [0, 13], [1])
    with pytest.raises(ValueError, match="args"):
        ran.update(kernel=kernel(""))
    with pytest.raises(ValueError, match="8 bytes"):
        filled.update(width=3)


def test_edits_of_an_executable_graph(definition, device, add, pinned, run):
    (first, a), (second, b), seen = pinned([0], np.int32), pinned([0], np.int32), []
    filled = definition.memset(first, np.int32(1), 1)
    ran = filled.launch(ONE, add, first, 1)
    copied = ran.memcpy(second, first, 4)
    recorded = copied.record(device.create_event())
    called = recorded.callback(print)
    graph, event = definition.instantiate(), device.create_event()
    graph[filled].update(dst=second, value=np.int32(20), width=1)
    graph[ran].update(config=ONE, kernel=add, args=(second, 2))
    graph[copied].update(dst=first, src=second, size=4)
    graph[recorded].update(event)
    graph[called].update(lambda: seen.append(int(a[0])))
    run(graph)
    graph[ran].disable()
    assert not graph[ran].is_enabled
    run(graph)
    graph[ran].enable()
    run(graph)
    assert seen == [22, 20, 22] and b[0] == 22 and filled.value == 1
    with pytest.raises(TypeError, match="EmptyNode"):
        graph[definition.empty()]
    with pytest.raises(core.CUDAError, match="INVALID_VALUE"):
        graph[definition.launch(ONE, add, first, 1)].disable()


def test_what_an_edit_replaces_outlives_the_launches_that_use_it(definition, stream, hold, released):
    seen = []

    def callback():
        seen.append("first")

    node, reference = definition.callback(print), weakref.ref(callback)
    graph = definition.instantiate()
    graph[node].update(callback)
    del callback
    graph.upload(stream)
    resume = hold(stream)
    graph.launch(stream)
    graph[node].update(lambda: seen.append("second"))
    assert reference() is not None or seen
    resume()
    stream.sync()
    graph[node].update(print)
    assert seen == ["first"] and released(reference)


@pytest.mark.parametrize("place", ["top", "child", "body"])
def test_an_executable_keeps_what_it_was_made_or_updated_from(device, pinned, run, released, place):
    buffer, value = pinned([0], np.uint8)

    def filling(number):
        owner, outer = np.zeros(1), graphs.GraphDefinition()
        inner = outer.if_then(outer.create_condition(1)).then if place == "body" else outer
        node = inner.memset(int(buffer.handle), number, 1, dst_owner=owner)
        if place == "child":
            outer = graphs.GraphDefinition()
            outer.embed(inner)
        return outer, node, weakref.ref(owner)

    definition, node, first = filling(1)
    graph = definition.instantiate()
    node.update(dst=buffer)
    del definition, node
    assert not released(first, seconds=0.05)
    run(graph)
    assert value[0] == 1
    definition, node, second = filling(2)
    graph.update(definition)
    del definition, node
    run(graph)
    assert value[0] == 2 and released(first) and not released(second, seconds=0.05)
    graph.close()
    assert released(second)


def test_managed_memory(definition, pinned, run):
    out, value = pinned([0], np.uint8)
    memory = definition.allocate(1, memory_type="managed")
    memory.memset(memory.dptr, 3, 1).memcpy(out, memory.dptr, 1).deallocate(memory.dptr)
    run(definition.instantiate())
    assert value[0] == 3 and memory.memory_type == "managed"


def test_a_launch_outlives_its_graph(device, stream, hold):
    seen = []
    definition = graphs.GraphDefinition()
    definition.callback(lambda: seen.append(1))
    graph = definition.instantiate()
    graph.upload(stream)
    resume = hold(stream)
    graph.launch(stream)
    del definition, graph
    gc.collect()
    resume()
    stream.sync()
    assert seen == [1]


@pytest.mark.parametrize("options", [{"cluster": 2}, {"is_cooperative": True}], ids=["cluster", "cooperative"])
def test_clustered_and_cooperative_nodes(definition, device, add, pinned, run, options):
    if device.compute_capability < (9, 0):
        pytest.skip("needs clusters")
    buffer, value = pinned([0], np.int32)
    config = core.LaunchConfig(grid=3, block=1, **options)
    assert definition.launch(config, add, buffer, 1).config == config
    run(definition.instantiate())
    assert value[0] == 3 * options.get("cluster", 1)


def test_former_names(device, pinned, run):
    out, value = pinned([0], np.uint8)
    definition, event = graphs.GraphDef(), device.create_event()
    memory = definition.alloc(1, graphs.GraphAllocOptions(device=device))
    memory.memset(memory.dptr, 9, 1).memcpy(out, memory.dptr, 1).free(memory.dptr).record_event(event)
    run(definition.instantiate())
    assert value[0] == 9 and memory.options == graphs.GraphAllocOptions(device=0)
    assert isinstance(definition.create_condition(), graphs.Condition) and core.GraphBuilder is graphs.GraphBuilder


def test_exit_with_graphs_alive(run_python):
    script = """
        from cupola import core
        from cupola.core import graph
        device = core.Device(); device.set_current()
        definition = graph.GraphDefinition()
        definition.callback(lambda: None)
        executable = definition.instantiate()
        for _ in range(200):
            executable.launch(device.default_stream)
        building = device.create_graph_builder().begin_building()
    """
    assert run_python(script=script).stderr == ""


def test_the_drivers_numbers(device):
    definition = GraphDefinition()
    first, second = definition.empty(), definition.empty()
    graph = definition.instantiate()
    reads = [lambda: definition.id, lambda: graph.id, lambda: first.local_id, lambda: first.tools_id]
    if driver.CUDA_VERSION >= 13010:
        assert all(read() >= 0 for read in reads) and first.local_id != second.local_id
        return
    for read in reads:
        with pytest.raises(RuntimeError, match=r"needs CUDA 13\.1"):
            read()


def test_a_body_is_judged_when_it_is_instantiated(device):
    definition = GraphDefinition()
    condition = definition.create_condition(1)
    assert weakref.ref(condition)() is condition
    definition.if_then(condition).then.callback(print)
    with pytest.raises(core.CUDAError):
        definition.instantiate()


def test_what_the_driver_would_refuse_is_a_cuda_error(device):
    with pytest.raises(core.CUDAError, match="same GraphDefinition") as caught:
        GraphDefinition().empty().succ.add(GraphDefinition().empty())
    assert isinstance(caught.value, ValueError) and caught.value.code == driver.CUresult.CUDA_ERROR_INVALID_VALUE


def test_an_embedded_node_lets_go_of_what_it_kept(device):
    def call():
        pass

    alive, inner, middle, outer = weakref.ref(call), GraphDefinition(), GraphDefinition(), GraphDefinition()
    inner.callback(call)
    middle.embed(inner)
    (holder,) = outer.embed(middle).child_graph.nodes()
    (node,) = holder.child_graph.nodes()
    del call, inner, middle
    assert alive() is not None
    node.destroy()
    deadline = time.monotonic() + 10
    while alive() is not None and time.monotonic() < deadline:
        time.sleep(0.01)
    assert alive() is None


def test_a_condition_belongs_to_its_graph(device):
    first, second = GraphDefinition(), GraphDefinition()
    with pytest.raises(core.CUDAError):
        second.if_then(first.create_condition())
