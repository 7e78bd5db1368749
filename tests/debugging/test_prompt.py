"""breakpoint() and post_mortem() on the CPU device. Commands come from standard input, as a user's do."""
# ruff: noqa: B007, F841 - the prompt reads these variables

import bdb
import collections
import dataclasses
import enum
import io
import re
import threading

import numpy as np
import pytest
from cupola import core, cuda
from cupola.cuda import threadIdx

pytestmark = pytest.mark.cpu

OFFSET = 7
TABLE = np.arange(4) * 10
Pair = collections.namedtuple("Pair", "low high")


@pytest.fixture
def typed(monkeypatch, capsys):
    """Runs a function with commands as its input, and gives the answer to each, after what came before the first."""

    def run(action, *commands):
        monkeypatch.delenv("PYTHONBREAKPOINT", raising=False)
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{each}\n" for each in commands)))
        action()
        return [each.strip() for each in capsys.readouterr().out.split("(cupola) ")]

    return run


def sources(answers):
    return [re.findall(r"^-> (.*)", each, re.MULTILINE)[-1] for each in answers]


@cuda.jit(device=True)
def square(x):
    y = x * x
    return y


@cuda.jit
def sum_squares(a, out):
    i = cuda.grid(1)
    if i == 5:
        breakpoint()
    total = 0
    for k in range(a.shape[1]):
        total += square(a[i, k])
    out[i] = total


@pytest.fixture
def squares():
    a, out = np.arange(24.0).reshape(8, 3), np.zeros(8)
    return lambda: (sum_squares[2, 4](a, out), np.testing.assert_array_equal(out, (a * a).sum(1)))


def test_steps_into_and_out_of_a_device_function(typed, squares):
    said = typed(squares, "n", "", "n", "s", "a", "up", "k, total", "down", "r", "n", "until", "p total", "c")
    assert said[0].startswith("[thread 5: blockIdx (1, 0, 0), threadIdx (1, 0, 0)]")
    loop, call = "for k in range(a.shape[1]):", "total += square(a[i, k])"
    assert sources(said[:5]) == ["breakpoint()", "total = 0", loop, call, "y = x * x"]
    assert (said[5], said[7]) == ("x = 15.0", "(0, 0)")
    assert "--Return--" in said[9] and "square()->225.0" in said[9]
    assert sources(said[10:12]) == [loop, call]
    assert said[12] == "225.0"


def test_breakpoints_with_conditions(typed, squares):
    line = square.py_func.__code__.co_firstlineno + 3
    said = typed(squares, f"b {line}, y > 400", "b 1", "c", "x, cuda.grid(1)", "w", "ll", "clear", "c")
    assert "no code at line 1" in said[2]
    assert said[4] == "(21.0, 7)"
    assert re.findall(r"\)(\w+)\(\)", said[5]) == ["sum_squares", "square"]
    assert re.search(rf"{line} B->\s+return y", said[6])


def test_switches_to_threads_that_have_ended_or_not_started(typed, squares):
    said = typed(squares, "thread 4", "total", "n", "thread (3,)", "i, out[5:].tolist()", "thread", "thread 0", "c")
    assert "ended" in said[1] and said[2] == "509.0" and "has ended" in said[3]
    assert sources(said[4:5]) == ["out[i] = total"] and said[5] == "(7, [0.0, 0.0, 0.0])"
    assert "* thread 7" in said[6] and "is gone" in said[7]


def test_mistakes_leave_the_prompt_open(typed, squares):
    said = typed(squares, "total", "1 +", "i = 3", "i", "thread 8", "up", "raise SystemExit", "h", "h n", "c")
    assert [each.split(":")[0] for each in said[1:3]] == ["*** NameError", "*** SyntaxError"]
    assert "cannot be assigned" in said[3] and said[4] == "5"
    assert all(each.startswith("***") for each in said[5:8])
    assert "until" in said[8] and "next line" in said[9]


@pytest.mark.parametrize("commands", [["q"], []], ids=["quit", "end of input"])
def test_quitting_ends_the_launch(typed, squares, commands):
    out = cuda.to_device(np.zeros(8))
    with pytest.raises(bdb.BdbQuit, match="thread 5"):
        typed(lambda: sum_squares[2, 4](cuda.to_device(np.ones((8, 3))), out), *commands)
    assert out.copy_to_host().tolist() == [3] * 5 + [0] * 3
    typed(squares, "c")


@cuda.jit
def reverse(a):
    tile = cuda.shared.array(64, np.float32)
    t = threadIdx.x
    breakpoint()
    tile[t] = a[cuda.grid(1)]
    cuda.syncthreads()
    a[cuda.grid(1)] = tile[63 - t]


