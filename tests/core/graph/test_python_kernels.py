"""`@cuda.jit` kernels in graphs."""

import gc

import numpy as np
import pytest
from cupola import core, cuda
from cupola.core import graph as graphs

pytestmark = pytest.mark.filterwarnings("ignore:Grid size")
ONE = core.LaunchConfig(grid=1, block=1)


@cuda.jit
def accumulate(total, values, factor):
    i = cuda.grid(1)
    if i < len(total):
        total[i] += factor * values[i]


@cuda.jit
def collatz_step(state, condition):
    state[0] = 3 * state[0] + 1 if state[0] % 2 else state[0] // 2
    state[1] += 1
    cuda.set_conditional(condition, state[0] != 1)


def test_capture_keeps_the_arrays(device, run):
    total = cuda.to_device(np.zeros(8))
    builder = device.create_graph_builder().begin_building()
    accumulate[1, 8, builder](total, cuda.to_device(np.arange(8.0)), 2)
    graph = builder.end_building().complete()
    del builder
    gc.collect()
    decoy = cuda.to_device(np.full(8, -1.0))
    run(graph, 3)
    np.testing.assert_array_equal(total.copy_to_host(), 6 * np.arange(8.0))
    assert decoy[0] == -1


def test_a_node_and_its_updates(device, run):
    total, values = cuda.to_device(np.zeros(8)), cuda.to_device(np.ones(8))
    definition = graphs.GraphDefinition()
    node = definition.launch(core.LaunchConfig(grid=1, block=2), accumulate, total, values, 1)
    assert node.kernel is accumulate
    graph = definition.instantiate()
    run(graph)
    node.update(config=core.LaunchConfig(grid=1, block=4))
    graph.update(definition)
    run(graph)
    graph[node].update(config=core.LaunchConfig(grid=1, block=8), kernel=accumulate, args=(total, total, 0.5))
    run(graph)
    assert total.copy_to_host().tolist() == [3, 3, 1.5, 1.5, 0, 0, 0, 0]


def test_arrays_are_filled_and_copied(device, run):
    total, result = cuda.device_array(4, np.float32), cuda.pinned_array(4, np.float32)
    definition = graphs.GraphDefinition()
    filled = definition.memset(total, np.float32(2), 4)
    filled.launch(core.LaunchConfig(grid=1, block=3), accumulate, total, total, 1).memcpy(result, total, 16)
    run(definition.instantiate())
    assert result.tolist() == [4, 4, 4, 2]
    with pytest.raises(ValueError, match="contiguous"):
        definition.memset(total[::2], 0, 1)
    with pytest.raises(ValueError, match="16 bytes"):
        definition.memset(total, 0, 17)


def test_host_arrays_are_refused(device):
    with pytest.raises((TypeError, ValueError), match="host"):
        graphs.GraphDefinition().launch(ONE, accumulate, np.zeros(1), np.zeros(1), 1)


@pytest.mark.parametrize("captured", [False, True])
def test_a_kernel_ends_a_loop(device, run, captured):
    state = cuda.to_device(np.array([27, 0]))
    if captured:
        builder = device.create_graph_builder().begin_building()
        condition = builder.create_condition(1)
        body = builder.while_loop(condition).begin_building()
        collatz_step[1, 1, body](state, condition)
        body.end_building()
        graph = builder.end_building().complete()
    else:
        definition = graphs.GraphDefinition()
        condition = definition.create_condition(1)
        definition.while_loop(condition).body.launch(ONE, collatz_step, state, condition)
        graph = definition.instantiate()
    run(graph)
    assert state.copy_to_host().tolist() == [1, 111]


@pytest.mark.parametrize("cluster", [None, 2])
def test_launch_takes_a_python_kernel(device, stream, cluster):
    if cluster and device.compute_capability < (9, 0):
        pytest.skip("needs clusters")

    @cuda.jit
    def count(values, step):
        values[cuda.grid(1)] += step

    values, config = cuda.to_device(np.zeros(32, np.int64)), core.LaunchConfig(grid=2, block=4, cluster=cluster)
    core.launch(stream, config, count, values, 1)
    builder = device.create_graph_builder().begin_building()
    core.launch(builder, config, count, values, 10)
    builder.end_building().complete().launch(stream)
    stream.sync()
    assert np.array_equal(values.copy_to_host(), 11 * (np.arange(32) < 8 * (cluster or 1)))
