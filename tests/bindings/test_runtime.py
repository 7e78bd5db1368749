import ctypes

import numpy as np
import pytest
from cupola import core, errors
from cupola.bindings import driver, runtime

rt = runtime.checked
Kind = runtime.cudaMemcpyKind


def test_device_queries():
    rt.cudaSetDevice(0)
    properties = rt.cudaGetDeviceProperties(rt.cudaGetDevice())
    assert properties.name.decode() == core.Device(0).name
    assert (properties.major, properties.minor) == core.Device(0).compute_capability
    assert properties.maxThreadsDim == [1024, 1024, 64]
    assert rt.cudaDeviceGetAttribute(runtime.cudaDeviceAttr.cudaDevAttrWarpSize, 0) == 32
    assert runtime.getLocalRuntimeVersion() == runtime.cudaRuntimeGetVersion()


def test_the_last_error_is_remembered_once():
    rt.cudaGetDevice()
    runtime.cudaGetLastError()
    invalid = runtime.cudaError_t.cudaErrorInvalidDevice
    assert runtime.cudaSetDevice(99) == runtime.cudaPeekAtLastError() == runtime.cudaGetLastError() == (invalid,)
    assert runtime.cudaGetLastError() == (runtime.cudaError_t.cudaSuccess,)
    assert runtime.cudaGetErrorName(invalid) == (0, b"cudaErrorInvalidDevice")
    with pytest.raises(core.CUDAError, match=r"cudaSetDevice: .*\(cudaErrorInvalidDevice\)"):
        rt.cudaSetDevice(99)
    runtime.cudaGetLastError()


def test_copies_fills_and_events():
    source, result = np.arange(12, dtype=np.uint8).reshape(3, 4), np.zeros((3, 4), np.uint8)
    pointer, pitch = rt.cudaMallocPitch(4, 3)
    stream, start, end = rt.cudaStreamCreate(), rt.cudaEventCreate(), rt.cudaEventCreate()
    rt.cudaEventRecord(start, stream)
    rt.cudaMemcpy2D(pointer, pitch, source, 4, 4, 3, Kind.cudaMemcpyHostToDevice)
    rt.cudaMemsetAsync(pointer + pitch, 7, 4, stream)
    rt.cudaEventRecord(end, stream)
    driver.checked.cuStreamSynchronize(stream)
    rt.cudaMemcpy2D(result, 4, pointer, pitch, 4, 3, Kind.cudaMemcpyDeviceToHost)
    source[1] = 7
    assert (result == source).all() and rt.cudaEventElapsedTime(start, end) >= 0
    assert rt.cudaPointerGetAttributes(pointer).type is runtime.cudaMemoryType.cudaMemoryTypeDevice
    assert rt.cudaPointerGetAttributes(result).type is runtime.cudaMemoryType.cudaMemoryTypeUnregistered
    rt.cudaFree(pointer), rt.cudaStreamDestroy(stream), rt.cudaEventDestroy(start), rt.cudaEventDestroy(end)


def test_a_captured_launch(ptx):
    library = rt.cudaLibraryLoadData(ptx, [], [], 0, [], [], 0)
    pointer, stream, result = rt.cudaMalloc(16), rt.cudaStreamCreate(), np.zeros(4, np.int32)
    one, four = runtime.dim3(x=1, y=1, z=1), runtime.dim3(x=4, y=1, z=1)
    rt.cudaStreamBeginCapture(stream, runtime.cudaStreamCaptureMode.cudaStreamCaptureModeRelaxed)
    arguments = (pointer, 3), (ctypes.c_void_p, ctypes.c_int)
    rt.cudaLaunchKernel(rt.cudaLibraryGetKernel(library, b"scale"), one, four, arguments, 0, stream)
    graph = rt.cudaStreamEndCapture(stream)
    executable = rt.cudaGraphInstantiate(graph, 0)
    rt.cudaGraphLaunch(executable, stream)
    rt.cudaMemcpy(result, pointer, 16, Kind.cudaMemcpyDefault)
    assert result.tolist() == [0, 3, 6, 9]
    rt.cudaGraphExecDestroy(executable), rt.cudaGraphDestroy(graph), rt.cudaFree(pointer), rt.cudaLibraryUnload(library)


def test_inline_helpers():
    assert runtime.make_cudaExtent(1, 2, d=3) == runtime.cudaExtent(width=1, height=2, depth=3)
    status, desc = runtime.cudaCreateChannelDesc(32, 0, 0, 0, runtime.cudaChannelFormatKind.cudaChannelFormatKindFloat)
    assert status == 0 and desc.x == 32 and desc.f.name == "cudaChannelFormatKindFloat"


@pytest.mark.gpu
def test_large_structs_by_value():
    extent = runtime.make_cudaExtent(8, 2, 2)
    block, result = rt.cudaMalloc3D(extent), np.zeros((4, 8), np.uint8)
    rt.cudaMemset3DAsync(block, 5, extent, 0)
    rt.cudaMemcpy2D(result, 8, block.ptr, block.pitch, 8, 4, Kind.cudaMemcpyDeviceToHost)
    assert (result == 5).all()
    rt.cudaFree(block.ptr)


@pytest.mark.cpu
def test_the_cpu_device_names_a_call_that_it_lacks():
    with pytest.raises(errors.CudaSupportError, match="cudaMalloc3D needs a GPU"):
        runtime.cudaMalloc3D(runtime.make_cudaExtent(8, 2, 2))
