"""The forms in which code reaches the loader."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest
from cupola import core
from cupola.bindings import driver as d
from cupola.bindings import nvrtc

CALLER = 'extern __device__ int answer(); extern "C" __global__ void k(int* p) { *p = answer(); }'
CALLEE = "__device__ int answer() { return 42; }"


@pytest.fixture
def result_of(cu, ints):
    def run(image):
        function = cu.cuModuleGetFunction(cu.cuModuleLoadData(image), b"k")
        address, size = ctypes.c_void_p(ints.ctypes.data), ctypes.c_size_t(8)
        extra = np.array([1, ctypes.addressof(address), 2, ctypes.addressof(size), 0], np.uint64)
        cu.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, 0, extra.ctypes.data)
        cu.cuCtxSynchronize()
        return ints[0]

    return run


def compiled(source, target, **options):
    return core.Program(source, "c++", options).compile(target)


def test_a_cubin_from_the_c_api(result_of):
    api = nvrtc.checked
    program = api.nvrtcCreateProgram((CALLEE + CALLER).encode(), b"k.cu", 0, [], [])
    api.nvrtcCompileProgram(program, 1, [f"-arch=sm_{core.Device().arch}".encode()])
    cubin = bytearray(api.nvrtcGetCUBINSize(program))
    api.nvrtcGetCUBIN(program, cubin)
    assert cubin.startswith(b"\x7fELF") and result_of(bytes(cubin)) == 42


@pytest.mark.parametrize("target", ["ptx", "cubin", "ltoir"])
def test_a_cubin_from_nvjitlink(result_of, target):
    lto = {"link_time_optimization": True} if target == "ltoir" else {}
    units = [compiled(source, target, relocatable_device_code=True, **lto) for source in (CALLER, CALLEE)]
    assert result_of(core.Linker(*units, options=core.LinkerOptions(**lto)).link("cubin").code) == 42


def test_the_drivers_linker(cu, result_of):
    def linker(*sources):
        state = cu.cuLinkCreate(0, [], [])
        for source in sources:
            text = compiled(source, "ptx", relocatable_device_code=True).code + b"\0"
            cu.cuLinkAddData(state, d.CUjitInputType.CU_JIT_INPUT_PTX, text, len(text), b"unit", 0, [], [])
        return state

    assert result_of(ctypes.string_at(*cu.cuLinkComplete(linker(CALLER, CALLEE)))) == 42
    assert d.cuLinkComplete(linker(CALLER))[0] != 0


@pytest.mark.skipif(shutil.which("fatbinary") is None, reason="needs the CUDA toolkit")
@pytest.mark.parametrize("compression", ["--compress=false", "--compress-mode=speed", "--compress-mode=size"])
def test_a_fatbin(result_of, tmp_path, compression):
    (tmp_path / "k.ptx").write_bytes(compiled(CALLEE + CALLER, "ptx", arch="compute_80").code.rstrip(b"\0"))
    command = ["fatbinary", "--create=k.fatbin", "--64", compression, "--image3=kind=ptx,sm=80,file=k.ptx"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert result_of((tmp_path / "k.fatbin").read_bytes()) == 42


def test_a_cubin_for_another_architecture(cu):
    other = "sm_80" if core.Device().arch == "75" else "sm_75"
    status, _ = d.cuModuleLoadData(compiled(CALLEE + CALLER, "cubin", arch=other).code)
    assert status == d.CUresult.CUDA_ERROR_NO_BINARY_FOR_GPU


@pytest.mark.cpu
def test_a_cubin_from_elsewhere_needs_line_information(cu, result_of):
    cubin = compiled(CALLEE + CALLER, "cubin", lineinfo=True).code.replace(b".cupola.units", b".cupola.other")
    assert result_of(cubin) == 42
    with pytest.raises(Exception, match="only machine code"):
        cu.cuModuleLoadData(cubin.replace(b"ptx_txt", b"ptx_xxx"))


@pytest.mark.cpu
def test_a_damaged_image_is_refused(cu, tmp_path):
    cubin = compiled(CALLEE + CALLER, "cubin").code
    for size in (4, 40, 64, len(cubin) // 2):
        (tmp_path / "k.cubin").write_bytes(cubin[:size])
        assert d.cuModuleLoad(bytes(tmp_path / "k.cubin"))[0] == d.CUresult.CUDA_ERROR_INVALID_IMAGE


def test_a_variable(cu, module, add):
    address, size = cu.cuModuleGetGlobal(module, b"counter")
    add(0, address, 3)
    value = np.zeros(1, np.int32)
    cu.cuMemcpyDtoH(value, address, size)
    assert value[0] == 10
