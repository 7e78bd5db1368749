"""What a wrong call returns."""

from functools import partial
from types import SimpleNamespace

import pytest
from cupola.bindings import driver as d

Attribute = d.CUfunction_attribute


def launch(function, grid=(1, 1, 1), block=(1, 1, 1), shared=0):
    return d.cuLaunchKernel(function, *grid, *block, shared, 0, 0, 0)


def twice(call):
    assert call()[0] == 0
    return call()


def recorded(flags):
    event = d.checked.cuEventCreate(flags)
    d.checked.cuEventRecord(event, 0)
    d.checked.cuEventSynchronize(event)
    return event


def while_capturing(call, flags=1):
    stream = d.checked.cuStreamCreate(flags)
    d.checked.cuStreamBeginCapture(stream, 2)
    status = call(stream)
    d.cuStreamEndCapture(stream)
    return status


def ended_event():
    event = d.checked.cuEventCreate(0)
    while_capturing(lambda stream: d.cuEventRecord(event, stream))
    return event


def graph_with_memory():
    stream = d.checked.cuStreamCreate(1)
    d.checked.cuStreamBeginCapture(stream, 2)
    d.checked.cuMemFreeAsync(d.checked.cuMemAllocAsync(8, stream), stream)
    return d.checked.cuStreamEndCapture(stream)


CASES = {
    "outside event": (
        "STREAM_CAPTURE_ISOLATION",
        lambda o: while_capturing(partial(d.cuStreamWaitEvent, hEvent=recorded(0), Flags=0)),
    ),
    "legacy stream": ("STREAM_CAPTURE_IMPLICIT", lambda o: while_capturing(lambda s: d.cuMemsetD8(o.memory, 0, 1), 0)),
    "captured free": ("INVALID_VALUE", lambda o: while_capturing(lambda s: d.cuMemFreeAsync(o.memory, s))),
    "captured context wait": ("STREAM_CAPTURE_UNSUPPORTED", lambda o: while_capturing(lambda s: d.cuCtxSynchronize())),
    "query after a capture": ("INVALID_VALUE", lambda o: d.cuEventQuery(ended_event())),
    "wait for an ended capture": ("INVALID_VALUE", lambda o: d.cuStreamWaitEvent(0, ended_event(), 0)),
    "clone with memory": ("NOT_SUPPORTED", lambda o: d.cuGraphClone(graph_with_memory())),
    "second executable": ("NOT_SUPPORTED", lambda o: twice(partial(d.cuGraphInstantiate, graph_with_memory(), 0))),
    "device ordinal": ("INVALID_DEVICE", lambda o: d.cuDeviceGet(99)),
    "empty allocation": ("INVALID_VALUE", lambda o: d.cuMemAlloc(0)),
    "huge allocation": ("OUT_OF_MEMORY", lambda o: d.cuMemAlloc(1 << 50)),
    "double free": ("INVALID_VALUE", lambda o: twice(lambda: d.cuMemFree(o.memory))),
    "inner free": ("INVALID_VALUE", lambda o: d.cuMemFree(o.memory + 16)),
    "host free of device memory": ("INVALID_VALUE", lambda o: d.cuMemFreeHost(o.memory)),
    "copy past the end": ("INVALID_VALUE", lambda o: d.cuMemcpyHtoD(o.memory + 8, bytes(256), 256)),
    "fill past the end": ("INVALID_VALUE", lambda o: d.cuMemsetD32(o.memory, 0, 65)),
    "misaligned fill": ("INVALID_VALUE", lambda o: d.cuMemsetD32(o.memory + 2, 0, 1)),
    "unknown pointer": ("INVALID_VALUE", lambda o: d.cuPointerGetAttribute(2, id(o))),
    "unknown range": ("NOT_FOUND", lambda o: d.cuMemGetAddressRange(id(o))),
    "unregistered memory": ("HOST_MEMORY_NOT_REGISTERED", lambda o: d.cuMemHostUnregister(id(o))),
    "own handle": ("INVALID_CONTEXT", lambda o: d.cuIpcOpenMemHandle(d.checked.cuIpcGetMemHandle(o.memory), 1)),
    "default pool": ("INVALID_VALUE", lambda o: d.cuMemPoolDestroy(d.checked.cuDeviceGetDefaultMemPool(0))),
    "odd reservation": ("INVALID_VALUE", lambda o: d.cuMemAddressReserve(100, 0, 0, 0)),
    "stream flags": ("INVALID_VALUE", lambda o: d.cuStreamCreate(64)),
    "timed shared event": ("INVALID_VALUE", lambda o: d.cuEventCreate(4)),
    "untimed events": ("INVALID_HANDLE", lambda o: d.cuEventElapsedTime(recorded(2), recorded(2))),
    "unrecorded event": ("INVALID_HANDLE", lambda o: d.cuEventElapsedTime(recorded(0), d.checked.cuEventCreate(0))),
    "not an image": ("INVALID_IMAGE", lambda o: d.cuModuleLoadData(b"some text")),
    "bad PTX": ("INVALID_PTX", lambda o: d.cuModuleLoadData(o.ptx.replace(b"red.add.u32 [a], b", b"mov.u32 c, 1"))),
    "future PTX": ("UNSUPPORTED_PTX_VERSION", lambda o: d.cuModuleLoadData(o.ptx.replace(b"8.0", b"99.0"))),
    "missing file": ("FILE_NOT_FOUND", lambda o: d.cuModuleLoad(b"/no/such/file.ptx")),
    "missing kernel": ("NOT_FOUND", lambda o: d.cuModuleGetFunction(o.module, b"other")),
    "missing variable": ("NOT_FOUND", lambda o: d.cuModuleGetGlobal(o.module, b"other")),
    "empty grid": ("INVALID_VALUE", lambda o: launch(o.bounded, grid=(0, 1, 1))),
    "tall grid": ("INVALID_VALUE", lambda o: launch(o.bounded, grid=(1, 65536, 1))),
    "launch bounds": ("INVALID_VALUE", lambda o: launch(o.bounded, block=(65, 1, 1))),
    "shared memory": ("INVALID_VALUE", lambda o: launch(o.bounded, shared=49 << 10)),
    "no arguments": ("INVALID_VALUE", lambda o: launch(d.checked.cuModuleGetFunction(o.module, b"add"))),
    "cooperative grid": (
        "COOPERATIVE_LAUNCH_TOO_LARGE",
        lambda o: d.cuLaunchCooperativeKernel(o.bounded, 1 << 20, 1, 1, 1, 1, 1, 0, 0, 0),
    ),
    "shared memory limit": (
        "INVALID_VALUE",
        lambda o: d.cuFuncSetAttribute(o.bounded, Attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1 << 20),
    ),
    "capture of the legacy stream": ("STREAM_CAPTURE_UNSUPPORTED", lambda o: d.cuStreamBeginCapture(0, 2)),
    "end without a capture": ("ILLEGAL_STATE", lambda o: d.cuStreamEndCapture(d.checked.cuStreamCreate(0))),
}