def test_steps_over_a_barrier_and_into_another_block(typed):
    a = np.arange(256, dtype=np.float32)
    commands = "n", "n", "n", "int(tile.sum())", "thread 40", "t, threadIdx.x", "thread (2,) (3,)", "cuda.grid(1)"
    said = typed(lambda: reverse[4, 64](a), *commands, "thread 0", "float(a[0])", "detach")
    assert (said[4], said[6], said[8], said[10]) == (str(sum(range(64))), "(40, 40)", "131", "0.0")
    np.testing.assert_array_equal(a, np.arange(256).reshape(4, 64)[:, ::-1].ravel())


def test_every_thread_stops_once(typed):
    said = typed(lambda: reverse[2, 64](np.zeros(128, np.float32)), *["c"] * 128)
    assert [int(re.match(r"\[thread (\d+)", each)[1]) for each in said[:-1]] == list(range(128))


def test_one_prompt_at_a_time(typed):
    def launch_twice():
        launches = [lambda: sum_squares[2, 4, cuda.stream()](np.ones((8, 3)), np.zeros(8))] * 2
        threads = [threading.Thread(target=each) for each in launches]
        for action in (threading.Thread.start, threading.Thread.join):
            for thread in threads:
                action(thread)

    assert typed(launch_twice, "i", "c", "i", "c")[1::2] == ["5", "5"]


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


@dataclasses.dataclass
class Counter:
    count: int


def test_values_of_all_kinds(typed):
    @cuda.jit
    def kernel(a, records, flag):
        own = cuda.local.array(2, np.int16)
        own[:] = -3
        view, far, transposed = a[::-1, 1], a[10**9], a.T
        small, z, pair, maybe = np.uint8(200), 1 - 2j, Pair(np.float32(0.5), (1, False)), 4 if flag else None
        colour, counter, record, text = Colour.BLUE, Counter(1), records[1], "yes" if flag else "no"
        counter.count += OFFSET + TABLE[1]
        i = 9
        doubled = [2 * i for i in range(2)]
        breakpoint()
        a[0, 0] += own[0]

    a, records = np.arange(6.0).reshape(3, 2), np.array([(1, 2.0), (3, 4.0)], [("x", "i4"), ("y", "f8")])
    expected = {
        "own": np.array([-3, -3], np.int16),
        "view": a[::-1, 1].copy(),
        "transposed": a.T.copy(),
        "small, z, pair, maybe": (200, 1 - 2j, Pair(np.float32(0.5), (1, False)), 4),
        "colour, counter, float(record.y), text": (Colour.BLUE, Counter(np.int64(18)), 4.0, "yes"),
        "i, doubled": (9, [0, 2]),
        "[int(TABLE[k]) + OFFSET + i for k in range(2)]": [16, 26],
    }
    said = typed(lambda: kernel[1, 1](a, records, True), *expected, "far", "own[0] = 5", "a[2, 1] = -1", "c")
    assert said[1:8] == [repr(each) for each in expected.values()]
    assert "outside the thread's memory" in said[8]
    assert (a[0, 0], a[2, 1]) == (5, -1)


@pytest.mark.parametrize("options", [{"debug": True, "opt": False}, {"debug": True}, {"fastmath": True}], ids=str)
def test_with_options(typed, options):
    kernel = cuda.jit(**options)(sum_squares.py_func)
    assert typed(lambda: kernel[2, 4](np.ones((8, 3)), np.zeros(8)), "n", "r", "total", "c")[3] == "3.0"


def test_a_breakpoint_does_not_change_rounding(typed, monkeypatch):
    def kernel(a, out):
        product = a[0] * a[1]
        breakpoint()
        out[0] = product + a[2]

    a, out = np.array([0.1, 10, -1]), np.zeros((2, 1))
    typed(lambda: cuda.jit(kernel)[1, 1](a, out[0]), "c")
    monkeypatch.setenv("PYTHONBREAKPOINT", "0")
    cuda.jit(kernel)[1, 1](a, out[1])
    assert out[0] == out[1] != 0


def test_in_a_graph_and_with_a_wait_at_the_prompt(typed):
    a, out = cuda.to_device(np.ones((8, 3))), cuda.device_array(8)
    stream = core.Device().create_stream()
    builder = stream.create_graph_builder().begin_building()
    sum_squares[2, 4, builder.stream](a, out)
    graph = builder.end_building().complete()
    said = typed(lambda: (graph.launch(stream), stream.sync()), "i", "cuda.synchronize()", "c")
    assert said[1] == "5" and "stopped at the prompt" in said[2]
    assert out.copy_to_host().tolist() == [3] * 8


