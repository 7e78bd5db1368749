import functools
import types

import numpy as np
import pytest
from cupola import core


@pytest.fixture
def device():
    device = core.Device(0)
    device.set_current()
    return device


@pytest.fixture
def stream(device):
    stream = device.create_stream()
    yield stream
    if not stream.is_closed:
        stream.sync()


def writable(array):
    """Before NumPy 2.1, every array from DLPack is read-only."""
    interface = {**array.__array_interface__, "data": (array.ctypes.data, False)}
    return np.asarray(types.SimpleNamespace(__array_interface__=interface, base=array))


@functools.cache
def compiled(source):
    return core.Program(source, "c++").compile("cubin")


@pytest.fixture
def kernel(device):
    """Makes the kernel `k` from its parameters and its body."""
    return lambda parameters, body="", before="": compiled(
        f'{before}\nextern "C" __global__ void k({parameters}) {{ {body} }}'
    ).get_kernel("k")


@pytest.fixture
def pinned(device):
    """Makes a pinned buffer with a copy of some values, and returns it with an array over it."""

    def make(values, dtype=None):
        values = np.asarray(values, dtype)
        buffer = core.LegacyPinnedMemoryResource().allocate(values.nbytes)
        array = writable(np.from_dlpack(buffer)).view(values.dtype).reshape(values.shape)
        array[...] = values
        return buffer, array

    return make


@pytest.fixture
def read(pinned, stream):
    """Copies a buffer to the host."""

    def copy(buffer, dtype=np.uint8):
        staging, array = pinned(np.zeros(buffer.size, np.uint8))
        buffer.copy_to(staging, stream=stream)
        stream.sync()
        return array.view(dtype).copy()

    return copy


@pytest.fixture
def hold(kernel, pinned, device):
    """Stalls a stream until the returned function is called, or a few seconds have passed."""
    waiting = kernel(
        "volatile int* go",
        "unsigned long long a, b; TIME(a); do { __nanosleep(1000); TIME(b); } while (!*go && b - a < 5000000000ull);",
        '#define TIME(t) asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(t))',
    )
    flag, value = pinned([0], np.int32)

    def stall(stream):
        core.launch(stream, core.LaunchConfig(grid=1, block=1), waiting, flag)
        return lambda: value.fill(1)

    yield stall
    value.fill(1)
    device.sync()


@pytest.fixture
def second_device(device):
    devices = core.Device.get_all_devices()
    if len(devices) < 2 or not devices[1].can_access_peer(device):
        pytest.skip("needs two GPUs with peer access")
    return devices[1]
