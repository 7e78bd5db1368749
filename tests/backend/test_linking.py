"""Kernels link code of every kind, and C++ links ours."""

import io
import math
import shutil
import subprocess

import numpy as np
import pytest
from cupola import core, cuda, errors

TRIPLE = 'extern "C" __device__ int triple(int x) { return 3 * x; }'
triple = cuda.declare_device("triple", "int32(int32)", abi="c")


def use_triple(out):
    out[cuda.grid(1)] = triple(cuda.threadIdx.x)


def arch():
    return "sm_{}{}".format(*cuda.get_current_device().compute_capability)


def compiled(target, source=TRIPLE):
    options = core.ProgramOptions(arch=arch(), relocatable_device_code=True, link_time_optimization=target == "ltoir")
    return core.Program(source, "c++", options).compile(target)


@pytest.fixture
def check(launch):
    def run(*link, **options):
        kernel = cuda.jit(link=link, **options)(use_triple)
        assert launch(kernel, 1, 4, np.zeros(4, np.int32)).tolist() == [0, 3, 6, 9]
        return kernel

    return run


@pytest.mark.parametrize(("target", "kind"), [("ptx", "PTXSource"), ("cubin", "Cubin"), ("ltoir", "LTOIR")])
def test_code_in_memory_in_a_file_and_as_object_code(target, kind, check, tmp_path):
    code = compiled(target)
    (tmp_path / f"triple.{target}").write_bytes(code.code)
    for link in getattr(cuda, kind)(code.code), tmp_path / f"triple.{target}", code:
        check(link)


def test_cuda_source_as_text_and_as_a_stream(check):
    check(cuda.CUSource(TRIPLE))
    check(cuda.CUSource(io.StringIO(TRIPLE)))


def test_lto_inlines_the_linked_function(check):
    for lto in False, True:
        (text,) = check(cuda.CUSource(TRIPLE), lto=lto).inspect_lto_ptx().values()
        assert ("call.uni" in text) != lto


@pytest.mark.skipif(not shutil.which("nvcc") or not shutil.which("ar"), reason="needs nvcc")
def test_objects_archives_and_fatbins(check, tmp_path):
    (tmp_path / "triple.cu").write_text(TRIPLE)
    for command in (
        ["nvcc", f"-arch={arch()}", "-dc", "triple.cu"],
        ["nvcc", f"-arch={arch()}", "-rdc=true", "-fatbin", "triple.cu"],
        ["ar", "rc", "triple.a", "triple.o"],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)
    for name in "triple.o", "triple.a", "triple.fatbin":
        check(str(tmp_path / name))


def test_a_file_named_twice_is_linked_once(check, tmp_path):
    (tmp_path / "triple.cu").write_text(TRIPLE)
    check(tmp_path / "triple.cu", f"{tmp_path}/./triple.cu")


def test_variables_of_linked_code_exist_once_whatever_the_launch():
    source = cuda.CUSource('__device__ int n; extern "C" __device__ int count() { return ++n; }')
    count = cuda.declare_device("count", "int32()", link=[source], abi="c")

    @cuda.jit
    def kernel(a, out):
        out[0] = count() + a[0] * 0

    data = cuda.to_device(np.zeros(2, np.int32))
    kernel[1, 1](data[:1], data[1:])
    kernel[1, 1](data[1:], data[1:])
    assert data[1] == 2


def test_callbacks_run_once_around_the_life_of_a_kernel(run_python):
    script = """
        from cupola import cuda
        report = lambda stage: lambda code: print(stage, type(code).__name__, flush=True)
        code = cuda.CUSource("", setup_callback=report("setup"), teardown_callback=report("teardown"))
        kernel = cuda.jit(link=[code])(lambda: None)
        kernel[1, 1]()
        kernel[1, 1]()
        cuda.current_context().reset()
        print("done")
    """
    assert run_python(script=script).stdout.splitlines() == ["setup ObjectCode", "teardown ObjectCode", "done"]


