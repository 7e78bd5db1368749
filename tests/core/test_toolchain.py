import gc
import io
import pickle
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
from cupola import core
from cupola.bindings import driver, nvjitlink
from cupola.core import Linker, LinkerOptions, ObjectCode, Program, ProgramOptions

STORE = '// Café\nextern "C" __global__ void k(int* p) {\n#define SEVEN \\\n  7\n  *p = SEVEN;\n}\n'
CALLER = '__device__ int seven(); extern "C" __global__ void k(int* p) { *p = seven(); }'
CALLEE = "__device__ int seven() { return 7; }"
NVVM = """
target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
!nvvmir.version = !{!9}
!9 = !{i32 2, i32 0}
"""  # noqa: E501
NVVM_KERNEL = """
declare i32 @CALLEE(i32)
define void @k(i32* %p) {
  %v = call i32 @CALLEE(i32 -7)
  store i32 %v, i32* %p
  ret void
}
@llvm.used = appending global [1 x i8*] [i8* bitcast (void (i32*)* @k to i8*)], section "llvm.metadata"
!nvvm.annotations = !{!0}
!0 = !{void (i32*)* @k, !"kernel", i32 1}
"""


@pytest.fixture
def result(stream, pinned):
    """What the kernel of some code stores."""

    def run(code, name="k"):
        out, values = pinned([0], np.int32)
        core.launch(stream, core.LaunchConfig(grid=1, block=1), code.get_kernel(name), out)
        stream.sync()
        return values[0]

    return run


@pytest.fixture
def ptx(device):
    return Program(STORE, "c++").compile("ptx").code.decode()


@pytest.mark.parametrize("target", ["cubin", "ptx"])
def test_cxx(result, target):
    program = Program(STORE, "c++", ProgramOptions(name="store.cu"))
    code = program.compile(target)
    assert (program.backend, code.code_type, code.name) == ("NVRTC", target, "store.cu") and int(program.handle)
    program.close()
    assert result(code) == 7 and int(code.get_module()) and int(code.handle)
    with pytest.raises(RuntimeError, match="closed"):
        program.compile(target)


def test_templates_survive_pickling(result):
    program = Program("template <int N> __global__ void k(int* p) { *p = N; }", "c++")
    assert result(program.compile("cubin", ["k<1>"]), "k<1>") == 1
    code = pickle.loads(pickle.dumps(program.compile("cubin", name_expressions=("k<2>", "k<3>"))))
    assert set(code.symbol_mapping) == {"k<2>", "k<3>"} and result(code, "k<3>") == 3
    with pytest.raises(core.CUDAError, match="no kernel 'k'.*name_expressions"):
        code.get_kernel("k")


def test_macros_and_includes(result, tmp_path):
    folder = tmp_path / "en-têtes partagés"
    folder.mkdir()
    (folder / "sub").mkdir()
    (folder / "a.h").write_bytes(b'\xef\xbb\xbf#include "sub/b.h" // caf\xe9\r\n')
    (folder / "sub/b.h").write_text('#pragma once\n  # include "../c.h"\nconstexpr int A = ONE;')
    (folder / "c.h").write_bytes("#define ONE 1".encode("utf-16"))
    source = '#include "a.h"\n#include <sub/b.h>\nextern "C" __global__ void k(int* p) { *p = A + B + C; }'
    options = ProgramOptions(include_path=str(folder), define_macro=[("B", "10"), "C=100"], std="c++20")
    assert result(Program(source, "c++", options).compile("cubin")) == 111


