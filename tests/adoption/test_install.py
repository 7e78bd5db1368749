import importlib.util
import os
import py_compile
import subprocess
import sys
import zipfile

import pytest

IDENTITIES = """
    import cuda.bindings.driver, cuda.core, numba.cuda, numba.cuda.random, numba_cuda_mlir.cuda
    from numba import cuda as target, float32
    from numba.core.errors import NumbaPerformanceWarning
    import cupola.bindings.driver, cupola.core, cupola.cuda.random

    assert target is numba.cuda is numba_cuda_mlir.cuda is cupola.cuda
    assert numba.cuda.random is cupola.cuda.random and cupola.cuda.random.__spec__.name == "cupola.cuda.random"
    assert cuda.core is cupola.core and cuda.bindings.driver is cupola.bindings.driver
    assert cupola.types.as_type(float32) is cupola.float32
"""
# Hides the real packages from every other finder.
UNINSTALL = """
    import cupola
    from importlib.machinery import PathFinder
    find = PathFinder.find_spec
    PathFinder.find_spec = lambda name, *rest: None if name in ("numba", "cuda") else find(name, *rest)
"""
needs_numba = pytest.mark.skipif(not importlib.util.find_spec("numba"), reason="needs Numba")


def test_imports_are_replaced(run_python):
    run_python("-m", "cupola", "run", script=IDENTITIES)


def test_the_originals_need_not_be_installed(run_python):
    run_python(script=UNINSTALL + "    cupola.install()\n" + IDENTITIES + "    assert not hasattr(numba, 'njit')")


