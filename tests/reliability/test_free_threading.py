"""Threads that use the same objects at once. Without the GIL, only the extension modules' own lock keeps them apart."""

import gc
import pkgutil
import sys
import sysconfig
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import cupola
import numpy as np
import pytest
from cupola import core, cuda
from cupola.bindings import driver
from numpy.testing import assert_array_equal

THREADS = 4


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def together(*actions):
    """Runs each action on a thread of its own, with that thread's number, and raises what any of them raised."""
    start = threading.Barrier(len(actions))

    def run(action, number):
        core.Device().set_current()
        start.wait()
        return action(number)

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(run, actions, range(len(actions))))


def add(out, amount):
    cuda.atomic.add(out, 0, amount)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs a free-threaded Python")
@pytest.mark.parametrize(
    "module", [each.name for each in pkgutil.iter_modules(cupola.__path__) if not each.name.startswith(("lib", "__"))]
)
def test_importing_leaves_the_gil_off(run_python, module):
    run_python("-c", f"import sys, cupola.{module}; sys.exit(sys._is_gil_enabled())")


class Lingering:
    """A number that takes a while to be read, without blocking, and notes how many threads are then reading it."""

    def __init__(self):
        self.readers, self.crowds = [], []

    def __index__(self):
        self.readers.append(None)
        for _ in range(100_000):
            pass
        self.crowds.append(len(self.readers))
        self.readers.pop()
        return 1


@pytest.mark.parametrize(
    "entry",
    [
        "kernel[number, 1]",
        "core.LaunchConfig(grid=number, block=1)",
        "core.launch(stream, config, kernel, array, described)",
        "driver.cuDeviceGet(number)",
        "driver.CUlaunchConfig(gridDimX=number)",
        "setattr(struct, 'gridDimX', number)",
    ],
)
def test_threads_take_turns_in_each_kind_of_entry(entry):
    class Described:
        @property
        def __cuda_array_interface__(self):
            return interface | {"shape": (number,), "stream": None}

    number, array = Lingering(), cuda.to_device(np.zeros(1))
    interface = array.__cuda_array_interface__
    names = {
        "kernel": cuda.jit(lambda a, b: None),
        "stream": core.Device().default_stream,
        "config": core.LaunchConfig(grid=1, block=1),
        "struct": driver.CUlaunchConfig(),
        "described": Described(),
        "number": number,
        "array": array,
    }
    enter, other = (eval(f"lambda: {call}", globals() | names) for call in (entry, "array[:number]"))
    enter()
    sys.setswitchinterval(1000)
    together(*[lambda thread: [(enter if thread % 2 else other)() for _ in range(40)]] * THREADS)
    # The collector, which stops all threads, may let another in now and then.
    assert len(number.crowds) > 40 * THREADS
    assert np.mean(np.array(number.crowds) > 1) < 0.1


