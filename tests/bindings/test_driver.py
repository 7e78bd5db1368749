import ctypes
import inspect
import threading

import numpy as np
import pytest
from cupola import core
from cupola.bindings import driver

cu = driver.checked
SUCCESS = driver.CUresult.CUDA_SUCCESS


def read(pointer, count, dtype=np.int32):
    out = np.empty(count, dtype)
    cu.cuCtxSynchronize()
    cu.cuMemcpyDtoH(out, pointer, out.nbytes)
    return out.tolist()


def launch(kernel, threads, params, stream=0):
    cu.cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, stream, params, 0)


def test_results_follow_the_status():
    assert driver.cuInit(0) == (SUCCESS,)
    status, device = driver.cuDeviceGet(0)
    assert status is SUCCESS and type(device) is driver.CUdevice and int(device) == 0
    assert driver.cuDeviceGet(99) == (driver.CUresult.CUDA_ERROR_INVALID_DEVICE, None)
    assert driver.cuGetErrorName(driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY) == (SUCCESS, b"CUDA_ERROR_OUT_OF_MEMORY")


def test_a_later_call_leaves_earlier_results_alone(context):
    whole, (_, handle) = driver.cuMemAlloc(8), driver.cuMemAlloc(8)
    values = int(whole[1]), int(handle)
    later = [driver.cuMemAlloc(8)[1] for _ in range(3)]
    assert (int(whole[1]), int(handle)) == values and len({*values, *later}) == 5
    for pointer in (*values, *later):
        cu.cuMemFree(pointer)


def test_checked_returns_only_the_results(context):
    assert cu.cuCtxSynchronize() is None
    assert cu.cuCtxGetCurrent() == context
    free, total = cu.cuMemGetInfo()
    assert 0 < free <= total


def test_checked_raises_with_the_status():
    with pytest.raises(core.CUDAError, match=r"cuDeviceGet: .*\(CUDA_ERROR_INVALID_DEVICE\)") as caught:
        cu.cuDeviceGet(99)
    assert caught.value.status is driver.CUresult.CUDA_ERROR_INVALID_DEVICE


def test_keywords_and_signatures(context):
    assert str(inspect.signature(driver.cuMemcpyHtoD)) == "(dstDevice, srcHost, ByteCount)"
    assert str(inspect.signature(driver.cuGraphGetNodes)) == "(hGraph, numNodes=0)"
    name = cu.cuDeviceGetName(dev=0, length=100)
    assert len(name) == 100 and name.partition(b"\0")[0].decode() == core.Device(0).name


def test_copies_take_any_contiguous_buffer(memory):
    for source in (bytes(range(8)), bytearray(range(8)), np.arange(8, dtype=np.uint8), (ctypes.c_char * 8)(*range(8))):
        cu.cuMemsetD8(memory, 0xFF, 8)
        cu.cuMemcpyHtoD(memory, source, 8)
        assert read(memory, 8, np.uint8) == list(range(8))
    dates = np.array([3, 4], "datetime64[s]")
    cu.cuMemcpyHtoD(int(memory), dates, 16)
    assert read(memory, 2, np.int64) == [3, 4]
    cu.cuMemcpyHtoD(np.uint64(memory), np.uint64(dates.ctypes.data + 8), np.int32(8))
    assert read(memory, 1, np.int64) == [4]


@pytest.mark.parametrize("form", ["typed", "own bytes", "slots", "address"])
def test_each_form_of_kernel_arguments(module, memory, form):
    factor = ctypes.c_int(7)
    slots = np.array([memory.slot_address, ctypes.addressof(factor)], np.uint64)
    params = {
        "typed": ((memory, 7), (None, ctypes.c_int)),
        "own bytes": [memory, np.int32(7)],
        "slots": slots,
        "address": slots.ctypes.data,
    }[form]
    launch(cu.cuModuleGetFunction(module, "scale"), 4, params)
    assert read(memory, 4) == [0, 7, 14, 21]


def test_kernel_arguments_of_each_width(module, memory):
    class Pair(ctypes.Structure):
        _fields_ = [("a", ctypes.c_int), ("b", ctypes.c_double)]

    types = (ctypes.c_void_p, ctypes.c_byte, ctypes.c_float, None, ctypes.c_bool, ctypes.c_uint64)
    launch(cu.cuModuleGetFunction(module, b"mixed"), 1, ((memory, -3, 0.5, Pair(4, 2.5), True, 2**63), types))
    assert read(memory, 6, np.float64) == [-3, 0.5, 4, 2.5, 1, 2**23]


