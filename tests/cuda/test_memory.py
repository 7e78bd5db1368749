import concurrent.futures
import multiprocessing
import pickle
import threading

import numpy as np
import pytest
from cupola import core, cuda
from cupola.cuda.cudadrv import driver
from numpy.testing import assert_array_equal


@cuda.jit
def double(a):
    i = cuda.grid(1)
    if i < a.size:
        a[i] *= 2


@pytest.mark.parametrize("make", [cuda.mapped_array, cuda.managed_array])
def test_kernels_use_shared_arrays_in_place(make):
    array = make(8, np.int64)
    array[:] = range(8)
    double[1, 8](array[::-2])
    cuda.synchronize()
    assert array.tolist() == [0, 2, 2, 6, 4, 10, 6, 14]
    assert cuda.is_cuda_array(array[1:]) and not cuda.is_cuda_array(array.copy())
    assert type(array + 1) is np.ndarray and type(array.sum()) is np.int64


def test_a_copy_of_a_mapped_array_is_host_data():
    array = cuda.mapped_array(4, np.int64)
    array[:] = 3
    plain = array.copy()
    double[1, 4](plain)
    assert plain.tolist() == [6] * 4


def test_pinned_copies_on_a_stream():
    stream = cuda.stream()
    source, target = cuda.pinned_array((3, 4), np.int32, order="F"), cuda.pinned_array((3, 4), np.int32)
    source[...] = np.arange(12).reshape(3, 4)
    cuda.to_device(source, stream).copy_to_host(target)
    stream.synchronize()
    assert_array_equal(target, source)


def test_mapping_existing_arrays():
    host = np.arange(1024)
    with cuda.mapped(host[::-1]) as device:
        double[1, 4](device[:4])
    assert host[-5:].tolist() == [1019, 2040, 2042, 2044, 2046]
    with cuda.pinned(host):
        assert_array_equal(cuda.to_device(host).copy_to_host(), host)


def test_frees_are_queued_and_can_be_held():
    queue = cuda.current_context().deallocations
    queue.clear()
    cuda.device_array(1)
    assert len(queue) == 1
    with cuda.defer_cleanup():
        for _ in range(30):
            cuda.device_array(1)
        assert len(queue) == 31 and queue.is_disabled
    assert len(queue) == 0


def test_a_block_is_reused_only_once_the_device_is_idle():
    def allocate_and_drop():
        return cuda.device_array(1234).device_ctypes_pointer.value

    cuda.current_context().deallocations.clear()
    first = allocate_and_drop()
    assert allocate_and_drop() != first
    cuda.synchronize()
    assert allocate_and_drop() == first


def test_pool_memory_outlasts_a_kernel_on_another_stream():
    device = core.Device()
    device.set_current()
    home, other, gate = device.create_stream(), cuda.stream(), threading.Event()
    array = cuda.DeviceNDArray(4, None, np.int64, gpu_data=device.allocate(32, stream=home))
    double[1, 4, other](cuda.device_array(4, np.int64))
    other.add_callback(lambda *args: gate.wait(30))
    double[1, 4, other](array)
    del array
    freed = home.record()
    was_done = freed.is_done
    gate.set()
    freed.sync()
    assert not was_done


def test_untyped_copies():
    memory = cuda.current_context().memalloc(16)
    driver.device_memset(memory, 1, 16)
    driver.host_to_device(memory.view(4), np.zeros(2, np.int32), 8)
    host = bytearray(16)
    driver.device_to_host(host, memory, 16)
    assert host == bytes([1] * 4 + [0] * 8 + [1] * 4)
    with pytest.raises(ValueError, match="within 16"):
        driver.device_memset(memory, 0, 17)


def test_a_plugin_allocates_and_frees(run_python):
    script = """
import numpy as np
from cupola import core, cuda

log = []

class Logging(cuda.GetIpcHandleMixin, cuda.HostOnlyCUDAMemoryManager):
    interface_version = 1
    def initialize(self): pass
    def get_memory_info(self): return cuda.MemoryInfo(1, 2)
    def memalloc(self, size):
        log.append(size)
        buffer = core.Device().allocate(size, stream=core.Device().default_stream)
        return cuda.MemoryPointer(self.context, int(buffer.handle), size, buffer, lambda: log.append(-size))

cuda.set_memory_manager(Logging)
tail = cuda.to_device(np.arange(5))[3:]
assert log == [40] and tail.copy_to_host().tolist() == [3, 4]
del tail
assert log == [40, -40] and cuda.current_context().get_memory_info() == (1, 2)
"""
    run_python("-c", script)


def test_close_frees_arrays_and_leaves_kernels_usable(run_python):
    script = """
import numpy as np, pytest
from cupola import cuda

@cuda.jit
def fill(a):
    a[0] = 7

old = cuda.device_array(1)
fill[128, 1](old)
cuda.close()
assert cuda.gpus.current is None
for use in (old.copy_to_host, lambda: fill[128, 1](old)):
    with pytest.raises(RuntimeError, match="cuda.close"):
        use()
new = cuda.device_array(1)
del old
cuda.current_context().deallocations.clear()
fill[128, 1](new)
assert new[0] == 7
"""
    run_python("-c", script)


def test_another_process_shares_an_array():
    device = cuda.to_device(np.arange(10))
    handle = device[8:2:-2].get_ipc_handle()
    script = "with handle as array: array[:] = -array.copy_to_host()"
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(exec, script, {"handle": handle}).result(60)
    assert device.copy_to_host().tolist() == [0, 1, 2, 3, -4, 5, -6, 7, -8, 9]
    with pytest.raises(ValueError, match="process that made it"):
        handle.open()
    assert b"_pickling" in pickle.dumps(handle)