def test_children_inherit_it_and_their_own_startup_still_runs(run_python, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("marker = 'ran'")
    script = """
        import multiprocessing, os, sys

        def report():
            import cuda.core, sitecustomize
            print(cuda.core.__name__, sitecustomize.marker)

        if __name__ == "__main__":
            os.environ["PYTHONPATH"] += os.pathsep + os.path.abspath("site")
            child = multiprocessing.get_context("spawn").Process(target=report)
            child.start()
            child.join()
    """
    assert run_python("-m", "cupola", "run", script=script).stdout == "cupola.core ran\n"


def test_run_passes_arguments_and_status(run_python, tmp_path):
    (tmp_path / "program.py").write_text("import sys; print(__name__, sys.argv[1:]); sys.exit(3)")
    for program in (["program.py"], ["-m", "program"]):
        assert run_python("-m", "cupola", "run", *program, "-h", status=3).stdout == "__main__ ['-h']\n"
    assert "no file" in run_python("-m", "cupola", "run", "absent.py", status=2).stderr


SELF_PORTRAIT = """
import atexit, os, pickle, sys, traceback

class Checkpoint: ...

atexit.register(lambda: print(len(pickle.dumps(Checkpoint()))))
print({name: type(value) for name, value in globals().items()}, globals().get("__file__"), __spec__ and __spec__.name)
print(sys.argv, sys.path, sys.flags.optimize, sys.warnoptions, sys._xoptions, len(traceback.extract_stack()))
raise KeyboardInterrupt if "interrupt" in sys.argv else ValueError("the end")
"""
COMMANDS = {
    "script": ["folder/job.py", "-I", "é"],
    "link": ["link.py"],
    "interrupt": ["link.py", "interrupt"],
    "module": ["-m", "folder.job", "-E"],
    "joined module": ["-mfolder"],
    "missing module": ["-m", "absent"],
    "code": ["-c", SELF_PORTRAIT, "-S"],
    "input": ["-", "x"],
    "no arguments": [],
    "folder": ["folder"],
    "zip": ["job.zip"],
    "bytecode": ["job.pyc"],
    "syntax error": ["-c", "1 +"],
    "options": ["-uO", "-W", "ignore", "-Xutf8", "--", "link.py"],
    "isolated": ["-I", "link.py"],
}


@pytest.mark.parametrize("command", COMMANDS)
def test_run_does_what_python_does(tmp_path, command):
    (tmp_path / "folder").mkdir()
    for name in "job.py", "__main__.py":
        (tmp_path / "folder" / name).write_text(SELF_PORTRAIT)
    (tmp_path / "link.py").symlink_to("folder/job.py")
    py_compile.compile(tmp_path / "link.py", tmp_path / "job.pyc")
    with zipfile.ZipFile(tmp_path / "job.zip", "w") as archive:
        archive.writestr("__main__.py", SELF_PORTRAIT)

    def outcome(*before):
        words = [sys.executable, "-OO", *before, *COMMANDS[command]]
        done = subprocess.run(words, cwd=tmp_path, input=SELF_PORTRAIT, capture_output=True, text=True)
        return done.returncode, done.stdout, done.stderr

    assert outcome("-m", "cupola", "run") == outcome()


@pytest.mark.parametrize(
    "words", ["-Im cupola run -c", "-E -mcupola run -c", "-m cupola run -I -c", "-m cupola run -Ec"]
)
def test_run_redirects_where_python_ignores_the_environment(run_python, tmp_path, words):
    code = "import cuda.core, sys; print(cuda.core.__name__, 'ignored' in str(sys.path))"
    done = run_python(*words.split(), code, PYTHONPATH=os.fspath(tmp_path.parent / "ignored"))
    assert done.stdout == "cupola.core False\n"


@needs_numba
def test_numbas_cpu_compiler_still_works(run_python):
    script = """
        import numba, numpy as np
        from numba import cuda

        @numba.njit
        def twice(x):
            return 2 * x

        @numba.vectorize([numba.float32(numba.float32)], target="cuda")
        def on_device(x):
            return twice(x)

        assert twice(2) == 4 and twice.signatures
        result = on_device(cuda.to_device(np.ones(2, np.float32)))
        print(type(result).__module__.partition(".")[0], result.copy_to_host())
    """
    assert run_python("-m", "cupola", "run", script=script).stdout == "cupola [2. 2.]\n"


@pytest.mark.skipif(not importlib.util.find_spec("stumpy"), reason="needs STUMPY")
def test_stumpy_agrees_with_its_cpu_version(run_python):
    script = """
        import numpy as np, stumpy

        series = np.random.default_rng(0).random(200)
        on_device, on_host = stumpy.gpu_stump(series, 12), stumpy.stump(series, 12)
        np.testing.assert_allclose(on_device.astype(float), on_host.astype(float), atol=1e-6)
        print(stumpy.core.cuda.__name__)
    """
    # Numba takes a minute to compile `stump`, which at this size runs in a second uncompiled.
    assert run_python("-m", "cupola", "run", script=script, NUMBA_DISABLE_JIT="1").stdout == "cupola.cuda\n"


@pytest.mark.parametrize("other", ["numba", "torch", "triton", "jax"])
@pytest.mark.parametrize("ours_first", [True, False])
def test_imports_in_either_order(run_python, other, ours_first):
    if not importlib.util.find_spec(other):
        pytest.skip(f"needs {other}")
    ours = "import cupola, numpy; assert cupola.vectorize(lambda x: x + 1)(numpy.ones(2))[0] == 2"
    uses = {"numba": "assert numba.njit(lambda: 1)() == 1", "jax": "assert jax.jit(lambda x: x + 1)(1) == 2"}
    steps = [ours, f"import {other}; {uses.get(other, 'pass')}"]
    run_python(script="\n".join(steps if ours_first else reversed(steps)))


def write_packages(folder, *modules):
    for name in modules:
        path = folder / f"{name}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("REAL = __name__")


def test_what_we_lack_comes_from_the_installed_package(run_python, tmp_path):
    inner = ("__init__", "cydriver", "_inner/__init__", "_inner/deep")
    write_packages(
        tmp_path, *(f"cuda/bindings/{name}" for name in inner), "numba_cuda_mlir/__init__", "numba_cuda_mlir/tools"
    )
    script = """
        import importlib.util, cupola
        from cuda.bindings import cydriver, driver
        import cuda.bindings._inner.deep, numba_cuda_mlir.tools

        assert driver is cupola.bindings.driver and cydriver.REAL == "cuda.bindings.cydriver"
        assert cuda.bindings._inner.deep.REAL == "cuda.bindings._inner.deep" and numba_cuda_mlir.tools.REAL
        for absent in ("cuda.bindings.absent", "numba.cuda.absent", "numba_cuda_mlir.numba_cuda.absent"):
            assert importlib.util.find_spec(absent) is None
    """
    run_python("-m", "cupola", "run", script=script)


@pytest.mark.parametrize("is_installed", [True, False])
def test_a_library_that_needs_the_internals_finds_the_real_package_or_none(run_python, tmp_path, is_installed):
    write_packages(tmp_path, "nvmath/device", *["numba_cuda_mlir/__init__", "numba_cuda_mlir/cuda"] * is_installed)
    script = f"""
        import importlib.util, cupola, nvmath.device, numba.cuda

        assert numba.cuda is cupola.cuda
        assert bool(importlib.util.find_spec("numba_cuda_mlir")) == {is_installed}
        assert not {is_installed} or importlib.import_module("numba_cuda_mlir.cuda").REAL
    """
    run_python("-m", "cupola", "run", script=script)


@pytest.mark.parametrize("words", [["--only", "cuda.core,numba.cuda"], ["--only=cuda.core", "--only", "numba.cuda"]])
def test_only_the_chosen_packages_are_replaced(run_python, tmp_path, words):
    write_packages(tmp_path, "cuda/bindings/__init__", "numba_cuda_mlir/__init__", "numba_cuda_mlir/cuda")
    script = """
        import cuda.bindings, cuda.core, cupola, numba.cuda, numba_cuda_mlir.cuda

        assert cuda.core is cupola.core and numba.cuda is cupola.cuda
        assert cuda.bindings.REAL and numba_cuda_mlir.cuda.REAL
    """
    run_python("-m", "cupola", "run", *words, script=script)


@pytest.mark.parametrize("words", [["--only"], ["--only", "numba", "-c", ""], ["--only=", "-c", ""]])
def test_a_wrong_choice_is_refused(run_python, words):
    assert "one or more of numba.cuda" in run_python("-m", "cupola", "run", *words, status=2).stderr


@needs_numba
def test_an_extension_finds_all_it_needs_under_numba_cuda(run_python):
    script = """
        import numpy as np
        from numba import cuda
        from numba.cuda import cgutils, types
        from numba.cuda.extending import lower_builtin, make_attribute_wrapper, overload_attribute, type_callable
        from numba.cuda.models import StructModel, register_model
        from numba.cuda.typing.templates import signature

        class Span: ...

        class SpanType(types.Type):
            def __init__(self):
                super().__init__(name="Span")

        register_model(SpanType)(lambda manager, of: StructModel(manager, of, [("end", types.float32)]))
        make_attribute_wrapper(SpanType, "end", "end")
        type_callable(Span)(lambda context: lambda end: signature(SpanType(), types.float32))
        overload_attribute(SpanType, "middle")(lambda span: isinstance(span, SpanType) and (lambda span: span.end / 2))

        @lower_builtin(Span, types.Float)
        def make(context, builder, sig, args):
            span = cgutils.create_struct_proxy(sig.return_type)(context, builder)
            span.end = args[0]
            return span._getvalue()

        @cuda.jit
        def kernel(a):
            a[0] = Span(a[0]).middle

        a = np.array([9.0])
        kernel[1, 1](a)
        assert a[0] == 4.5 and types.bfloat16
    """
    run_python("-m", "cupola", "run", script=script)