def test_launch_with_a_config_and_a_library_kernel(memory, ptx):
    library = cu.cuLibraryLoadData(ptx, [], [], 0, [], [], 0)
    attribute = driver.CUlaunchAttribute(id=driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
    config = driver.CUlaunchConfig(gridDimX=1, gridDimY=1, gridDimZ=1, blockDimX=3, blockDimY=1, blockDimZ=1)
    config.attrs, config.numAttrs = [attribute], 1
    cu.cuLaunchKernelEx(config, cu.cuLibraryGetKernel(library, b"scale"), [memory, np.int32(2)], 0)
    assert read(memory, 3) == [0, 2, 4]
    cu.cuLibraryUnload(library)


def test_graph_lists_and_kernel_nodes(module, memory):
    graph = cu.cuGraphCreate(0)
    first = cu.cuGraphAddEmptyNode(graph, None, 0)
    params = driver.CUDA_KERNEL_NODE_PARAMS(func=cu.cuModuleGetFunction(module, b"scale"))
    params.gridDimX = params.gridDimY = params.gridDimZ = params.blockDimY = params.blockDimZ = 1
    params.blockDimX, params.kernelParams = 3, ((memory, 5), (None, ctypes.c_int))
    second = cu.cuGraphAddKernelNode(graph, [first], 1, params)
    assert cu.cuGraphGetNodes(graph) == ([], 2)
    assert set(cu.cuGraphGetNodes(graph, numNodes=2)[0]) == {first, second}
    assert cu.cuGraphGetEdges(graph, 1)[:2] == ([first], [second])
    assert cu.cuGraphNodeGetType(second) is driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_KERNEL
    executable = cu.cuGraphInstantiate(graph, 0)
    cu.cuGraphLaunch(executable, 0)
    assert read(memory, 3) == [0, 5, 10]
    cu.cuGraphExecDestroy(executable)
    cu.cuGraphDestroy(graph)


def test_capture_info_lends_its_lists(memory):
    stream = cu.cuStreamCreate(driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
    cu.cuStreamBeginCapture(stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
    cu.cuMemsetD8Async(memory, 1, 4, stream)
    _, _, _, nodes, *_, count = cu.cuStreamGetCaptureInfo(stream)
    graph = cu.cuStreamEndCapture(stream)
    assert count == 1 and nodes == cu.cuGraphGetNodes(graph, 1)[0]
    cu.cuGraphDestroy(graph)
    cu.cuStreamDestroy(stream)


def test_attributes_have_their_own_types(context, memory):
    which = driver.CUpointer_attribute
    assert cu.cuPointerGetAttribute(which.CU_POINTER_ATTRIBUTE_CONTEXT, memory) == context
    assert cu.cuPointerGetAttribute(which.CU_POINTER_ATTRIBUTE_IS_MANAGED, memory) is False
    wanted = [which.CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, which.CU_POINTER_ATTRIBUTE_MEMORY_TYPE]
    assert cu.cuPointerGetAttributes(2, wanted, int(memory) + 8) == [memory, driver.CUmemorytype.CU_MEMORYTYPE_DEVICE]

    props = driver.CUmemPoolProps(allocType=driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED)
    props.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    pool, threshold = cu.cuMemPoolCreate(props), driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
    for value in (2**40, driver.cuuint64_t(2**41)):
        cu.cuMemPoolSetAttribute(pool, threshold, value)
        assert cu.cuMemPoolGetAttribute(pool, threshold) == value
    cu.cuMemPoolDestroy(pool)


def test_a_struct_by_value_and_a_list_attribute(context):
    managed = cu.cuMemAllocManaged(4096, 1)
    device = driver.CUmemLocation(type=driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE, id=0)
    driver.at_version("13.0").checked.cuMemAdvise(
        managed, 4096, driver.CUmem_advise.CU_MEM_ADVISE_SET_ACCESSED_BY, device
    )
    accessed_by = driver.CUmem_range_attribute.CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY
    assert cu.cuMemRangeGetAttribute(8, accessed_by, managed, 4096) == [0, driver.CU_DEVICE_INVALID]
    cu.cuMemFree(managed)


def test_the_linker_writes_its_log_to_our_buffer(context):
    log, option = bytearray(2000), driver.CUjit_option
    options = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
    status, _ = driver.cuModuleLoadDataEx(b".version 8.0\n.target sm_80\nnonsense", 2, options, [log, len(log)])
    assert status != SUCCESS and log.rstrip(b"\0")
    with pytest.raises(ValueError, match="2000 bytes, but the call uses 2001"):
        driver.cuLinkCreate(2, options, [log, 2001])


def test_python_and_ctypes_callbacks(context):
    seen = []
    stream = cu.cuStreamCreate(0)
    cu.cuLaunchHostFunc(stream, seen.append, 1)
    cu.cuLaunchHostFunc(stream, ctypes.CFUNCTYPE(None, ctypes.c_void_p)(seen.append), 2)
    cu.cuStreamAddCallback(stream, lambda *args: seen.append(args), 3, 0)
    cu.cuStreamSynchronize(stream)
    assert seen == [1, 2, (stream, SUCCESS, 3)]
    cu.cuStreamDestroy(stream)


def test_a_blocking_call_lets_other_threads_run(context):
    released = threading.Event()
    outcome = []
    stream = cu.cuStreamCreate(0)
    cu.cuLaunchHostFunc(stream, lambda _: outcome.append(released.wait(20)), 0)
    threading.Timer(0.05, released.set).start()
    cu.cuStreamSynchronize(stream)
    assert outcome == [True]
    cu.cuStreamDestroy(stream)


def test_core_objects_hand_out_these_handles():
    device = core.Device(0)
    device.set_current()
    stream = device.create_stream()
    buffer = device.allocate(16, stream=stream)
    assert type(stream.handle) is driver.CUstream and type(stream.record().handle) is driver.CUevent
    cu.cuMemsetD32Async(buffer.handle, 9, 4, stream)
    cu.cuStreamSynchronize(stream.handle)
    assert read(buffer.handle, 4) == [9] * 4


def test_a_buffers_handle_is_both_a_handle_and_an_int(module):
    buffer = core.LegacyPinnedMemoryResource().allocate(8)
    handle = buffer.handle
    assert isinstance(handle, driver.CUdeviceptr) and handle == driver.CUdeviceptr(handle.value)
    assert ctypes.c_uint64.from_address(handle.slot_address).value == handle
    launch(cu.cuModuleGetFunction(module, b"scale"), 2, [handle, np.int32(6)])
    cu.cuCtxSynchronize()
    assert ctypes.c_int.from_address(handle + 4).value == 6


def test_ptx_needs_no_nul_of_its_own(context, ptx):
    text = ptx.rstrip(b"\0")
    for image in (text.decode(), np.frombuffer(text + b"nonsense", np.uint8)[: len(text)]):
        cu.cuModuleUnload(cu.cuModuleLoadData(image))


@pytest.mark.gpu
def test_stream_0_can_be_the_per_thread_stream(run_python):
    script = """
        from cupola.bindings import driver, runtime
        runtime.checked.cudaSetDevice(0)
        ids = [driver.checked.cuStreamGetId(stream) for stream in (0, driver.CU_STREAM_PER_THREAD)]
        print(ids[0] == ids[1] == runtime.checked.cudaStreamGetId(0))
    """
    assert run_python(script=script, CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM="1").stdout == "True\n"
    assert run_python(script=script, CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM="0").stdout == "False\n"


def test_sizes_and_extents_computed_with_floats(module, memory):
    out = np.zeros(4, np.int32)
    kernel = cu.cuModuleGetFunction(module, "scale")
    cu.cuMemsetD32(float(int(memory)), 9, np.float32(4))
    cu.cuLaunchKernel(kernel, (3 + 255) / 256, 1, 1, 7 / 2, 1, 1, 0, 0, [memory, np.int32(5)], 0)
    cu.cuMemcpyDtoH(out, memory, 32 / 2)
    assert out.tolist() == [0, 5, 10, 9]


@pytest.mark.parametrize("value", [np.int32(-7), np.uint16(9), np.int64(1 << 40), np.float32(1.5)])
def test_a_numpy_scalar_is_copied(memory, value):
    out = np.zeros(1, value.dtype)
    cu.cuMemcpyHtoD(memory, value, value.nbytes)
    cu.cuMemcpyDtoH(out, memory, value.nbytes)
    assert out[0] == value


def test_a_ctypes_value_is_converted_to_the_type_beside_it(module, memory):
    cu, result = driver.checked, np.zeros(2, np.int32)
    arguments = ((memory, ctypes.c_byte(-3)), (None, ctypes.c_int))
    cu.cuLaunchKernel(cu.cuModuleGetFunction(module, b"scale"), 1, 1, 1, 2, 1, 1, 0, 0, arguments, 0)
    cu.cuMemcpyDtoH(result, memory, 8)
    assert result.tolist() == [0, -3]


def test_a_null_function_has_no_name(context):
    for get_name in (driver.cuFuncGetName, driver.cuKernelGetName):
        assert get_name(0) == (driver.CUresult.CUDA_ERROR_INVALID_VALUE, None)


def test_only_the_counted_options_need_values(context, ptx):
    module = driver.checked.cuModuleLoadDataEx(ptx, 0, [driver.CUjit_option.CU_JIT_LOG_VERBOSE], [])
    assert driver.cuModuleUnload(module) == (driver.CUresult.CUDA_SUCCESS,)


def test_bodies_that_the_driver_has_yet_to_make_are_null():
    assert [int(body) for body in driver.CUDA_CONDITIONAL_NODE_PARAMS(size=2).phGraph_out] == [0, 0]
