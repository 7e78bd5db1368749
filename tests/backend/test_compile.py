"""Options and outputs, checked as text. None of this needs a device."""

import math
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cupola import core, cuda, errors, extending, types

KERNEL = "void(float32[::1])"


def bump(a):
    a[cuda.grid(1)] += 1


def formula(x, y):
    return math.sqrt((x * y + x) / y) + math.sin(x) + math.tanh(y)


def ptx(function=bump, signature=KERNEL, **options):
    return cuda.compile_ptx(function, signature, **options)[0]


def test_a_kernel_and_both_conventions_of_a_device_function():
    assert ".visible .entry" in ptx()
    code, result = cuda.compile(formula, (types.float32, types.float32))
    assert result == types.float32 and re.search(r"\.visible \.func +\(\.param \.b32 func_retval0\) formula\(", code)
    assert " other(" in cuda.compile(formula, "float64(float64, float64)", abi_info={"abi_name": "other"})[0]
    assert "_param_2" in cuda.compile(formula, "float64(float64, float64)", abi="numba")[0]


@pytest.mark.parametrize(
    ("cc", "target", "version"),
    [
        (None, "75", "6.3"),
        ((8, 0), "80", "7.0"),
        ((9, 0), "90", "7.8"),
        ((9, 0, "a"), "90a", "8.0"),
        ((12, 0), "120", "8.7"),
    ],
)
def test_the_ptx_version_is_the_oldest_for_the_target(cc, target, version):
    assert f".version {version}\n.target sm_{target}\n" in ptx(cc=cc)
    assert cuda.compile_cubin(bump, KERNEL, cc=cc or (7, 5)).startswith(b"\x7fELF")


def test_a_newer_instruction_raises_the_version():
    assert ".version 7.0" in ptx(formula, "float32(float32, float32)", device=True, fastmath=True)


def test_fastmath():
    exact, fast = (ptx(formula, "float32(float32, float32)", device=True, fastmath=on) for on in (False, True))
    assert all(name in exact for name in ("fma.rn.f32", "div.rn.f32", "sqrt.rn.f32")) and "sin.approx" not in exact
    assert all(f"{name}.approx" in fast for name in ("div", "sqrt", "sin", "tanh")) and "fma.rn.ftz.f32" in fast


def test_opt_false_leaves_the_arithmetic_alone():
    code = ptx(lambda x, y: x * y + x, "float64(float64, float64)", device=True, opt=False)
    assert "fma" not in code and "mul.rn.f64" in code


def test_line_and_debug_information():
    line = rf"\.loc\s+1 {bump.__code__.co_firstlineno + 1} "
    assert ".loc" not in ptx()
    lines, debug = ptx(lineinfo=True), ptx(debug=True, opt=False)
    assert re.search(line, lines) and "test_compile.py" in lines and ", debug" not in lines
    assert re.search(line, debug) and ".debug_info" in debug and ", debug" in debug
    for options in {"lineinfo": True}, {"debug": True, "opt": False}:
        assert b".debug_line" in cuda.compile_cubin(bump, KERNEL, cc=(9, 0), **options)
    with pytest.warns(errors.NumbaInvalidConfigWarning, match="opt=False"):
        assert b".debug_line" in cuda.compile_cubin(bump, KERNEL, cc=(9, 0), debug=True)