def test_launches_of_one_kernel_with_changing_arguments():
    kernel, rounds = cuda.jit(add), 3000
    amounts = [1, np.int32(1), 1.0, True]
    totals = [cuda.to_device(np.zeros(1)) for _ in range(THREADS)]

    def launch(number):
        for i in range(rounds):
            kernel[1, 1](totals[number], amounts[(number + i // 20) % len(amounts)])

    together(*[launch] * THREADS)
    assert [total[0] for total in totals] == [rounds] * THREADS


def test_launches_while_bindings_are_forgotten_and_garbage_is_collected():
    kernel, total, rounds = cuda.jit(add), cuda.to_device(np.zeros(1)), 2000

    def launch(_):
        for _ in range(rounds):
            kernel[1, 1](total, 1.0)

    def disturb(_):
        for _ in range(rounds // 10):
            kernel._forget_bindings()
            gc.collect(0)

    together(launch, launch, launch, disturb)
    assert total[0] == 3 * rounds


def test_more_types_than_the_caches_hold():
    kernel, total, rounds = cuda.jit(add), cuda.to_device(np.zeros(1)), 300
    described = {"__cuda_array_interface__": total.__cuda_array_interface__ | {"stream": None}}

    def launch(_):
        for _ in range(rounds):
            kernel[1, 1](type("Wrapper", (), described)(), 1.0)

    together(*[launch] * THREADS)
    assert total[0] == THREADS * rounds


def test_new_item_types():
    def make(number):
        for size in range(1, 300):
            dtype = np.dtype([(f"field{number % 2}", np.uint8, size)])
            assert cuda.device_array(2, dtype)[1:].dtype == dtype

    together(*[make] * THREADS)


def test_arrays_that_one_thread_makes_and_another_frees():
    passed = [cuda.to_device(np.full(8, 8))]

    def exchange(number):
        for i in range(1500):
            size = 1 + (i + number) % 40
            passed.append(cuda.to_device(np.full(size, size))[::-1])
            taken = passed.pop(0).copy_to_host()
            assert_array_equal(taken, len(taken))

    together(*[exchange] * THREADS)


def test_a_buffer_that_is_closed_while_it_is_read():
    stream, rounds = core.Device().default_stream, 3000
    shared = [core.Device().allocate(64, stream=stream)]

    def renew(_):
        for _ in range(rounds):
            former, shared[0] = shared[0], core.Device().allocate(64, stream=stream)
            former.close()

    def read(_):
        for _ in range(10 * rounds):
            try:
                assert shared[0].size == 64
            except RuntimeError as error:
                assert "closed" in str(error)

    together(renew, renew, read, read)


def test_a_function_whose_captured_value_another_thread_replaces():
    @cuda.jit
    def apply(out, function):
        cuda.atomic.add(out, 0, function())

    total, rounds, value = cuda.to_device(np.zeros(1)), 1000, 1.0

    def captured():
        return value

    def launch(_):
        for _ in range(rounds):
            apply[1, 1](total, captured)

    def replace(_):
        nonlocal value
        for _ in range(100 * rounds):
            value = float("1")

    together(launch, launch, replace)
    assert total[0] == 2 * rounds


def test_results_of_the_c_api_belong_to_their_caller():
    def create(_):
        return [driver.cuEventCreate(0)[1] for _ in range(2000)]

    events = sum(together(*[create] * THREADS), [])
    assert len({int(event) for event in events}) == len(events)
    assert {driver.cuEventDestroy(event)[0] for event in events} == {driver.CUresult.CUDA_SUCCESS}


def test_a_list_in_a_struct_that_threads_replace():
    config = driver.CUlaunchConfig()
    config.attrs = [driver.CUlaunchAttribute()]

    def replace(number):
        for _ in range(3000):
            attribute = driver.CUlaunchAttribute()
            attribute.value.priority = number + 1
            config.attrs = [attribute] * (number + 1)
            found = config.attrs
            assert {each.value.priority for each in found} == {len(found)}

    together(*[replace] * THREADS)


@pytest.mark.parametrize("api", ["cuda", "bindings"])
def test_a_callback_may_spin_until_another_thread_has_used_cupola(api):
    stream, array, seen = cuda.stream(), cuda.device_array(4), []
    started, finished = threading.Event(), threading.Event()

    def spin(*_):
        started.set()
        deadline = time.monotonic() + 20
        while not finished.is_set() and time.monotonic() < deadline:
            pass
        seen.append(finished.is_set())

    def queue(_):
        stream.add_callback(spin) if api == "cuda" else driver.cuLaunchHostFunc(stream.handle, spin, 0)
        stream.synchronize()

    def use(_):
        started.wait()
        assert array.shape == (4,)
        finished.set()

    together(queue, use)
    assert seen == [True]


BUSY_THREADS = """
    import os, threading, time
    from cupola import cuda

    array = cuda.device_array((8, 8))

    def work():
        while True:
            array[1:].shape

    for _ in range(4):
        threading.Thread(target=work, daemon=True).start()
    time.sleep(0.05)
"""


def test_exit_while_daemon_threads_are_busy(run_python):
    for _ in range(5):
        assert run_python(script=BUSY_THREADS, timeout=60).stderr == ""


def test_fork_while_threads_are_busy(run_python):
    forks = """
    import signal
    for _ in range(30):
        if os.fork() == 0:
            signal.alarm(20)
            os._exit(array.size)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 64
    """
    run_python(script=BUSY_THREADS + forks)
