import pytest
from cupola.bindings import driver, nvrtc

SOURCE = b"""
struct Pair { int a; double b; };
extern "C" __global__ void scale(int* out, int factor) { out[threadIdx.x] = factor * threadIdx.x; }
extern "C" __global__ void mixed(double* out, signed char c, float f, Pair p, bool flag, unsigned long long big) {
  out[0] = c, out[1] = f, out[2] = p.a, out[3] = p.b, out[4] = flag, out[5] = big >> 40;
}
"""


@pytest.fixture
def context():
    """The primary context of device 0, current for the length of the test."""
    primary = driver.checked.cuDevicePrimaryCtxRetain(0)
    driver.checked.cuCtxPushCurrent(primary)
    yield primary
    driver.checked.cuCtxPopCurrent()
    driver.checked.cuDevicePrimaryCtxRelease(0)


@pytest.fixture(scope="session")
def ptx():
    api = nvrtc.checked
    program = api.nvrtcCreateProgram(SOURCE, b"kernels.cu", 0, [], [])
    api.nvrtcCompileProgram(program, 1, [b"--gpu-architecture=compute_80"])
    text = bytearray(api.nvrtcGetPTXSize(program))
    api.nvrtcGetPTX(program, text)
    api.nvrtcDestroyProgram(program)
    return bytes(text)


@pytest.fixture
def module(context, ptx):
    loaded = driver.checked.cuModuleLoadData(ptx)
    yield loaded
    driver.checked.cuModuleUnload(loaded)


@pytest.fixture
def memory(context):
    """256 bytes of device memory."""
    pointer = driver.checked.cuMemAlloc(256)
    yield pointer
    driver.checked.cuMemFree(pointer)