def test_launch_bounds():
    code = ptx(launch_bounds=(128, 2, 4), cc=(9, 0))
    assert all(text in code for text in (".maxntid 128, 1, 1", ".minnctapersm 2", ".maxclusterrank 4"))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"launch_bounds": (1, 2, 3, 4)}, ValueError, "4 launch bounds"),
        ({"launch_bounds": 2000}, ValueError, "from 1 to 1024"),
        ({"launch_bounds": 1.5}, TypeError, "integer"),
        ({"cc": "9.0"}, TypeError, "cc must be"),
        ({"cc": (9, 7, "a")}, errors.LoweringError, "sm_97a is not known.*sm_90"),
        ({"cc": (3, 5)}, errors.LoweringError, "sm_35 is too old"),
        ({"abi": "c"}, NotImplementedError, "kernels"),
        ({"abi": "pascal"}, NotImplementedError, "pascal"),
        ({"forceinline": True}, ValueError, "LTO-IR"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        ptx(**options)


def test_mlir_before_and_after_lowering():
    assert "arith." in cuda.compile_mlir(bump, KERNEL)
    lowered = cuda.compile_mlir(bump, KERNEL, optimized=True)
    assert "llvm.fadd" in lowered and "arith." not in lowered


def test_mlir_of_a_device_function():
    half = cuda.jit(lambda x: x / 3, device=True, inline="auto")
    assert "arith.divf" in cuda.compile_mlir(half, "f64(f64)")
    assert "llvm.fdiv" in cuda.compile_mlir(half, "f64(f64)", optimized=True)


def test_the_oldest_and_the_newest_supported_target_assemble():
    nvrtc = cuda.cudadrv.nvrtc
    for cc in nvrtc.get_lowest_supported_cc(), nvrtc.get_supported_ccs()[-1]:
        assert cuda.compile_cubin(bump, KERNEL, cc=cc).startswith(b"\x7fELF")


def test_jit_lists_its_options_and_checks_the_level(capsys):
    cuda.jit(help=True)
    assert "launch_bounds" in capsys.readouterr().out
    with pytest.raises(TypeError, match="opt_level must be an integer"):
        cuda.jit(opt_level="3")


def test_compile_all_lists_what_must_be_linked():
    source, other = cuda.CUSource('extern "C" __device__ int one() { return 1; }'), cuda.PTXSource("")
    one = cuda.declare_device("one", "int32()", link=[source, other], abi="c")
    (own, linked, passed), _ = cuda.compile_all(lambda: one(), (), output="ptx")
    assert ".extern .func" in own and b".visible .func" in linked.code and passed is other


def test_functions_that_call_each_other_twice_do_not_blow_up():
    scope = {"cuda": cuda}
    lines = ["f0 = cuda.jit(device=True)(lambda x: x * x + 1)"]
    lines += [f"f{n} = cuda.jit(device=True)(lambda x: f{n - 1}(f{n - 1}(x)))" for n in range(1, 30)]
    exec("\n".join(lines), scope)
    assert len(ptx(scope["f29"], "float64(float64)", device=True).splitlines()) < 50_000


def test_the_slow_path_of_a_library_function_stays_behind_its_test(launch):
    def cosine(a):
        a[cuda.grid(1)] = math.cos(a[cuda.grid(1)])

    values = np.array([0.0, 1.0, 1e300])
    np.testing.assert_allclose(launch(cuda.jit(cosine), 1, 3, values), np.cos(values))


def test_threads_compile_at_once():
    def compile_one(n):
        return ptx(lambda x: math.exp(x) + n, "float64(float64)", device=True)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(compile_one, range(12))) == list(map(compile_one, range(12)))


@pytest.mark.gpu
def test_max_registers_is_obeyed():
    def hungry(a):
        held = cuda.local.array(48, np.float64)
        for i in range(48):
            held[i] = a[i]
        for _ in range(a.size):
            for i in range(48):
                held[i] = held[i] * held[i - 7] + 1
        for i in range(48):
            a[i] = held[i]

    free, tight = (cuda.jit("void(float64[::1])", max_registers=most)(hungry) for most in (None, 32))
    assert tight.get_regs_per_thread(tight.signatures[0]) <= 32 < free.get_regs_per_thread(free.signatures[0])


@pytest.mark.skipif(not shutil.which("nvdisasm"), reason="needs nvdisasm")
def test_sass_listing():
    (listing,) = cuda.jit(KERNEL)(bump).inspect_sass().values()
    assert "EXIT" in listing


def from_mlir(body):
    @extending.intrinsic
    def custom(x):
        return "float32(float32)", f"func.func @custom(%x: f32) -> f32 {{\n{body}\n}}"

    def kernel(a):
        a[0] = custom(a[0])

    return kernel


