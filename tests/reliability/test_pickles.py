"""What a pickle takes along to another process, and what it refuses there."""

import importlib
import pickle
import textwrap

import pytest
from cupola import core, errors

PRELUDE = """
import functools, math, operator, pickle, sys, threading
import numpy as np
from cupola import cuda, types
from cupola.extending import intrinsic, overload, overload_attribute, overload_method, register_jitable

def first(values): ...

def unrelated(): ...

overload(unrelated)(lambda lock=threading.Lock(): None)  # It cannot be pickled.

@intrinsic
def doubled(x):
    return x(x), "func.func @f(%x: f64) -> f64 {\\n %y = arith.addf %x, %x : f64\\n return %y : f64 }"
"""
WORKER = """
import pickle, numpy
for _ in range(2):
    values = numpy.array([4.0, 0])
    pickle.load(open("kernel.pickle", "rb"))[1, 1](values)
    print(values[1])
"""
# Each defines `eight`, which gives 8 for the worker's array.
EXTENSIONS = {
    "intrinsic": "eight = cuda.jit(lambda a: doubled(a[0]), device=True)",
    "overload of an overload": """
        overload(first)(lambda a: lambda a: doubled(a[0]))
        def eight(a): ...
        overload(eight)(lambda a: lambda a: first(a))
    """,
    "order of overloads": """
        def eight(a): ...
        overload(eight)(lambda a: lambda a: 1)
        overload(eight, target="cuda")(lambda a: None)
        overload(eight, target="cuda")(lambda a: lambda a: 8)
    """,
    "builtin": """
        overload(math.sin)(lambda x: lambda x: x + 4)
        eight = cuda.jit(lambda a: math.sin(a[0]), device=True)
    """,
    "operator": """
        overload(operator.invert)(lambda x: (lambda x: x + 4) if isinstance(x, types.Float) else None)
        eight = cuda.jit(lambda a: ~a[0], device=True)
    """,
    "members": """
        overload_method(types.Array, "at")(lambda a, i: lambda a, i: a[i].twice)
        overload_attribute(types.float64, "twice")(lambda x: lambda x: doubled(x))
        eight = cuda.jit(lambda a: a.at(0), device=True)
    """,
    "function of a module": """
        import library
        overload(library.stub)(lambda a: lambda a: 8)
        eight = library.calls_stub
    """,
    "intrinsic of a module": "import library\neight = cuda.jit(lambda a: library.doubled(a[0]), device=True)",
    "jitable": "@register_jitable(fastmath=True)\ndef eight(a): return doubled(a[0])",
    "signature": "@cuda.jit('f8(f8[:])', device=True)\ndef eight(a): return doubled(a[0])",
    "ufunc": """
        twice = cuda.vectorize(["f8(f8)"])(lambda x: doubled(x))
        eight = cuda.jit(lambda a: twice(a[0]), device=True)
    """,
    "numba": """
        import numba.extending
        numba.extending.overload(first)(lambda a: (lambda a: a.head) if isinstance(a, numba.types.Array) else None)
        numba.extending.overload_attribute(numba.types.Array, "head")(lambda a: lambda a: a[0])
        numba.extending.overload(math.cos)(lambda x: lambda x: x + 4)
        @numba.extending.register_jitable
        def eight(a): return math.cos(first(a))
    """,
}
LIBRARY = """
def stub(a): ...

@cuda.jit(device=True)
def calls_stub(a):
    return stub(a)

@cuda.jit
def kernel(a):
    a[1] = stub(a)
"""
KERNEL = "\n@cuda.jit\ndef kernel(a):\n    a[1] = eight(a)\n"
DUMP = "\nopen('kernel.pickle', 'wb').write(pickle.dumps(kernel))"


@pytest.fixture
def travel(run_python, tmp_path):
    def run(script):
        (tmp_path / "library.py").write_text(PRELUDE + LIBRARY)
        run_python(script=PRELUDE + script + DUMP)
        return run_python(script=WORKER).stdout.split()

    return run


@pytest.mark.parametrize("kind", EXTENSIONS)
def test_a_kernel_takes_its_extensions_along(travel, kind):
    if kind == "numba":
        pytest.importorskip("numba")
    assert travel(textwrap.dedent(EXTENSIONS[kind]) + KERNEL) == ["8.0", "8.0"]


def test_a_kernel_that_travels_by_name_takes_the_scripts_extensions(travel):
    assert travel("from library import kernel, stub\noverload(stub)(lambda a: lambda a: 8)") == ["8.0", "8.0"]


def test_an_extension_that_arrives_often_is_tried_once(run_python):
    script = """
        overload(math.tan)(lambda x: print("asked"))
        for step in range(3):
            kernel = pickle.loads(pickle.dumps(cuda.jit(lambda x: math.tan(x) + step, device=True)))
        kernel.compile("f8(f8)")
    """
    script = PRELUDE + textwrap.dedent(script)
    assert run_python(script=script).stdout == run_python(script=script.replace("range(3)", "range(1)")).stdout != ""


@pytest.mark.parametrize(
    "made", ["kernel", "kernel[1, 1]", "kernel.forall(1)", "cuda.vectorize(lambda x: x)", "cuda.reduce(lambda a, b: a)"]
)
def test_bytecode_of_another_python_is_refused(run_python, tmp_path, made):
    script = f"kernel = {made}\nimport cloudpickle\nsys.version_info = (3, 99, 0)"
    run_python(script=PRELUDE + KERNEL + script + DUMP)
    with pytest.raises(pickle.UnpicklingError, match=r"Python 3\.99"):
        pickle.loads((tmp_path / "kernel.pickle").read_bytes())


def error_classes():
    for name in "bindings.nvml", "bindings._v2.nvrtc", "compiler._lowering", "core._errors", "core.system":
        importlib.import_module(f"cupola.{name}")
    found, waiting = set(), [BaseException]
    while waiting:
        found.add(cls := waiting.pop())
        waiting += cls.__subclasses__()
    ours = (cls for cls in found if cls.__module__.startswith("cupola") and not cls.__name__.startswith("_"))
    return [cls for cls in ours if not any(base.__module__.startswith("numba") for base in cls.__bases__)]


def test_errors_keep_their_classes_and_contents(monkeypatch):
    theirs = pytest.importorskip("numba.cuda.cudadrv.driver")  # As if it had a namesake of a bindings error.
    monkeypatch.setattr(theirs, "nvJitLinkError", type("nvJitLinkError", (Exception,), {}), raising=False)
    for module in "numba.core.errors", "numba.cuda.core.errors", "numba.cuda.cudadrv.driver":
        pytest.importorskip(module)
    classes = error_classes()
    assert core.OutOfMemoryError in classes and len(classes) > 50
    # NVRTC's status classes are never raised as Numba's, and one has the name of an unrelated error of its compiler.
    joinable = (cls for cls in classes if not cls.__module__.startswith("cupola.bindings._v2"))
    for cls in {*classes, *map(errors.compatible, joinable)}:
        takes_code_first = cls.__name__ == "CudaAPIError" or cls.__module__.startswith("cupola.bindings.")
        error = cls(2, "text") if takes_code_first else cls("text")
        error.add_note("a note")
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), copy.args, vars(copy)) == (cls, str(error), error.args, vars(error))
