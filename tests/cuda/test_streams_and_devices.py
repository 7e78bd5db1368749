import asyncio
import concurrent.futures
import threading

import numpy as np
import pytest
from cupola import core, cuda
from cupola.cuda.cudadrv import driver, runtime


@cuda.jit
def churn(cell, rounds):
    state = cell[0]
    for _ in range(rounds):
        state = state * 75 % 65537
    cell[0] = state


def test_events_order_two_streams():
    first, second = cuda.stream(), cuda.stream()
    start, middle = cuda.event(), cuda.event()
    cell = cuda.to_device(np.ones(1, np.int64))
    start.record(first)
    churn[1, 1, first](cell, 200_000)
    middle.record(first)
    middle.wait(second)
    churn[1, 1, second](cell, 5)
    with second.auto_synchronize():
        result = cell.copy_to_host(stream=second)
    assert result[0] == pow(75, 200_005, 65537)
    assert middle.query() and cuda.event_elapsed_time(start, middle) > 0


def test_any_kind_of_stream_takes_a_launch():
    cell = cuda.to_device(np.ones(1, np.int64))
    device = core.Device()
    device.set_current()
    foreign = device.create_stream()
    ours = [cuda.default_stream(), cuda.legacy_default_stream(), cuda.per_thread_default_stream(), cuda.stream()]
    streams = [0, None, *ours, foreign, cuda.external_stream(int(foreign.handle))]
    for stream in streams:
        churn[1, 1, stream](cell, 1)
        cuda.synchronize()
    assert cell[0] == pow(75, len(streams), 65537)
    assert int(device.create_stream(ours[-1]).handle) == ours[-1].handle
    with pytest.raises(TypeError):
        churn[1, 1, "stream"](cell, 1)


def test_callbacks_and_futures():
    stream, seen, done = cuda.stream(), [], threading.Event()
    stream.add_callback(lambda *args: (seen.append(args), done.set()), "tag")
    assert done.wait(30) and seen == [(stream, 0, "tag")]

    async def wait():
        return await stream.async_done()

    assert asyncio.run(wait()) is stream


def test_launches_do_not_starve_a_pending_callback():
    stream, calls = cuda.stream(), []
    cell = cuda.to_device(np.ones(1, np.int64))
    churn[1, 1, stream](cell, 500_000)
    stream.add_callback(lambda *args: calls.append(1))
    for _ in range(3000):
        churn[1, 1, stream](cell, 0)
    stream.synchronize()
    assert calls == [1]


def test_device_attributes_agree_with_core():
    device = cuda.get_current_device()
    assert device == cuda.gpus.current == cuda.select_device(device.id)
    assert device.compute_capability == tuple(core.Device().compute_capability)
    assert device.MAX_THREADS_PER_BLOCK == 1024 and device.WARP_SIZE == 32
    assert driver.Device.from_identity(device.get_device_identity()) == device
    assert not hasattr(device, "NO_SUCH_THING")
    assert runtime.get_version() >= (12, 0)
    with pytest.raises(IndexError, match="no device 99"):
        cuda.select_device(99)


def test_a_with_block_restores_the_thread():
    def enter_and_leave():
        before = cuda.gpus.current
        with cuda.gpus[0]:
            inside = cuda.gpus.current.id
        return before, inside, cuda.gpus.current

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        assert pool.submit(enter_and_leave).result() == (None, 0, None)


def test_detect_lists_the_device(capsys):
    assert cuda.detect()
    assert cuda.get_current_device().name in capsys.readouterr().out


def test_cuda_can_be_disabled(run_python):
    script = """
import pytest
from cupola import cuda
assert not cuda.is_available() and "NUMBA_DISABLE_CUDA" in cuda.cuda_error()
for use in (lambda: cuda.gpus.current, lambda: cuda.device_array(1)):
    with pytest.raises(cuda.CudaSupportError):
        use()
"""
    run_python("-c", script, NUMBA_DISABLE_CUDA="1")
