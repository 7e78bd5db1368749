"""What programs written for one release of cuda.core or another rely on."""

import ctypes
import importlib
import pickle
import types

import numpy as np
import pytest
from cupola import core
from cupola.bindings import driver, nvrtc
from cupola.core._utils.cuda_utils import handle_return
from cupola.core.utils import StridedMemoryView


@pytest.mark.parametrize(
    ("module", "name", "home"),
    [
        ("", "GraphDef", core.graph),
        ("", "StridedMemoryView", core.utils),
        ("._memory", "Buffer", core),
        ("._memoryview", "StridedMemoryView", core.utils),
        ("._stream", "Stream", core),
    ],
)
def test_former_places(module, name, home):
    assert getattr(importlib.import_module(f"cupola.core{module}"), name) is getattr(home, name)


def test_sizes_computed_with_floats(device, stream):
    assert device.allocate(96 / 4, stream=stream).size == 24
    with pytest.raises(TypeError, match="size must be an integer"):
        device.allocate(97 / 4, stream=stream)


def test_handlers_for_the_exceptions_of_cuda_core_match(kernel, stream):
    too_many = core.LaunchConfig(grid=1 << 20, block=32, is_cooperative=True)
    for call, classes in [
        (lambda: core.launch(stream, too_many, kernel("")), (ValueError, core.CUDAError)),
        (lambda: stream.wait("event"), (ValueError, TypeError)),
        (lambda: core.Program("", "fortran"), (RuntimeError, ValueError)),
        (lambda: core.MemoryResource().allocate(8), (TypeError, NotImplementedError)),
    ]:
        for expected in classes:
            with pytest.raises(expected):
                call()


def test_views_of_the_array_interface(device, stream):
    buffer = device.allocate(24, stream=stream)

    def view(**more):
        description = {"shape": (2, 3), "typestr": "<f4", "data": (int(buffer.handle), False), "version": 3, **more}
        exporter = types.SimpleNamespace(__cuda_array_interface__=description)
        return StridedMemoryView.from_any_interface(exporter, np.uint64(int(stream.handle)))

    assert view().strides is None and view(strides=(12, 4)).strides == (3, 1)
    with pytest.raises(BufferError, match="Masked"):
        view(mask=buffer)


def test_the_pinned_resource_travels():
    assert pickle.loads(pickle.dumps(core.LegacyPinnedMemoryResource())).allocate(8).is_host_accessible


def test_handle_return_quotes_the_log():
    program = handle_return(nvrtc.nvrtcCreateProgram(b"nonsense", b"bad.cu", 0, [], []))
    with pytest.raises(core.NVRTCError, match=r"bad\.cu\(1\)"):
        handle_return(nvrtc.nvrtcCompileProgram(program, 0, []), program)
    nvrtc.nvrtcDestroyProgram(program)


def test_a_subclass_of_the_pinned_resource_sees_its_frees():
    freed = []

    class Counting(core.LegacyPinnedMemoryResource):
        def deallocate(self, ptr, size, *, stream=None):
            freed.append(size)
            super().deallocate(ptr, size, stream=stream)

    resource = Counting()
    with resource.allocate(24) as buffer:
        assert buffer.memory_resource is resource and np.from_dlpack(buffer).size == 24
    assert freed == [24]


def test_a_marked_source_that_was_read_as_latin_1(device):
    source = 'extern "C" __global__ void k(int) {}'.encode("utf-8-sig").decode("latin-1")
    assert core.Program(source, "c++").compile("cubin").get_kernel("k").num_arguments == 1


def test_each_way_to_name_a_function_for_occupancy(kernel):
    function = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_int)(lambda threads: 0 if threads <= 96 else 1 << 20)
    address, wrap = ctypes.cast(function, ctypes.c_void_p).value, driver.CUoccupancyB2DSize
    for handle in wrap(address), wrap(_ptr=address), wrap(_ptr=ctypes.addressof(function)):
        assert kernel("").occupancy.max_potential_block_size(handle, 0).max_block_size <= 96
