"""An extension's lowering of a builtin on plain types serves where it does in Numba, whose CPU compiler is the judge.

Registrations cannot be undone, so each test has a process of its own.
"""

import textwrap

import pytest

pytest.importorskip("numba")

PRELUDE = """
import math, operator
import numba, numpy as np
from numba import extending, types
from numba.core.typing import templates
from cupola import cuda

def typed(callee, *cases):
    templates.infer_global(callee)(type("Template", (templates.ConcreteTemplate,), {"cases": list(cases)}))

def lowered(callee, *formals, by):
    extending.lower_builtin(callee, *formals)(lambda context, builder, signature, args: getattr(builder, by)(*args))

def same(function, *arguments):
    device = cuda.jit(function, device=True)
    def kernel(out, arguments):
        out[0] = device(*arguments)
    cuda.jit(kernel)[1, 1](out := np.zeros(1), arguments)
    assert out[0] == numba.njit(function)(*arguments), (function.__code__.co_firstlineno, arguments, out)
    return out[0]

numba.njit(lambda x: math.hypot(x, x))(1.0)  # Numba registers its own lowerings when it first compiles.
"""

PROGRAMS = {
    "an operator that numbers lack": """
        typed(operator.matmul, types.int64(types.int64, types.int64))
        lowered(operator.matmul, types.int64, types.int64, by="add")
        assert same(lambda a, b: a @ b, 3, 4) == same(lambda a: 3 @ 4, 0) == 7
        same(lambda a, b: a @ b, np.int16(3), np.int8(4))
    """,
    "an operator that floats lack": """
        typed(operator.xor, types.float64(types.float64, types.float64))
        lowered(operator.xor, types.Float, types.Float, by="fsub")
        assert same(lambda a, b: a ^ b, 3.0, 4.5) == -1.5
        assert same(lambda a, b: a ^ b, 3, 5) == 6
    """,
    "a lowering without a template": """
        lowered(operator.mul, types.float32, types.float32, by="fadd")
        lowered(math.hypot, types.float64, types.float64, by="fsub")
        def in_place(a, b):
            a *= b
            return a
        for of in (np.float32, np.float64, np.int32):
            for function in (lambda a, b: a * b + a, in_place, lambda a, b: math.hypot(a, b)):
                same(function, of(3), of(4))
        assert same(lambda a, b: a * b, np.float32(3), np.float32(4)) == 7
    """,
    "a subscript": """
        typed(operator.getitem, types.int64(types.int64, types.int64))
        lowered(operator.getitem, types.int64, types.int64, by="ashr")
        assert same(lambda bits, a: bits[2] + a[1] + a[1:][0] + a.shape[0], 40, np.arange(3)) == 15
    """,
    "a function that its module's template types": """
        from types import ModuleType
        library = ModuleType("library")
        library.gap = lambda a, b: None
        members = {"key": library.gap, "cases": [types.int64(types.int64, types.int64)]}
        gap = templates.infer(type("Gap", (templates.ConcreteTemplate,), members))
        members = {"key": types.Module(library), "resolve_gap": lambda self, module: types.Function(gap)}
        templates.infer_getattr(type("Library", (templates.AttributeTemplate,), members))
        lowered(library.gap, types.int64, types.int64, by="sub")
        assert same(lambda a, b: library.gap(a, b), 7, 2) == 5
    """,
    "a function of the language on other types": """
        typed(len, types.float64(types.float64))
        lowered(len, types.float64, by="fneg")
        assert same(lambda x, a: len(x) + len(a) + len((x, 1)), 0.5, np.arange(3)) == 4.5
    """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_lowering_on_plain_types_serves_as_in_numba(run_python, name):
    run_python(script=PRELUDE + textwrap.dedent(PROGRAMS[name]))


@pytest.mark.parametrize(
    ("callee", "cause"), [("abs", "needs Numba's runtime"), ("cuda.popc", "needs a typing template for cuda.popc")]
)
def test_a_lowering_that_cannot_serve_is_an_error(run_python, callee, cause):
    script = f"""
        extending.lower_builtin({callee}, types.int64)(lambda context, builder, *rest: context.nrt.allocate(builder))
        same(lambda a: {callee}(a), 7)
    """
    error = run_python(script=PRELUDE + textwrap.dedent(script), status=1).stderr.splitlines()[-1]
    assert "LoweringError: the extension __main__" in error and cause in error