# After a failure.


@cuda.jit(device=True)
def put(out, where, value):
    out[where] = value


@cuda.jit
def bump_and_shift(a, out):
    i = cuda.grid(1)
    if i < a.size:
        old = a[i]
        a[i] = old + OFFSET
        put(out, i + 1, old)


def examine(typed, launch, error, *commands):
    with pytest.raises(error):
        launch()
        cuda.synchronize()
    return typed(cuda.post_mortem, *commands)


@pytest.mark.parametrize("place", [np.asarray, cuda.to_device], ids=["host", "device"])
def test_post_mortem_of_a_fault(typed, place, monkeypatch):
    a, out = place(np.arange(100.0)), place(np.zeros(100))
    with pytest.raises(Exception, match="out-of-bounds"):
        bump_and_shift[2, 64](a, out)
        cuda.synchronize()
    before = [np.array(each) for each in (a, out)]
    monkeypatch.setitem(globals(), "OFFSET", 1000)
    said = typed(
        cuda.post_mortem, "p where, value", "up", "old, float(a[i]), OFFSET", "a[:] = 0", "n", "thread 98", "old"
    )
    assert "Note" not in said[0] and sources(said[:1]) == ["out[where] = value"]
    assert (said[1], said[3], said[7]) == ("(100, 99.0)", "(99.0, 106.0, 7)", "98.0")
    assert "no thread can go on" in said[5]
    np.testing.assert_array_equal(before, [np.array(each) for each in (a, out)])


def test_post_mortem_warns_if_the_arrays_were_not_saved(typed, monkeypatch):
    monkeypatch.setenv("CUPOLA_CPU_SAVED_MIB", "0")
    kernel = cuda.jit(bump_and_shift.py_func)
    said = examine(typed, lambda: kernel[2, 64](np.arange(100.0), np.zeros(100)), Exception, "where")
    assert "may be wrong" in said[0] and said[1].startswith("[thread 99")


@pytest.mark.parametrize("boundscheck", [False, True])
def test_post_mortem_of_an_exception(typed, boundscheck):
    @cuda.jit(boundscheck=boundscheck)
    def kernel(a):
        x, y = cuda.grid(2)
        for k in range(4):
            a[x, y] -= 1
            if a[x, y] < 0 and not boundscheck:
                raise ValueError("negative")
            a[x, y + 100 * (a[x, y] < 0)] += 0

    a = np.full((8, 8), 9)
    a[5, 6] = 2
    said = examine(typed, lambda: kernel[(2, 2), (4, 4)](a), IndexError if boundscheck else ValueError, "x, y, k")
    assert "Note" not in said[0] and said[1] == "(5, 6, 2)"


def test_post_mortem_of_a_race(typed, monkeypatch):
    @cuda.jit
    def kernel(out):
        cell = cuda.shared.array(1, np.int32)
        mine = cuda.threadIdx.x + 10
        cell[0] = mine
        cuda.syncthreads()
        out[cuda.threadIdx.x] = cell[0]

    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "race")
    said = examine(typed, lambda: kernel[1, 4](np.zeros(4)), Exception, "mine")
    assert "race" in said[0] and "Note" not in said[0] and sources(said[:1]) == ["cell[0] = mine"]
    assert said[1] == "11"


def test_post_mortem_of_a_race_between_blocks(typed, monkeypatch):
    @cuda.jit
    def kernel(counts):
        before = counts[0]
        counts[0] = before + 1

    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "race")
    said = examine(typed, lambda: kernel[2, 1](np.zeros(1)), Exception, "counts.tolist()")
    assert "race" in said[0] and "kernel()" in said[0] and said[1] == "[1.0]"


def test_post_mortem_of_unset_memory(typed, monkeypatch):
    @cuda.jit
    def kernel(a, out):
        i = cuda.grid(1)
        item = a[i]
        if item > 0:
            out[i] = 1

    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "strict")
    a = cuda.device_array(8)
    a[:5].copy_to_device(np.ones(5))
    said = examine(typed, lambda: kernel[1, 8](a, np.zeros(8)), Exception, "i")
    assert "Note" not in said[0] and said[1] == "5"


def test_a_replay_writes_no_array_of_the_program(typed):
    counts = cuda.to_device(np.zeros(1))

    @cuda.jit
    def kernel(out):
        counts[0] += 1
        out[out.size] = 0

    with pytest.raises(RuntimeError, match="not among its arguments"):
        examine(typed, lambda: kernel[1, 1](np.zeros(4)), Exception)
    assert counts.copy_to_host() == 1
