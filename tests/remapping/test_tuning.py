"""Tuning is invisible: no launch is lost, repeated or changed by it, and it outlives nothing that it should not."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cupola import core, cuda

SETTINGS = {"CUPOLA_REMAP": "auto", "CUPOLA_CPU_CHECKS": "off"}
PROGRAM = """
import os, sys, time
import numpy as np
from cupola import cuda

@cuda.jit
def count(a, step):
    i, j = cuda.grid(2)
    if i < a.shape[0] and j < a.shape[1]:
        a[i, j] += step

size = {size}
a = cuda.to_device(np.zeros((size, size), np.int32))
def launch():
    count[(size // 32, size // 32), (32, 32)](a, 1)
    cuda.synchronize()
def state():
    return count.overloads[count.signatures[0]]._tuning()[1:3]
"""


@pytest.fixture(autouse=True)
def settings(monkeypatch):
    for name, value in SETTINGS.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def size(on_gpu):
    return 4096 if on_gpu else 512


@pytest.fixture
def count():
    @cuda.jit(cache=False)
    def count(a, step):
        i, j = cuda.grid(2)
        if i < a.shape[0] and j < a.shape[1]:
            a[i, j] += step

    return count


def is_settled(kernel):
    return kernel.overloads[kernel.signatures[0]]._tuning()[1]


def launch_until_settled(kernel, launch):
    """Returns how many launches that took."""
    launches, deadline = 0, time.monotonic() + 100
    while launches == 0 or not is_settled(kernel):
        assert time.monotonic() < deadline
        launch(launches)
        launches += 1
        cuda.synchronize()
    return launches


def test_each_launch_runs_once(count, size, on_gpu):
    a = cuda.to_device(np.zeros((size, size), np.int64))
    launches = launch_until_settled(count, lambda turn: count[(size // 32, size // 32), (32, 32)](a, turn))
    assert (a.copy_to_host() == sum(range(launches))).all()
    assert len(count.signatures) == 1 and sum(count.stats.cache_misses.values()) == 1
    assert not on_gpu or (count.report().remapped and "now takes" in str(count.report()))


def test_other_sizes_after_it_has_settled(count, size):
    whole = cuda.to_device(np.zeros((size, size), np.int32))
    blocks = size // 32
    launches = launch_until_settled(count, lambda _: count[(blocks, blocks), (32, 32)](whole, 1))
    wanted = np.full((size, size), launches)
    for turn in range(1, 60):
        count[(blocks - turn % 3, blocks), (32, 32)](whole[: size - turn], turn)
        wanted[: min(size - turn, 32 * (blocks - turn % 3))] += turn
    np.testing.assert_array_equal(whole.copy_to_host(), wanted)


def test_threads_share_one_tuning(count, size):
    def work(_):
        a, stream, launches = cuda.to_device(np.zeros((size, size), np.int32)), cuda.stream(), 0
        deadline = time.monotonic() + 100
        while launches < 20 or not is_settled(count):
            assert time.monotonic() < deadline
            count[(size // 32, size // 32), (32, 32), stream](a, 1)
            stream.synchronize()
            launches += 1
        return (a.copy_to_host() == launches).all()

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(work, range(3)))


@pytest.mark.parametrize("mode", ["auto", "always"])
def test_a_captured_node_keeps_the_shape_that_it_was_given(count, size, mode, monkeypatch):
    monkeypatch.setenv("CUPOLA_REMAP", mode)
    device = core.Device()
    device.set_current()
    a, blocks, graphs = cuda.to_device(np.zeros((size, size), np.int32)), size // 32, []

    def capture(turn):
        builder = device.create_graph_builder().begin_building()
        count[(blocks, blocks), (32, 32), builder.stream](a, 1)
        graphs[:] = [builder.end_building()]
        builder.complete().launch(device.default_stream)
        count[(blocks, blocks), (32, 32)](a, 1)

    launches = 2 * launch_until_settled(count, capture) + 2
    capture(0)
    definition = graphs[0].graph_definition
    (node,) = definition.nodes()
    assert (node.grid, node.block) == ((blocks, blocks, 1), (32, 32, 1))
    node.update(config=core.LaunchConfig(grid=(1, blocks), block=(32, 32)))
    definition.instantiate().launch(device.default_stream)
    cuda.synchronize()
    result = a.copy_to_host()
    assert (result[:32] == launches + 1).all() and (result[32:] == launches).all()


@pytest.mark.gpu
def test_nothing_is_loaded_while_a_kernel_waits_for_the_host(count, size):
    @cuda.jit
    def wait(flag):
        while cuda.atomic.add(flag, 0, 0) == 0:
            pass

    flag, a = cuda.mapped_array(1, np.int32), cuda.to_device(np.zeros((size, size), np.int32))
    waiting, working = cuda.stream(), cuda.stream()

    def launch(_=0):
        count[(size // 32, size // 32), (32, 32), working](a, 1)

    launch()
    flag[0] = 0
    rescue = threading.Timer(30, flag.fill, [2])
    rescue.start()
    wait[1, 1, waiting](flag)
    for _ in range(300):
        launch()
        working.synchronize()
        time.sleep(0.003)
    rescue.cancel()
    was_rescued, flag[0] = flag[0] != 0, 1
    assert not was_rescued and not is_settled(count)
    assert (a.copy_to_host() == 301).all()
    launch_until_settled(count, launch)


def test_the_next_process_starts_with_the_winner(run_python, size, tmp_path):
    settle = "launch()\nwhile not state()[0]: launch()\nprint(state())"
    first = run_python(script=PROGRAM.format(size=size) + settle, CUPOLA_CACHE_DIR=str(tmp_path / "cache"))
    once = "launch()\nassert (a.copy_to_host() == 1).all()\nprint(state())"
    second = run_python(script=PROGRAM.format(size=size) + once, CUPOLA_CACHE_DIR=str(tmp_path / "cache"))
    assert first.stdout == second.stdout and first.stdout.startswith("(True")


COMPILING = """
def is_compiling():
    names = (open(f"/proc/self/task/{task}/comm").read() for task in os.listdir("/proc/self/task"))
    return "cupola tuner\\n" in names
launch()
while not state()[0]:
    launch()
    try:
        if is_compiling(): break
    except OSError:
        pass
"""


def test_exit_while_candidates_compile(run_python, size):
    done = run_python(script=PROGRAM.format(size=size) + COMPILING + "sys.exit(7)", status=7, CUPOLA_CACHE_SIZE_MB="0")
    assert done.stderr == ""


def test_fork_while_candidates_compile(run_python, size):
    ending = """
import warnings
warnings.simplefilter("ignore")
if (child := os.fork()) == 0:
    os._exit(".entry" not in cuda.compile_ptx(lambda: None, (), cc=(9, 0))[0])
assert os.waitpid(child, 0)[1] == 0
while not state()[0]: launch()
print("settled")
"""
    assert (
        run_python(script=PROGRAM.format(size=size) + COMPILING + ending, CUPOLA_CACHE_SIZE_MB="0").stdout
        == "settled\n"
    )


@pytest.mark.gpu
def test_a_first_launch_that_is_clearly_long_is_remapped_at_once():
    @cuda.jit(cache=False)
    def total(a, out):
        i = cuda.grid(1)
        for _ in range(8):
            cuda.atomic.add(out, 0, a[i])

    a, out = cuda.to_device(np.ones(1 << 25, np.int32)), cuda.to_device(np.zeros(1, np.int32))
    total[1 << 17, 256](a, out)
    assert total.report().remapped and out[0] == 1 << 28


def test_a_cooperative_kernel_is_tuned_as_it_is_written(on_gpu):
    @cuda.jit(cache=False)
    def rotate(a, rounds):
        i, grid = cuda.grid(1), cuda.cg.this_grid()
        for _ in range(rounds):
            item = a[(i + 1) % a.size]
            grid.sync()
            a[i] = item
            grid.sync()

    a = cuda.to_device(np.arange(1024))
    launches = launch_until_settled(rotate, lambda _: rotate[2, 512](a, 51))
    np.testing.assert_array_equal(a.copy_to_host(), np.roll(np.arange(1024), -51 * launches))
    assert not rotate.report().remapped
