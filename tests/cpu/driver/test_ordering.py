"""The order of work in streams, and copies of each shape."""

import ctypes
import threading

import numpy as np
import pytest
from cupola.bindings import driver as d

NOT_READY = (d.CUresult.CUDA_ERROR_NOT_READY,)
PER_THREAD = 2


def test_the_legacy_stream_orders_blocking_streams_only(cu, add, ints, stall):
    first, second, apart = cu.cuStreamCreate(0), cu.cuStreamCreate(0), cu.cuStreamCreate(1)
    resume = stall(first)
    add(0, ints[0:].ctypes.data, 1)
    add(second, ints[1:].ctypes.data, 1)
    add(PER_THREAD, ints[2:].ctypes.data, 1)
    add(apart, ints[3:].ctypes.data, 1)
    cu.cuStreamSynchronize(apart)
    assert ints[:4].tolist() == [0, 0, 0, 1]
    assert d.cuStreamQuery(0) == d.cuStreamQuery(second) == NOT_READY
    resume()
    cu.cuCtxSynchronize()
    assert ints[:4].tolist() == [1, 1, 1, 1]


def test_each_thread_has_its_own_default_stream(cu, add, ints, stall):
    context = cu.cuCtxGetCurrent()

    def elsewhere():
        cu.cuCtxSetCurrent(context)
        add(PER_THREAD, ints.ctypes.data, 1)
        cu.cuStreamSynchronize(PER_THREAD)

    resume = stall(PER_THREAD)
    thread = threading.Thread(target=elsewhere)
    thread.start()
    thread.join()
    assert ints[0] == 1 and d.cuStreamQuery(PER_THREAD) == NOT_READY
    resume()


def test_a_wait_is_for_the_record_that_preceded_it(cu, add, ints, stall):
    first, second, event = cu.cuStreamCreate(1), cu.cuStreamCreate(1), cu.cuEventCreate(0)
    resume = stall(first)
    cu.cuEventRecord(event, first)
    cu.cuStreamWaitEvent(second, event, 0)
    cu.cuEventRecord(event, cu.cuStreamCreate(1))
    cu.cuEventSynchronize(event)
    add(second, ints.ctypes.data, 1)
    cu.cuStreamDestroy(first)
    assert d.cuStreamQuery(second) == NOT_READY and ints[0] == 0
    resume()
    cu.cuStreamSynchronize(second)
    assert ints[0] == 1


def test_pageable_memory_may_be_reused_when_the_call_returns(cu, stall):
    stream, memory, values = cu.cuStreamCreate(1), cu.cuMemAlloc(16), np.arange(4, dtype=np.int32)
    resume = stall(stream)
    cu.cuMemcpyHtoDAsync(memory, values, 16, stream)
    values[:] = -1
    resume()
    cu.cuMemcpyDtoHAsync(values, memory, 16, stream)
    assert values.tolist() == [0, 1, 2, 3]


def test_a_callback_may_not_use_the_device(cu):
    seen = []
    callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: seen.append(d.cuMemAlloc(4)[0]))
    cu.cuLaunchHostFunc(0, d.CUhostFn(ctypes.cast(callback, ctypes.c_void_p).value), 0)
    cu.cuCtxSynchronize()
    assert seen == [d.CUresult.CUDA_ERROR_NOT_PERMITTED]


def test_a_box_is_copied_between_pitched_volumes(cu):
    source, result = np.arange(4 * 5 * 6, dtype=np.uint8).reshape(4, 5, 6), np.zeros((3, 4, 512), np.uint8)
    memory, pitch = cu.cuMemAllocPitch(7, 12, 4)
    cu.cuMemsetD2D8(memory, pitch, 0, pitch, 12)
    copy = d.CUDA_MEMCPY3D()
    copy.srcMemoryType, copy.srcHost, copy.srcPitch, copy.srcHeight = 1, source.ctypes.data, 6, 5
    copy.dstMemoryType, copy.dstDevice, copy.dstPitch, copy.dstHeight = 2, memory, pitch, 4
    copy.srcXInBytes, copy.srcY, copy.srcZ, copy.dstXInBytes, copy.dstZ = 1, 2, 1, 3, 1
    copy.WidthInBytes, copy.Height, copy.Depth = 4, 3, 2
    cu.cuMemcpy3D(copy)
    cu.cuMemcpyDtoH(result, memory, result.nbytes)
    expected = np.zeros_like(result)
    expected[1:, :3, 3:7] = source[1:3, 2:, 1:5]
    np.testing.assert_array_equal(result, expected)
    copy.srcPitch = 4
    assert d.cuMemcpy3D(copy) == (d.CUresult.CUDA_ERROR_INVALID_VALUE,)


def test_destroying_a_context_releases_what_it_owns(cu):
    context = cu.cuCtxCreate(None, 0, 0)
    memory = cu.cuMemAlloc(64)
    assert cu.cuPointerGetAttribute(d.CUpointer_attribute.CU_POINTER_ATTRIBUTE_CONTEXT, memory) == context
    cu.cuCtxDestroy(context)
    assert cu.cuCtxGetCurrent() != context
    assert d.cuMemGetAddressRange(memory)[0] != 0


@pytest.mark.cpu
def test_a_copy_of_memory_that_another_stream_freed_is_a_fault(cu, ints, stall):
    first, second = cu.cuStreamCreate(1), cu.cuStreamCreate(1)
    memory = cu.cuMemAllocAsync(4, first)
    resume = stall(second)
    cu.cuMemcpyAsync(ints.ctypes.data, memory, 4, second)
    cu.cuMemFreeAsync(memory, first)
    resume()
    with pytest.raises(Exception, match="freed bytes"):
        cu.cuStreamSynchronize(second)


@pytest.mark.cpu  # A GPU's driver may wait for the stream.
def test_a_texture_outlasts_the_kernels_that_were_queued_with_it(cu, ints, stall):
    code = b""".version 8.0 .target sm_90 .address_size 64
    .visible .entry fetch(.param .u64 t, .param .u64 p) { .reg .b64 a; .reg .b32 r<4>; ld.param.u64 a, [t];
    tex.1d.v4.s32.f32 {r0, r1, r2, r3}, [a, {1.5}]; ld.param.u64 a, [p]; st.b32 [a], r0; }"""
    fetch = cu.cuModuleGetFunction(cu.cuModuleLoadData(code), b"fetch")
    shape, resource = d.CUDA_ARRAY_DESCRIPTOR(), d.CUDA_RESOURCE_DESC()
    shape.Width, shape.NumChannels, shape.Format = 2, 1, d.CUarray_format.CU_AD_FORMAT_SIGNED_INT32
    array = resource.res.array.hArray = cu.cuArrayCreate(shape)
    cu.cuMemcpyHtoA(array, 0, np.int32([5, 6]), 8)
    texture = cu.cuTexObjectCreate(resource, d.CUDA_TEXTURE_DESC(), None)
    resume = stall(0)
    arguments = ((int(texture), ints.ctypes.data), (ctypes.c_void_p, ctypes.c_void_p))
    cu.cuLaunchKernel(fetch, 1, 1, 1, 1, 1, 1, 0, 0, arguments, 0)
    cu.cuTexObjectDestroy(texture)
    cu.cuArrayDestroy(array)
    resume()
    cu.cuCtxSynchronize()
    assert ints[0] == 6