def test_flags():
    options = ProgramOptions(arch="sm_80", define_macro=("A", "1"), fma=False, debug=False, diag_suppress=[1, 2])
    assert options.as_bytes("nvrtc") == [
        b"-arch=sm_80",
        b"--fmad=false",
        b"--define-macro=A=1",
        b"--diag-suppress=1",
        b"--diag-suppress=2",
    ]
    assert ProgramOptions(arch="sm_80", ftz=True).as_bytes("nvvm", "ltoir") == [
        b"-arch=compute_80",
        b"-ftz=1",
        b"-gen-lto",
    ]
    assert LinkerOptions(arch="sm_80", optimization_level=0).as_bytes() == [b"-arch=sm_80", b"-O0"]
    with pytest.raises(core.CUDAError, match="define_macro"):
        options.as_bytes("nvvm")


def test_nvrtc_takes_every_option(device, tmp_path):
    switches = """relocatable_device_code lineinfo device_code_optimize ftz prec_sqrt prec_div fma use_fast_math
        extra_device_vectorization no_source_include builtin_move_forward builtin_initializer_list disable_warnings
        restrict device_as_default_execution_space device_int128 no_display_error_number brief_diagnostics minimal
        no_cache use_bundled_headers"""
    options = ProgramOptions(
        **dict.fromkeys(switches.split(), True),
        ptxas_options=["-O2"],
        max_register_count=32,
        undefine_macro="X",
        optimization_info="inline",
        diag_error=177,
        diag_warn=[550],
        time=str(tmp_path / "time.csv"),
        split_compile=1,
        frandom_seed="1",
    )
    assert b".entry k" in Program(STORE, "c++", options).compile("ptx").code
    assert (tmp_path / "time.csv").exists()


def test_failures_carry_the_log(device):
    with pytest.raises(core.NVRTCError, match=r'bad.cu\(1\).*"missing" is undefined') as caught:
        Program(b"__global__ void k() { missing(); } // \xe9", "c++", {"name": "bad.cu"}).compile("cubin")
    assert "missing" in caught.value.log and "missing" in str(pickle.loads(pickle.dumps(caught.value)))
    with pytest.raises(core.CompileError, match="seven"):
        Linker(Program(CALLER, "c++", {"relocatable_device_code": True}).compile("ptx")).link("cubin")
    with pytest.raises(core.CompileError, match="nonsense"):
        Program(".version 8.0\n.target sm_75\nnonsense;", "ptx").compile("cubin")
    logs = io.StringIO()
    Program("__global__ void k() { int unused; }", "c++").compile("ptx", logs=logs)
    assert "unused" in logs.getvalue()


def test_refusals(device):
    with pytest.raises(ValueError, match="code_type"):
        Program("", "fortran")
    with pytest.raises(TypeError):
        Program(5, "c++")
    with pytest.raises(ValueError, match="target_type"):
        Program("", "c++").compile("fatbin")
    with pytest.raises(ValueError, match="NUL"):
        Program("int a;\0int b;", "c++")
    with pytest.raises(ValueError, match="arch must look like"):
        Linker(ObjectCode.from_ptx(b"//"), options={"arch": "sm_9"})
    with pytest.raises(ValueError, match="at least one"):
        Linker()
    with pytest.raises(RuntimeError, match="link it first"):
        Program(STORE, "c++").compile("ltoir").get_kernel("k")


@pytest.mark.parametrize("form", ["ptx", "cubin", "ltoir"])
def test_link(result, form):
    options = ProgramOptions(relocatable_device_code=True, link_time_optimization=form == "ltoir")
    parts = [Program(source, "c++", options).compile(form) for source in (CALLER, CALLEE)]
    linker = Linker(*parts, options=LinkerOptions(name="both", link_time_optimization=form == "ltoir"))
    code = linker.link("cubin")
    assert code.name == "both" and result(code) == 7 and linker.get_error_log() == ""
    if form == "ltoir":
        assert b"call" not in linker.link("ptx").code
    linker.close()
    with pytest.raises(RuntimeError, match="closed"):
        linker.link("cubin")


def test_ptx_program(result, ptx):
    program = Program(ptx, "ptx")
    assert program.backend == Linker.which_backend() and result(program.compile("cubin")) == 7


