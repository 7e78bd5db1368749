"""The target and the PTX version follow from the GPU and the instructions, and never from a user's words."""

import re

import numpy as np
import pytest
from cupola import core, cuda, errors
from cupola.extending import intrinsic


def header(function, cc=(9, 0)):
    ptx, _ = cuda.compile_ptx(function, "void(int32[::1])", cc=cc)
    return re.search(r"\.version (\S+)\s+\.target (\w+)", ptx).groups()


def fill(a):
    a[cuda.grid(1)] = 1


@pytest.mark.parametrize(("cc", "target"), [((9, 1), "sm_90"), ((10, 9), "sm_103"), ((14, 0), "sm_121")])
def test_a_newer_gpu_gets_the_nearest_older_target(cc, target):
    assert header(fill, cc)[1] == target


def test_code_for_a_gpu_that_the_toolkit_lacks():
    assert cuda.compile_cubin(fill, "void(int32[::1])", cc=(9, 1)).startswith(b"\x7fELF")
    with pytest.raises(errors.LoweringError, match="is too old"):
        cuda.compile_cubin(fill, "void(int32[::1])", cc=(3, 7))


def test_the_driver_assembles_where_the_toolkit_cannot():
    a = np.zeros(2, np.int32)
    cuda.jit(fill, cc=(7, 9), ptxas_options="-O2")[1, 2](a)
    assert a.all()


@intrinsic
def same(x):
    return (
        x(x),
        """// nvvm.wgmma.fence.aligned, and func.func @wgmma
    func.func @tcgen05(%wgmma: i32) -> i32 { return %wgmma : i32 }""",
    )


def wgmma_setmaxnreg_f16(a):
    print("wgmma.fence tcgen05 e4m3 %s {0}")
    cuda.inline_ptx("// wgmma.fence.sync.aligned;\n/* st.async; */ { .reg .b32 wgmma; mov.b32 wgmma, 0; }")
    a[0] = same(a[0])


def test_words_choose_nothing():
    assert header(wgmma_setmaxnreg_f16) == header(fill)


@intrinsic
def fence():
    return "void()", "func.func @f() { nvvm.wgmma.fence.aligned\n return }"


@pytest.mark.parametrize(
    "function", [lambda a: cuda.inline_ptx("{ here: wgmma.fence.sync.aligned; }"), lambda a: fence()]
)
def test_instructions_choose_the_architecture(function):
    assert header(function)[1] == "sm_90a"
    assert cuda.compile_cubin(function, "void(int32[::1])", cc=(9, 0))


@pytest.mark.parametrize(
    "text", ["mov.u32 %0, %%aggr_smem_size;", "{ .reg .b64 p; getctarank.u64 %0, p; }", "add.s16x2 %0, %0, %0;"]
)
def test_the_version_covers_inline_ptx(text):
    def kernel(a):
        a[0] = cuda.inline_ptx(text, "=r", np.int32)

    ptx, _ = cuda.compile_ptx(kernel, "void(int32[::1])", cc=(9, 0))
    assert core.Linker(core.ObjectCode.from_ptx(ptx.encode()), options=core.LinkerOptions(arch="sm_90")).link("cubin")


def test_a_message_is_no_format():
    @cuda.jit
    def kernel(a):
        raise ValueError(f"{{0}} {{}} %d {a[0]} {{1}}")

    with pytest.raises(ValueError, match=re.escape("{0} {} %d 7 {1}")):
        kernel[1, 1](np.array([7]))


def test_both_devices_refuse_what_the_assembler_does():
    first, second = np.zeros(5000), np.ones(5000)
    with pytest.raises(errors.TypingError, match="constant memory holds"):
        cuda.jit("void(i8)")(lambda i: print(cuda.const.array_like(first)[i], cuda.const.array_like(second)[i]))
    illegal = ".reg .f64 x; add.ftz.f64 x, x, x;"
    with pytest.raises(core.CompileError, match="ftz"):
        cuda.jit(lambda: cuda.inline_ptx("{" + illegal + "}"))[1, 1]()
    ptx = f".version 7.8\n.target sm_75\n.address_size 64\n.visible .entry k() {{ {illegal} }}"
    with pytest.raises(core.CUDAError, match="INVALID_PTX"):
        kernel = core.ObjectCode.from_ptx(ptx.encode()).get_kernel("k")
        core.launch(core.Device().default_stream, core.LaunchConfig(grid=1, block=1), kernel)


@pytest.mark.parametrize("options", [{}, {"opt": False}])
def test_atomics_work_in_every_kind_of_memory(options):
    @cuda.jit(device=True)
    def update(a, i):
        cuda.atomic.add(a, i, 3)
        cuda.atomic.max(a, i, 5)
        return cuda.atomic.cas(a, i, 5, 7) + a[i]

    @cuda.jit(**options)
    def kernel(out, i):
        own, shared = cuda.local.array(2, np.float64), cuda.shared.array(2, np.float64)
        own[:] = shared[:] = 0
        for k, a in enumerate((own, shared, out[5:], np.zeros(len(out)), np.zeros(100 * len(out)))):
            out[k] = update(a, i)

    out = np.zeros(7)
    kernel[1, 1](out, 1)
    assert out.tolist() == [12] * 5 + [0, 7]


@pytest.mark.parametrize(
    "function",
    [
        lambda a: print(cuda.ldcg(cuda.local.array(4, np.int32), 0)),
        lambda a: cuda.stcs(cuda.shared.array(4, np.int32)[a[0] :], 0, 1),
        lambda a: cuda.intrin.mbarrier_init(a, 1),
    ],
)
def test_an_instruction_refuses_another_kind_of_memory(function):
    with pytest.raises(errors.LoweringError, match="needs an? .*array"):
        header(function)
