"""What an editor sees of `cupola.cuda`, and what a compile error tells. Jedi is the judge of the first."""

import collections
import dataclasses
import math
import sys
import traceback
from pathlib import Path

import cupola
import numpy as np
import pytest
from cupola import cuda
from cupola.errors import TypingError

ROOT = Path(__file__).parents[2]


def completions(text):
    jedi = pytest.importorskip("jedi")
    project = jedi.Project(Path(cupola.__file__).parents[1])
    apart = jedi.create_environment(sys.executable, safe=False)  # Here pytest may have loaded the package.
    script = jedi.Script(f"from cupola import cuda\n{text}", project=project, environment=apart)
    return {each.name: each for each in script.complete()}


def test_an_editor_sees_every_name():
    assert set(cuda.__all__) | {"float32x4", "compile"} <= set(completions("cuda."))


@pytest.mark.parametrize(("owner", "name"), [("cuda", "grid"), ("cuda", "ldcg"), ("cuda.atomic", "add")])
def test_an_editor_sees_signatures_and_docstrings(owner, name):
    found, function = completions(f"{owner}.{name}")[name], getattr(eval(owner), name)
    assert found.docstring(raw=True) == function.__doc__
    assert found.get_signatures()[0].params


def test_the_stub_is_current(run_python, tmp_path):
    run_python(ROOT / "scripts/stubs.py", "names.pyi")
    assert (tmp_path / "names.pyi").read_text() == (ROOT / "python/cupola/cuda/generated/names.pyi").read_text()


@dataclasses.dataclass
class Body:
    weight: float


Pair = collections.namedtuple("Pair", "first second")
SCALE_FACTOR = 2


@pytest.mark.parametrize(
    ("function", "meant"),
    [
        (lambda values: cuda.threadidx.x, "threadIdx"),
        (lambda values: cuda.atomic.ad(values, 0, 1), "add"),
        (lambda values: math.sqr(2), "sqrt"),
        (lambda values: values.shap, "shape"),
        (lambda values: valeus[0], "values"),  # noqa: F821
        (lambda values: SCALEFACTOR, "SCALE_FACTOR"),  # noqa: F821
        (lambda values: rang(3), "range"),  # noqa: F821
        (lambda values: Body(values[0]).wieght, "weight"),
        (lambda values: Pair(values[0], 1).secnod, "second"),
        (lambda values: values.zzz, None),
        (lambda values: values.tofile, None),
    ],
)
def test_an_unknown_name_gets_a_suggestion(function, meant):
    with pytest.raises(TypingError) as raised:
        cuda.compile_ptx(function, "(float64[:],)", device=True)
    assert f"Did you mean '{meant}'?" in str(raised.value) if meant else "Did you mean" not in str(raised.value)


@pytest.mark.parametrize(
    "enter",
    [
        lambda function: cuda.jit(function)[1, 1](np.zeros(1)),
        lambda function: cuda.jit(function)[1, 1](cuda.device_array(1)),
        lambda function: cuda.jit(function).compile_for(np.zeros(1)),
        lambda function: cuda.jit(function).inspect_asm("(float64[:],)"),
        lambda function: cuda.jit("(float64[:],)")(function),
        lambda function: cuda.compile_ptx(function, "(float64[:],)"),
    ],
)
def test_a_traceback_has_at_most_two_of_our_frames(enter):
    with pytest.raises(TypingError) as raised:
        enter(lambda a: a.nothing)
    assert len([frame for frame in traceback.extract_tb(raised.tb) if frame.filename != __file__]) <= 2
