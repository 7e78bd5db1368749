"""The options of `cuda.jit` that come from Numba-CUDA-MLIR."""

import pstats
import shutil

import numpy as np
import pytest
from cupola import cuda, types
from cupola.core import CompileError
from cupola.errors import LoweringError

needs_nvdisasm = pytest.mark.skipif(not shutil.which("nvdisasm"), reason="needs nvdisasm")


def double(a):
    a[cuda.grid(1)] *= 2


def doubled(launch, **options):
    kernel = cuda.jit(**options)(double)
    assert (launch(kernel, 1, 4, np.arange(4.0)) == np.arange(4.0) * 2).all()
    return kernel.overloads[kernel.signatures[0]]


@pytest.mark.parametrize(
    ("options", "symbol"),
    [({"capi": True}, "double"), ({"capi": "twice"}, "twice"), ({"abi_info": {"abi_name": "again"}}, "again")],
)
def test_symbol(launch, options, symbol):
    assert f".entry {symbol}(" in doubled(launch, **options).inspect_asm()


@pytest.mark.parametrize("symbol", ["two words", 'x"; trap', "9lives", 5])
def test_bad_symbol(launch, symbol):
    with pytest.raises(ValueError, match="cannot be the name of a symbol"):
        doubled(launch, capi=symbol)


def test_device_function_with_the_c_convention():
    @cuda.jit("int32(int32)", device=True, abi="c")
    def successor(x):
        return x + 1

    assert ") successor(" in successor.inspect_asm(successor.signatures[0])


def test_features_raise_the_ptx_version(launch):
    assert ".version 8.3" in doubled(launch, features="+ptx83").inspect_asm()
    with pytest.raises(ValueError, match="PTX version"):
        cuda.jit(features="+avx2")
    with pytest.raises(LoweringError, match=r"PTX version 9\.9"):
        doubled(launch, features="+ptx99")


@needs_nvdisasm
def test_ptxas_options_reach_the_assembler_and_the_cache_key(launch):
    plain = doubled(launch).inspect_sass()
    assert doubled(launch, ptxas_options="-O0").inspect_sass() != plain
    with pytest.raises(CompileError, match="no-such-option"):
        doubled(launch, ptxas_options=["--no-such-option"])


@pytest.mark.parametrize(
    ("option", "text"),
    [
        ("dump_numba_ir", "a[cuda.grid(1)] *= 2"),
        ("dump_mlir", "arith.mulf"),
        ("print_after_all", "llvm.fmul"),
        ("dump_llvmir", "define ptx_kernel"),
        ("dump_ptx", ".entry"),
        pytest.param("dump_cubin", "EXIT", marks=needs_nvdisasm),
    ],
)
def test_dumps(launch, capsys, option, text):
    doubled(launch, **{option: False})
    assert "----" not in capsys.readouterr().err
    doubled(launch, **{option: True})
    assert text in capsys.readouterr().err


def test_each_version_is_dumped_once(launch, capsys):
    kernel = cuda.jit("void(float64[::1])", dump_ptx=True)(double)
    for _ in range(2):
        launch(kernel, 1, 4, np.arange(4.0))
    assert capsys.readouterr().err.count(".entry") == 1


def test_profile(launch, capsys, tmp_path):
    doubled(launch, profile_jit=str(tmp_path / "jit.prof"))
    assert "(lower)" in capsys.readouterr().err
    assert pstats.Stats(str(tmp_path / "jit.prof")).total_calls > 0


@pytest.mark.parametrize("options", [{"signature": "infer"}, {"annotations_as_signatures": True}])
def test_signature_from_annotations(launch, options):
    @cuda.jit(**options)
    def store(value: np.int8, out: types.float64[::1]) -> None:
        out[0] = value

    assert store.signatures == [(types.int8, types.float64[::1])]
    assert launch(store, 1, 1, 3.75, np.zeros(1))[0] == 3


def test_annotations_that_are_no_signature():
    def store(value: int, out: np.ndarray):
        out[0] = value

    assert not cuda.jit(annotations_as_signatures=True)(store).signatures
    with pytest.raises(TypeError, match="parameter out of store"):
        cuda.jit(signature="infer")(store)


def test_other_spellings(launch):
    assert (
        doubled(launch, opt=3).inspect_asm()
        == doubled(launch).inspect_asm()
        != doubled(launch, opt_level=0).inspect_asm()
    )
    assert cuda.jit(fast_math=True, no_cpython_wrapper=True)(double).targetoptions["fastmath"]
    with pytest.raises(ValueError, match="no option 'dump_everything'"):
        cuda.jit(dump_everything=True)


@needs_nvdisasm
def test_control_flow_graph(launch):
    assert doubled(launch).inspect_sass_cfg().startswith("digraph")


def test_a_kernel_for_an_older_generation_runs_and_keeps_what_it_captures():
    table = cuda.to_device(np.array([42]))

    @cuda.jit(chip="sm_75")
    def kernel(out):
        out[0] = table[0]

    out = np.zeros(1, np.int64)
    kernel[1, 1](out)
    (overload,) = kernel.overloads.values()
    assert out[0] == 42 and ".target sm_75" in overload.inspect_asm()
    assert overload.library.referenced_objects[id(table)] is table