def test_nvvm_with_extra_sources(result):
    negate = NVVM + "define i32 @CALLEE(i32 %x) {\n  %y = sub i32 0, %x\n  ret i32 %y\n}\n"
    program = Program(NVVM + NVVM_KERNEL, "nvvm", ProgramOptions(extra_sources=[("negate", negate)]))
    assert program.backend == "NVVM" and result(program.compile("ptx")) == 7
    assert result(Linker(program.compile("ltoir")).link("cubin")) == 7


def test_nvvm_with_libdevice(result):
    source = NVVM + NVVM_KERNEL.replace("CALLEE", "__nv_abs")
    assert result(Program(source, "nvvm", ProgramOptions(use_libdevice=True)).compile("cubin")) == 7
    with pytest.raises(core.CompileError, match="parse"):
        Program("not IR", "nvvm").compile("ptx")


def test_precompiled_header(result, tmp_path):
    (tmp_path / "seven.h").write_text(CALLEE)
    source = '#include "seven.h"\nextern "C" __global__ void k(int* p) { *p = seven(); }'
    pch = str(tmp_path / "seven.pch")
    creating = Program(source, "c++", ProgramOptions(include_path=str(tmp_path), create_pch=pch))
    assert creating.pch_status is None
    creating.compile("ptx")
    assert creating.pch_status == "created"
    assert result(Program(source, "c++", ProgramOptions(include_path=str(tmp_path), use_pch=pch)).compile("ptx")) == 7


def test_sources_as_people_save_them(result, ptx, tmp_path, saved):
    assert Program(saved(STORE), "c++").compile("ptx").code.decode() == ptx
    path = tmp_path / "noyau compilé.ptx"
    path.write_bytes(saved(f"// Café\n/* é */{ptx}"))
    assert result(ObjectCode.from_ptx(path)) == 7
    assert result(Linker(ObjectCode.from_ptx(str(path))).link("cubin")) == 7


def test_a_program_named_with_accents_has_line_information(result):
    options = ProgramOptions(name="mes noyaux/é.cu", lineinfo=True)
    assert all(result(Program(STORE, "c++", options).compile(target)) == 7 for target in ("cubin", "ptx"))