@pytest.mark.parametrize("case", CASES)
def test_status(cu, module, ptx, case):
    expected, call = CASES[case]
    bounded = cu.cuModuleGetFunction(module, b"bounded")
    objects = SimpleNamespace(memory=int(cu.cuMemAlloc(256)), module=module, ptx=ptx, bounded=bounded)
    assert call(objects)[0].name == f"CUDA_ERROR_{expected}"


def test_a_status_has_its_name_and_a_text(cu):
    for status in map(d.CUresult, (0, 1, 2, 201, 218, 400, 700, 710, 801, 900, 999)):
        assert cu.cuGetErrorName(status).decode() == status.name and cu.cuGetErrorString(status)


@pytest.mark.cpu
def test_stale_handles_are_noticed(cu):
    stream, event = cu.cuStreamCreate(0), cu.cuEventCreate(0)
    cu.cuStreamDestroy(stream)
    cu.cuEventDestroy(event)
    statuses = {d.cuStreamSynchronize(stream)[0], d.cuEventQuery(event)[0], d.cuStreamQuery(int(event))[0]}
    assert statuses == {d.CUresult.CUDA_ERROR_INVALID_HANDLE}


@pytest.mark.cpu
def test_an_unsupported_call_is_named(cu):
    with pytest.raises(Exception, match="cuLogsCurrent.*CPU device does not implement"):
        cu.cuLogsCurrent(0)


@pytest.mark.cpu
def test_a_fault_is_reported_once_by_a_wait_and_never_by_a_query(cu, add, ints):
    freed = cu.cuMemAlloc(4)
    cu.cuMemFree(freed)
    add(0, freed, 1)
    cu.cuMemFree(cu.cuMemAlloc(4))
    assert d.cuStreamQuery(0) == (0,)
    (status,) = d.cuCtxSynchronize()
    assert status == d.CUresult.CUDA_ERROR_ILLEGAL_ADDRESS
    assert b"freed" in cu.cuGetErrorString(status)
    add(0, ints.ctypes.data, 5)
    cu.cuCtxSynchronize()
    assert ints[0] == 5
