"""Graphs that are built by capture."""

import gc
import threading
import time
import weakref

import numpy as np
import pytest
from cupola import core
from cupola.core import graph as graphs

ONE = core.LaunchConfig(grid=1, block=1)


@pytest.fixture
def builder(device):
    return device.create_graph_builder().begin_building()


def test_captured_work_runs_only_when_launched(builder, add, pinned, run, stream):
    buffer, value = pinned([0], np.int32)
    core.launch(builder, ONE, add, buffer, 2)
    core.launch(builder.stream, ONE, add, buffer, 3)
    assert builder.is_building
    graph = builder.end_building().complete(graphs.GraphCompleteOptions(upload_stream=stream, use_node_priority=True))
    assert not builder.is_building
    assert value[0] == 0
    graph.upload(stream)
    run(graph, 3)
    assert value[0] == 15


def test_split_and_join(builder, add, pinned, run):
    buffer, value = pinned([0], np.int32)
    core.launch(builder, ONE, add, buffer, 1)
    first, second, third = builder.split(3)
    assert first is builder
    assert [b.is_join_required for b in (first, second, third)] == [False, True, True]
    for number, branch in enumerate((first, second, third), 1):
        core.launch(branch, ONE, add, buffer, 10**number)
    assert graphs.GraphBuilder.join(third, first, second) is builder
    assert second.is_closed and third.is_closed
    core.launch(builder, ONE, add, buffer, 10000)
    run(builder.end_building().complete())
    assert value[0] == 11111
    assert len(builder.graph_definition.edges()) == 6


def test_an_unjoined_branch_fails_the_building(builder, add, pinned):
    _, branch = builder.split(2)
    core.launch(branch, ONE, add, pinned([0], np.int32)[0], 1)
    with pytest.raises(core.CUDAError, match="UNJOINED"):
        builder.end_building()
    with pytest.raises(RuntimeError, match="failed"):
        builder.complete()


def test_a_wait_on_the_host_invalidates_the_capture(builder):
    with pytest.raises(core.CUDAError, match="CAPTURE_UNSUPPORTED"):
        builder.stream.sync()
    with pytest.raises(RuntimeError, match="invalidated"):
        assert builder.is_building
    with pytest.raises(core.CUDAError, match="CAPTURE_INVALIDATED"):
        builder.end_building()
    builder.stream.sync()


def test_misuse_is_named(device):
    builder = device.create_graph_builder()
    for call, error, text in [
        (builder.end_building, RuntimeError, "not building"),
        (builder.complete, RuntimeError, "not finished"),
        (builder.create_condition, RuntimeError, "not building"),
        (lambda: builder.begin_building("strict"), ValueError, "build mode"),
        (lambda: builder.split(1), ValueError, "split count"),
        (lambda: builder.join(builder), ValueError, "two"),
        (lambda: builder.join(builder, 1), TypeError, "GraphBuilder"),
        (lambda: builder.embed(device.create_graph_builder()), ValueError, "not finished"),
        (graphs.GraphBuilder, RuntimeError, "directly"),
        (graphs.Graph, RuntimeError, "directly"),
    ]:
        with pytest.raises(error, match=text):
            call()
    graph = builder.begin_building().end_building().complete()
    with pytest.raises(RuntimeError, match="resume"):
        builder.begin_building()
    for closable in (builder, graph):
        closable.close()
        closable.close()
        assert closable.is_closed and "closed" in repr(closable)
    with pytest.raises(RuntimeError, match="closed"):
        graph.launch(device.default_stream)


def test_a_builder_dropped_while_building_frees_its_stream(stream):
    stream.create_graph_builder().begin_building()
    stream.sync()
    assert stream.create_graph_builder().begin_building().end_building().graph_definition.nodes() == set()


@pytest.mark.parametrize(("mode", "allowed"), [("relaxed", True), ("thread_local", False), ("global", False)])
def test_modes(device, mode, allowed):
    builder = device.create_graph_builder().begin_building(mode)
    if allowed:
        assert core.LegacyPinnedMemoryResource().allocate(8).size == 8
    else:
        with pytest.raises(core.CUDAError, match="CAPTURE_UNSUPPORTED"):
            core.LegacyPinnedMemoryResource().allocate(8)
    builder.close()


@pytest.mark.parametrize("choice", [0, 1, 2, 3])
def test_conditional_nodes(builder, add, decide, pinned, run, choice):
    (chosen, _), (buffer, value) = pinned([choice], np.int32), pinned([0], np.int32)
    conditions = [builder.create_condition() for _ in range(3)]
    for condition in conditions:
        core.launch(builder, ONE, decide, condition, chosen)
    bodies = [builder.if_then(conditions[0]), *builder.if_else(conditions[1]), *builder.switch(conditions[2], 3)]
    for bit, body in enumerate(bodies):
        core.launch(body.begin_building(), ONE, add, buffer, 1 << bit)
        body.end_building()
    run(builder.end_building().complete())
    assert value[0] == (0b011 if choice else 0b100) + (8 << choice if choice < 3 else 0)
    kinds = {type(node) for node in builder.graph_definition.nodes()}
    assert kinds == {graphs.KernelNode, graphs.IfNode, graphs.IfElseNode, graphs.SwitchNode}


def test_while_loop_starts_from_its_default_at_each_launch(builder, add, decide, pinned, run):
    (remaining, left), (buffer, value) = pinned([5], np.int32), pinned([0], np.int32)
    condition = builder.create_condition(default_value=1)
    body = builder.while_loop(condition).graph_definition
    body.launch(ONE, add, buffer, 10).launch(ONE, add, remaining, -1).launch(ONE, decide, condition, remaining)
    graph = builder.end_building().complete()
    run(graph)
    left[0] = 2
    run(graph)
    assert value[0] == 70