def test_files_and_damage(result, tmp_path):
    cubin = Program(STORE, "c++").compile("cubin").code
    path = tmp_path / "k.cubin"
    path.write_bytes(cubin)
    code = ObjectCode.from_cubin(str(path), symbol_mapping={"store": "k"})
    assert code.code == str(path) and result(code, "store") == 7
    path.unlink()
    assert result(pickle.loads(pickle.dumps(code))) == 7
    with pytest.raises(FileNotFoundError, match="k.cubin"):
        ObjectCode.from_cubin(path)
    for damaged, message in ((b"", "empty"), (cubin[:20], "truncated"), (cubin[: len(cubin) // 2], "truncated")):
        with pytest.raises(ValueError, match=message):
            ObjectCode.from_cubin(damaged).get_kernel("k")
    with pytest.raises(core.CUDAError):
        ObjectCode.from_cubin(b"this is no cubin" * 10).get_kernel("k")


def test_globals(stream, result):
    code = Program('__device__ int g; extern "C" __global__ void k(int* p) { *p = g; }', "c++").compile("cubin")
    code.get_global("g").fill(np.int32(11), stream=stream)
    assert result(code) == 11


def test_code_built_by_nvcc(device, result, tmp_path):
    def nvcc(*arguments):
        try:
            subprocess.run(["nvcc", f"-arch=sm_{device.arch}", *arguments], cwd=tmp_path, check=True)
        except FileNotFoundError:
            pytest.skip("needs nvcc")

    (tmp_path / "store.cu").write_text(STORE)
    (tmp_path / "callee.cu").write_text(CALLEE)
    nvcc("-fatbin", "store.cu")
    nvcc("-dc", "callee.cu")
    nvcc("-lib", "callee.o", "-o", "callee.a")
    assert result(ObjectCode.from_fatbin(str(tmp_path / "store.fatbin"))) == 7
    caller = Program(CALLER, "c++", ProgramOptions(relocatable_device_code=True)).compile("ptx")
    for callee in (
        ObjectCode.from_object(str(tmp_path / "callee.o")),
        ObjectCode.from_library(str(tmp_path / "callee.a")),
    ):
        assert result(Linker(caller, callee).link("cubin")) == 7


@pytest.mark.parametrize("target", ["ptx", "cubin"])
def test_a_symbol_that_is_defined_twice(device, target):
    def unit(source):
        shared = "template <class T> __device__ __noinline__ T same(T x) { return x; } /* .visible .entry k */"
        return core.Program(shared + source, "c++", {"relocatable_device_code": True}).compile(target)

    first = unit('__device__ int count; extern "C" __device__ int f(int x) { return same(x); }')
    for name, source in ("count", "__device__ int count;"), ("f", 'extern "C" __device__ int f(int) { return 1; }'):
        linker = core.Linker(first, unit(source))
        with pytest.raises(core.CompileError, match=f"Multiple definition of '{name}'"):
            linker.link("cubin")
        linker.close()
        assert name in linker.get_error_log()
    user = unit('extern "C" __device__ int f(int); extern "C" __global__ void k(int* p) { *p = same(f(*p)); }')
    assert core.Linker(first, user).link("cubin").get_kernel("k").num_arguments == 1


@pytest.mark.parametrize("by_bindings", [False, True])
def test_a_kernel_from_a_handle_keeps_its_code(result, by_bindings):
    code = Program(STORE, "c++").compile("cubin")
    handle = driver.checked.cuLibraryGetKernel(code.handle, b"k") if by_bindings else code.get_kernel("k").handle
    kernel = core.Kernel.from_handle(int(handle))
    del code
    gc.collect()
    assert result(SimpleNamespace(get_kernel=lambda name: kernel)) == 7


PARTS = [
    'extern __device__ int f(); extern "C" __global__ void k(int* out) { *out = f(); }',
    "extern __device__ int g(); __device__ int f() { return g() + 1; }",
    "__device__ int g() { return 41; }",
]


@pytest.mark.parametrize("middle", ["cubin", "ltoir"])
def test_linking_in_two_steps(device, stream, pinned, middle):
    if nvjitlink.version() < (13, 3):
        pytest.skip("needs nvJitLink 13.3")
    compiled = [core.Program(part, "c++", {"relocatable_device_code": True}).compile(middle) for part in PARTS]
    partial = core.Linker(*compiled[:2], options={"incremental": True}).link(middle)
    assert partial.code_type == middle
    buffer, value = pinned([0], np.int32)
    whole = core.Linker(partial, compiled[2]).link("cubin")
    core.launch(stream, core.LaunchConfig(grid=1, block=1), whole.get_kernel("k"), buffer)
    stream.sync()
    assert value[0] == 42


def test_only_ltoir_links_to_ltoir(device):
    ptx = core.Program(PARTS[2], "c++", {"relocatable_device_code": True}).compile("ptx")
    with pytest.raises(ValueError, match="cannot be linked to ltoir"):
        core.Linker(ptx, options={"link_time_optimization": True}).link("ltoir")


def test_options_that_are_switches_and_sequences():
    flags = core.ProgramOptions(arch="sm_80", time=True, include_path=False, diag_suppress=range(2)).as_bytes("nvrtc")
    assert flags == [b"-arch=sm_80", b"--diag-suppress=0", b"--diag-suppress=1", b"--time=-"]
    for sources, error in [(42, TypeError), (["text"], TypeError), ([(1, "a")], TypeError), ([("a", b"")], ValueError)]:
        with pytest.raises(error, match="extra_sources"):
            core.ProgramOptions(extra_sources=sources)
