"""The driver's ABI through the bindings. Tests without a mark hold a GPU's driver to the same expectations."""

import ctypes

import numpy as np
import pytest
from cupola.bindings import driver

PTX = b"""
.version 8.0
.target sm_90
.address_size 64
.visible .global .align 4 .u32 counter = 7;
.visible .entry add(.param .u64 p, .param .u32 n) {
  .reg .u64 a; .reg .u32 b;
  ld.param.u64 a, [p]; ld.param.u32 b, [n];
  red.add.u32 [a], b;
  ret;
}
.visible .entry bounded() .maxntid 64 { ret; }
"""


@pytest.fixture
def cu():
    """The calls that raise on failure, with the primary context current."""
    api = driver.checked
    api.cuInit(0)
    api.cuCtxPushCurrent(api.cuDevicePrimaryCtxRetain(0))
    yield api
    api.cuCtxSynchronize()
    api.cuCtxPopCurrent()


@pytest.fixture
def ptx():
    return PTX


@pytest.fixture
def module(cu):
    return cu.cuModuleLoadData(PTX)


@pytest.fixture
def ints(cu):
    """Sixteen zeros in pinned memory."""
    address = cu.cuMemAllocHost(64)
    array = np.ctypeslib.as_array((ctypes.c_int * 16).from_address(address))
    array[:] = 0
    return array


@pytest.fixture
def add(cu, module):
    """Queues the addition of a number to the int at an address."""
    function = cu.cuModuleGetFunction(module, b"add")
    cu.cuFuncLoad(function)

    def launch(stream, address, number):
        arguments = ((int(address), number), (ctypes.c_void_p, ctypes.c_uint))
        cu.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, 0)

    return launch


@pytest.fixture
def stall(cu, ints):
    """Holds a stream until the returned function is called."""

    def hold(stream):
        cu.cuStreamWaitValue32(stream, ints[15:].ctypes.data, 1, 0)
        return lambda: ints[15:].fill(1)

    yield hold
    ints[15] = 1
