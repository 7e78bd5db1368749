import ctypes

import numpy as np
import pytest
from cupola.bindings import driver, nvrtc, runtime

READ_ONLY = np.broadcast_to(np.zeros(8, np.uint8), 8)


def launch(params):
    return driver.cuLaunchKernel(0, 1, 1, 1, 1, 1, 1, 0, 0, params, 0)


CASES = [
    (lambda: driver.cuMemAlloc("8"), TypeError, r"cuMemAlloc\(\), argument 'bytesize': expected an integer, not str"),
    (lambda: driver.cuMemAlloc(8.5), TypeError, "not float"),
    (lambda: driver.cuMemAlloc(np.float32(8.5)), TypeError, "not float32"),
    (lambda: driver.cuMemAlloc(float("inf")), TypeError, "not float"),
    (lambda: driver.cuStreamSynchronize(2.0), TypeError, "expected CUstream, not float"),
    (lambda: driver.cuMemAlloc(None), TypeError, "not NoneType"),
    (lambda: driver.cuMemAlloc(driver.CUstream(8)), TypeError, "not CUstream"),
    (lambda: driver.cuMemAlloc(-1), OverflowError, "-1 is out of range for size_t"),
    (lambda: driver.cuMemAlloc(2**64), OverflowError, "out of range"),
    (lambda: driver.cuInit(2**32), OverflowError, "unsigned int"),
    (lambda: driver.cuDeviceGet(2**31), OverflowError, "for int"),
    (lambda: driver.cuDeviceGet(-(2**31) - 1), OverflowError, "for int"),
    (lambda: driver.cuMemsetD8(0, 256, 0), OverflowError, "unsigned char"),
    (lambda: driver.cuMemAlloc(), TypeError, "'bytesize' is missing"),
    (lambda: driver.cuMemAlloc(1, 2), TypeError, "takes 1 argument"),
    (lambda: driver.cuMemAlloc(size=1), TypeError, "no parameter 'size'"),
    (lambda: driver.cuMemAlloc(1, bytesize=1), TypeError, "given twice"),
    (lambda: driver.cuStreamSynchronize(driver.CUevent(1)), TypeError, "expected CUstream, not CUevent"),
    (lambda: driver.cuStreamSynchronize("stream"), TypeError, "expected CUstream, not str"),
    (lambda: driver.cuMemFree(1.5), TypeError, "expected CUdeviceptr, not float"),
    (lambda: driver.cuMemFree(np.zeros(4)), TypeError, "expected CUdeviceptr, not ndarray"),
    (lambda: driver.cuDeviceGetAttribute(driver.CUlimit(1), 0), TypeError, "expected CUdevice_attribute, not CUlimit"),
    (lambda: driver.cuMemPoolCreate(driver.CUmemLocation()), TypeError, "expected CUmemPoolProps"),
    (lambda: driver.cuMemcpyHtoD(0, bytes(7), 8), ValueError, "has 7 bytes, but the call uses 8"),
    (lambda: driver.cuMemcpyDtoHAsync(np.zeros(1), 0, 9, 0), ValueError, "has 8 bytes, but the call uses 9"),
    (lambda: driver.cuMemcpyDtoH(np.zeros(8)[::2], 0, 8), ValueError, "not contiguous"),
    (lambda: driver.cuMemcpyDtoH(READ_ONLY, 0, 8), ValueError, "read-only"),
    (lambda: driver.cuMemcpyDtoH(b" ", 0, 1), ValueError, "bytearray"),
    (lambda: driver.cuMemcpyHtoD(0, [1, 2], 2), TypeError, "an address, a buffer or None, not list"),
    (lambda: driver.cuMemHostRegister(bytearray(4), 4096, 0), ValueError, "has 4 bytes"),
    (lambda: runtime.cudaMemcpy2D(bytearray(19), 8, 0, 8, 4, 3, 2), ValueError, "has 19 bytes, but the call uses 20"),
    (lambda: driver.cuDeviceGetName(-1, 0), ValueError, "length is negative"),
    (lambda: driver.cuGraphGetNodes(0, 2**62), MemoryError, None),
    (lambda: driver.cuGraphAddEmptyNode(0, [driver.CUgraphNode(1)], 2), ValueError, "1 items, but the call uses 2"),
    (lambda: driver.cuGraphAddEmptyNode(0, None, 1), ValueError, "0 items"),
    (lambda: driver.cuGraphAddEmptyNode(0, [driver.CUgraph(1)], 1), TypeError, "item 0: expected CUgraphNode"),
    (
        lambda: driver.cuLaunchKernelEx(driver.CUlaunchConfig(attrs=[], numAttrs=1), 0, 0, 0),
        ValueError,
        "numAttrs is 1",
    ),
    (lambda: launch(((1, 2), (ctypes.c_int,))), ValueError, "2 values come with 1 types"),
    (lambda: launch(((2**31,), (ctypes.c_int,))), OverflowError, "kernel argument 0"),
    (lambda: launch([driver.CUdeviceptr(0), 7]), TypeError, "kernel argument 1"),
    (lambda: driver.cuModuleGetFunction(0, 5), TypeError, "bytes or str, not int"),
    (lambda: driver.cuPointerGetAttribute(9999, 0), ValueError, "9999"),
    (lambda: driver.cuPointerGetAttribute(1), TypeError, "missing"),
    (lambda: nvrtc.nvrtcCompileProgram(0, 2, [b"-G"]), ValueError, "1 items"),
    (lambda: nvrtc.nvrtcCompileProgram(0, 1, b"-G"), TypeError, "a list or a tuple"),
]


@pytest.mark.parametrize(("call", "error", "message"), CASES)
def test_it_raises_before_the_call(call, error, message):
    with pytest.raises(error, match=message):
        call()