@pytest.mark.parametrize(
    ("link", "error", "message"),
    [
        ([], errors.LinkerError, "triple"),
        (["missing.ptx"], errors.LinkerError, "missing.ptx not found"),
        (["header.h"], RuntimeError, "extension .h"),
        ([42], TypeError, "not int"),
        ([cuda.CUSource("nonsense", name="bad.cu")], Exception, "bad.cu"),
        ([cuda.PTXSource("nonsense")], Exception, "(?i)ptx"),
        ([cuda.Cubin(b"\x7fELF" + bytes(20))], Exception, "(?i)cubin|elf"),
    ],
)
def test_bad_link_input_is_named(link, error, message, check):
    with pytest.raises(error, match=message):
        check(*link)


def test_nvrtc_warnings_are_passed_on_from_the_cache_too(check):
    source = cuda.CUSource(TRIPLE.replace("{", "{ int unused_here;"))
    for _ in range(2):
        with pytest.warns(UserWarning, match="unused_here"):
            check(source)


TABLE = np.arange(5.0) ** 2


def rich(x, n):
    scratch = cuda.local.array(4, np.float64)
    for i in range(4):
        scratch[i] = -TABLE[(n + i) % 5] + abs(n - 7) // 2
    bonus = 100 if math.isnan(x) or math.isinf(x) else int(x) + math.floor(x)
    return max(scratch[n % 4], math.sqrt(x)) + math.sin(x) + bonus


@pytest.mark.parametrize(
    "options", [{"output": "ptx"}, {"output": "ltoir"}, {"output": "ltoir", "lineinfo": True}], ids=str
)
def test_cpp_calls_a_python_function(options):
    code, _ = cuda.compile_for_current_device(rich, "float64(float64, int32)", **options)
    ours = core.ObjectCode.from_ptx(code.encode()) if isinstance(code, str) else core.ObjectCode.from_ltoir(code)
    caller = compiled(
        options["output"],
        """extern "C" __device__ double rich(double, int);
           extern "C" __global__ void k(double* out) { int t = threadIdx.x; out[t] = rich(t + 0.5, t - 3); }""",
    )
    kernel = core.Linker(caller, ours, options=core.LinkerOptions(arch=arch())).link("cubin").get_kernel("k")
    out = cuda.device_array(16)
    pointer = out.__cuda_array_interface__["data"][0]
    core.launch(core.Device().default_stream, core.LaunchConfig(grid=1, block=16), kernel, pointer)

    def expected(x, n):
        return max(-TABLE[(n + n % 4) % 5] + abs(n - 7) // 2, math.sqrt(x)) + math.sin(x) + 2 * int(x)

    np.testing.assert_allclose(out.copy_to_host(), [expected(t + 0.5, t - 3) for t in range(16)])


def cooperating(out):
    tile = cuda.shared.array(32, np.float32)
    t = cuda.threadIdx.x
    tile[t] = triple(t)
    cuda.syncthreads()
    total = tile[31 - t] + cuda.shfl_xor_sync(0xFFFFFFFF, tile[t], 1) + cuda.syncthreads_count(t < 5)
    cuda.threadfence()
    cuda.atomic.add(out, cuda.popc(cuda.ballot_sync(0xFFFFFFFF, t < 1)), total)


def test_a_kernel_with_barriers_shuffles_and_atomics_as_ltoir(launch):
    code, _ = cuda.compile_for_current_device(
        cooperating, "void(float32[::1])", device=False, abi="numba", output="ltoir"
    )
    assert isinstance(code, bytes)
    kernel = cuda.jit(link=[cuda.CUSource(TRIPLE)], lto=True)(cooperating)
    assert launch(kernel, 1, 32, np.zeros(2, np.float32)).tolist() == [0, 6 * sum(range(32)) + 5 * 32]


def test_dynamic_shared_memory_as_ltoir():
    @cuda.jit(link=[cuda.CUSource(TRIPLE)], lto=True)
    def kernel(out):
        out[0] = len(cuda.shared.array(0, np.float32))

    out = np.zeros(1)
    kernel[1, 1, 0, 48](out)
    assert out[0] == 12