def test_users_mlir_may_use_structured_control_flow(launch):
    body = """%zero = arith.constant 0 : index
              %one = arith.constant 1 : index
              %three = arith.constant 3 : index
              %power = scf.for %i = %zero to %three step %one iter_args(%p = %x) -> f32 {
                %next = arith.mulf %p, %x : f32
                scf.yield %next : f32
              }
              %root = math.cbrt %power : f32
              return %root : f32"""
    assert launch(cuda.jit(from_mlir(body)), 1, 1, np.full(1, 8, np.float32))[0] == pytest.approx(16)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%y = arith.nonsense %x : f32\nreturn %y : f32", "arith.nonsense"),
        ("%y = arith.addi %x, %x : f32\nreturn %y : f32", "arith.addi"),
        ('%y = llvm.call_intrinsic "llvm.nothing"(%x) : (f32) -> f32\nreturn %y : f32', "llvm.nothing"),
        (
            'llvm.call_intrinsic "llvm.nvvm.barrier.cluster.wait"() : () -> ()\nreturn %x : f32',
            "not available on sm_75",
        ),
        ('%y = llvm.inline_asm "mov.b32 $0, $1;", "=?,?" %x : (f32) -> f32\nreturn %y : f32', "constraint"),
    ],
)
def test_bad_mlir_is_an_error_that_the_compiler_survives(body, message):
    with pytest.raises(errors.NumbaError, match=message):
        ptx(from_mlir(body))
    assert ".entry" in ptx()


@pytest.mark.parametrize(
    ("source", "bits", "target"),
    [
        (np.float64, np.uint64, np.uint32),
        (np.float64, np.uint64, np.uint8),
        (np.float32, np.uint32, np.uint16),
        (np.float16, np.uint16, np.uint8),
    ],
)
def test_storing_the_low_bits_of_a_float_converts_nothing(source, bits, target, launch):
    @cuda.jit
    def kernel(a, out):
        for i in range(4):
            out[i] = (a[i] + a[i]).view(bits)

    a = np.array([1.2345, -7.77, 300.1, 0.001], source)
    np.testing.assert_array_equal(launch(kernel, 1, 1, a, np.zeros(4, target)), (a + a).view(bits).astype(target))
    if shutil.which("nvdisasm"):
        assert "F2I" not in kernel.inspect_sass(kernel.signatures[0])


def test_an_atomic_does_not_wait_for_a_result_that_is_not_used():
    def kernel(a):
        cuda.atomic.add(a, 0, 1)
        a[2] = cuda.atomic.add(a, 1, 1)

    code = ptx(kernel)
    assert (code.count("\tred."), code.count("\tatom.")) == (1, 1)


def test_a_counter_that_may_step_over_its_goal_keeps_its_loop():
    def kernel(a):
        x = 1
        while x != a[0]:
            x += 2
        a[1] = x

    assert "bra" in cuda.compile_ptx(kernel, "void(int64[::1])")[0]


def test_an_overloads_ptx_for_other_launchers():
    @cuda.jit("void(float64[::1])")
    def fill(a):
        a[cuda.grid(1)] = a.size

    (overload,) = fill.overloads.values()
    code = core.ObjectCode.from_ptx(overload._codelibrary.get_asm_str().encode())
    out, device = cuda.to_device(np.zeros(4)), core.Device()
    words = 0, 0, 4, 8, out.__cuda_array_interface__["data"][0], 4, 8
    core.launch(device.default_stream, core.LaunchConfig(grid=1, block=4), code.get_kernel(overload.entry_name), *words)
    assert out.copy_to_host().tolist() == [4.0] * 4


def test_atomics_of_16_bit_floats_assemble_with_debug_information(run_python):
    script = """
        import itertools
        from cupola import cuda, types

        @cuda.jit(device=True)
        def add(out, value):
            return cuda.atomic.add(out, 1, value)

        def last(a, out):
            cuda.atomic.add(out, cuda.grid(1) % 2, a[0])

        def twice_and_used(a, out):
            cuda.atomic.add(out, 0, a[0])
            cuda.atomic.sub(out, 1, cuda.atomic.add(out, 2, a[1]))

        def in_a_function_and_a_loop(a, out):
            for each in a:
                add(out, each)
            add(out, a[0])

        def in_shared_memory(a, out):
            cuda.atomic.add(cuda.shared.array(4, a.dtype), cuda.grid(1), a[0])

        def greatest(a, out):
            cuda.atomic.max(out, 0, a[0])

        kernels = last, twice_and_used, in_a_function_and_a_loop, in_shared_memory, greatest
        for kernel, item, opt in itertools.product(kernels, (types.float16, types.bfloat16), (True, False)):
            assert cuda.compile_cubin(kernel, (item[::1], item[::1]), debug=True, opt=opt)
    """
    run_python(script=script)
