import numpy as np
import pytest
from cupola import core
from cupola.bindings import driver, nvjitlink, nvrtc, nvvm, utils
from cupola.bindings._v2 import nvrtc as short_nvrtc

IR = b"""target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
define void @empty() { ret void }
!nvvm.annotations = !{!0}
!0 = !{void ()* @empty, !"kernel", i32 1}
!nvvmir.version = !{!1}
!1 = !{i32 2, i32 0}
"""  # noqa: E501


def test_nvrtc_logs_names_and_sizes():
    source = b'#include "n.h"\ntemplate <class T> __global__ void k(T* p) { *p = N; }'
    _, program = nvrtc.nvrtcCreateProgram(source, b"k.cu", 1, [b"#define N 1"], [b"n.h"])
    nvrtc.checked.nvrtcAddNameExpression(program, b"k<int>")
    assert nvrtc.nvrtcCompileProgram(program, 0, []) == (nvrtc.nvrtcResult.NVRTC_SUCCESS,)
    assert nvrtc.checked.nvrtcGetLoweredName(program, b"k<int>") == b"_Z1kIiEvPT_"
    empty_log = b" " * nvrtc.checked.nvrtcGetProgramLogSize(program)
    nvrtc.checked.nvrtcGetProgramLog(program, empty_log)
    assert bytes([32])[0] == 32
    ptx = b" " * nvrtc.checked.nvrtcGetPTXSize(program)
    with pytest.raises(ValueError, match="but the call uses"):
        nvrtc.nvrtcGetPTX(program, bytearray(len(ptx) - 1))
    nvrtc.checked.nvrtcGetPTX(program, ptx)
    assert utils.get_minimal_required_cuda_ver_from_ptx_ver(utils.get_ptx_ver(ptx.decode())) >= 12000
    assert 90 in nvrtc.checked.nvrtcGetSupportedArchs()
    nvrtc.checked.nvrtcDestroyProgram(program)
    assert int(program) == 0


def test_nvrtc_failure():
    program = nvrtc.checked.nvrtcCreateProgram("syntax error", "bad.cu", 0, None, None)
    with pytest.raises(core.NVRTCError, match="(?s)NVRTC_ERROR_COMPILATION.*bad.cu"):
        nvrtc.checked.nvrtcCompileProgram(program, 0, [])
    assert nvrtc.nvrtcGetErrorString(nvrtc.nvrtcResult(6)) == (0, b"NVRTC_ERROR_COMPILATION")


def test_a_linked_cubin_runs(memory, ptx):
    linker = nvjitlink.create(1, [f"-arch=sm_{core.Device(0).arch}"])
    nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx, len(ptx), "kernels")
    nvjitlink.complete(linker)
    cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
    nvjitlink.get_linked_cubin(linker, cubin)
    nvjitlink.destroy(linker)
    cu, result = driver.checked, np.zeros(2, np.int32)
    kernel = cu.cuModuleGetFunction(cu.cuModuleLoadData(cubin), b"scale")
    cu.cuLaunchKernel(kernel, 1, 1, 1, 2, 1, 1, 0, 0, [memory, np.int32(4)], 0)
    cu.cuMemcpyDtoH(result, memory, 8)
    assert result.tolist() == [0, 4]


def test_nvjitlink_failure_in_both_spellings():
    with pytest.raises(nvjitlink.nvJitLinkError, match="ERROR_UNRECOGNIZED_OPTION") as caught:
        nvjitlink.create(1, ["-no-such-option"])
    assert caught.value.status is nvjitlink.Result.ERROR_UNRECOGNIZED_OPTION
    assert nvjitlink.nvJitLinkCreate(1, ["-no-such-option"]) == (nvjitlink.Result.ERROR_UNRECOGNIZED_OPTION, None)


def test_nvvm_compiles_ir():
    program = nvvm.create_program()
    with pytest.raises(nvvm.nvvmError, match="ERROR_NO_MODULE_IN_PROGRAM"):
        nvvm.compile_program(program, 0, [])
    nvvm.add_module_to_program(program, IR, len(IR), "empty.ll")
    nvvm.compile_program(program, 1, ["-arch=compute_80"])
    ptx = bytearray(nvvm.get_compiled_result_size(program))
    nvvm.get_compiled_result(program, ptx)
    nvvm.destroy_program(program)
    assert b".entry empty" in ptx and nvvm.ir_version()[0] == 2
    assert nvvm.get_error_string(nvvm.Result.SUCCESS) == "NVVM_SUCCESS"


def test_nvvm_says_which_options_it_takes():
    assert utils.check_nvvm_compiler_options(["-arch=compute_90", "-g"]) and utils.check_nvvm_compiler_options([])
    assert not utils.check_nvvm_compiler_options(["-arch=compute_99999"])


@pytest.mark.cpu
def test_a_runtime_that_is_newer_than_the_driver(run_python):
    script = "from cupola.bindings.utils import warn_if_cuda_major_version_mismatch as check; check(); check()"
    old = {"CUPOLA_CPU_DRIVER_VERSION": "12.4"}
    assert run_python(script=script, **old).stderr.count("but the driver only of 12") == 1
    assert run_python(script=script, **old, CUDA_PYTHON_DISABLE_MAJOR_VERSION_WARNING="1").stderr == ""
    assert run_python(script=script).stderr == ""


def test_nvrtc_under_short_names():
    theirs = pytest.importorskip("cuda.bindings._v2.nvrtc")

    def results(api):
        program = api.create_program(b'#include "k.h"', b"k.cu", [b"template <int> __global__ void k() {}"], [b"k.h"])
        api.add_name_expression(program, "k<3>")
        api.compile_program(program, [b"-arch=compute_80"])
        found = [api.get_ptx(program), api.get_program_log(program), api.get_lowered_name(program, "k<3>")]
        found += [api.get_ltoir(program), api.version(), list(api.get_supported_archs())]
        api.destroy_program(program)
        with pytest.raises(api.CompilationError) as caught:
            api.compile_program(api.create_program(b"syntax error", b"bad.cu"))
        return [*found, caught.value.status, isinstance(caught.value, api.NvrtcError)]

    assert results(short_nvrtc) == results(theirs)
    assert {name for name in dir(theirs) if name.endswith("Error") or name.startswith("get_")} <= set(dir(short_nvrtc))