def test_embedding_and_callbacks(builder, device, add, pinned, run):
    buffer, value = pinned([0], np.int32)
    seen = []
    child = device.create_graph_builder().begin_building()
    core.launch(child, ONE, add, buffer, 1)
    child.callback(lambda: seen.append(int(value[0])))
    child.end_building()
    builder.embed(child)
    builder.add_child(child)
    child.close()
    run(builder.end_building().complete())
    assert seen == [1, 2]


def test_update(device, add, pinned, run):
    buffer, value = pinned([0], np.int32)

    def captured(*numbers):
        builder = device.create_graph_builder().begin_building()
        for number in numbers:
            core.launch(builder, ONE, add, buffer, number)
        return builder.end_building()

    graph = captured(1, 2).complete()
    graph.update(captured(10, 20))
    with pytest.raises(core.CUDAError, match="topology"):
        graph.update(captured(5))
    with pytest.raises(TypeError, match="GraphDefinition"):
        graph.update(graph)
    run(graph)
    assert value[0] == 30


def test_captured_nodes_can_be_inspected_and_edited(builder, add, pinned, run):
    (source, values), (target, copied) = pinned([0], np.int32), pinned([0], np.int32)
    core.launch(builder, ONE, add, source, 1)
    source.copy_to(target, stream=builder)
    ((launched, copy),) = builder.end_building().graph_definition.edges()
    assert (launched.kernel, launched.config) == (add, ONE)
    assert (copy.dst, copy.src, copy.size) == (int(target.handle), int(source.handle), 4)
    launched.update(config=core.LaunchConfig(grid=2, block=3))
    run(builder.complete())
    assert values[0] == copied[0] == 6


def test_graph_memory(builder, device, add, pinned, run):
    target, value = pinned([0], np.int32)
    scratch = core.GraphMemoryResource(device).allocate(4, stream=builder)
    scratch.fill(np.int32(40), stream=builder)
    core.launch(builder, ONE, add, scratch, 2)
    scratch.copy_to(target, stream=builder)
    scratch.close(builder)
    run(builder.end_building().complete(), 2)
    assert value[0] == 42


def test_a_graph_keeps_captured_memory_until_it_is_gone(builder, add, pinned, run, released):
    buffer, value = pinned([0], np.int32)
    owner = np.zeros(1)
    reference = weakref.ref(owner)
    core.launch(builder, ONE, add, core.Buffer.from_handle(int(buffer.handle), 4, owner=owner), 7)
    graph = builder.end_building().complete()
    builder.close()
    del owner
    gc.collect()
    run(graph)
    assert value[0] == 7 and reference() is not None
    graph.close()
    assert released(reference)


def test_drawing(builder, kernel, tmp_path):
    core.launch(builder, ONE, kernel(""))
    core.launch(builder, ONE, kernel(""))
    path = tmp_path / "é graph.dot"
    builder.end_building().debug_dot_print(path, graphs.GraphDebugPrintOptions(verbose=True))
    text = path.read_text()
    assert text.startswith("digraph") and text.count("KERNEL") == 2 and "->" in text
    with pytest.raises(core.CUDAError):
        builder.debug_dot_print(tmp_path / "missing" / "graph.dot")


@pytest.mark.parametrize("mode", ["global", "thread_local"])
def test_a_release_does_not_spoil_a_capture(device, stream, read, mode):
    freed = threading.Event()

    class Watched(core.LegacyPinnedMemoryResource):
        def deallocate(self, ptr, size, *, stream=None):
            super().deallocate(ptr, size, stream=stream)
            freed.set()

    earlier, garbage = core.graph.GraphDefinition(), [core.LegacyPinnedMemoryResource().allocate(8)]
    earlier.memset(Watched().allocate(8), 0, 8)
    out = device.allocate(4, stream=stream)
    builder = device.create_graph_builder().begin_building(mode)
    out.fill(3, stream=builder)
    del garbage, earlier  # The first is freed on this thread, and the second's buffer on another.
    assert freed.wait(30)
    builder.end_building().complete().launch(stream)
    assert read(out).tolist() == [3] * 4


def test_a_buffer_that_is_dropped_in_a_spoiled_capture(device, stream):
    pool = core.DeviceMemoryResource(device, {"max_size": 1 << 25})
    buffer, builder = pool.allocate(64, stream=stream), stream.create_graph_builder().begin_building()
    with pytest.raises(core.CUDAError):
        stream.sync()
    buffer.close()
    with pytest.raises(core.CUDAError):
        builder.end_building()
    wait_until_empty(pool, stream)


def test_buffers_of_earlier_graphs_are_freed_between_captures(device, stream):
    pool = core.DeviceMemoryResource(device, {"max_size": 1 << 25})
    for _ in range(3000):
        buffer, builder = pool.allocate(64, stream=stream), stream.create_graph_builder().begin_building()
        buffer.fill(0, stream=builder)
        builder.end_building()
    del buffer, builder
    wait_until_empty(pool, stream)


def wait_until_empty(pool, stream):
    for _ in range(3000):
        stream.sync()
        if pool.attributes.used_mem_current == 0:
            return
        time.sleep(0.01)
    pytest.fail("the pool's buffers were never freed")


def test_graph_memory_outlives_its_closed_builder(device, stream, read, capfd):
    builder = device.create_graph_builder().begin_building()
    buffer = core.GraphMemoryResource(device).allocate(8, stream=builder)
    buffer.fill(5, stream=builder)
    graph = builder.end_building().complete()
    builder.close()
    graph.launch(stream)
    assert read(buffer).tolist() == [5] * 8
    buffer.close()
    assert capfd.readouterr().err == ""
