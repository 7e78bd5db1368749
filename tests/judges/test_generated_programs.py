"""A seeded minute of each generator, and a sample of the operations for the assembler."""

import re
from pathlib import Path

import numpy as np
import pytest
from judges import array_programs, numpy_judge
from judges.choices import Choices, shrink


@pytest.fixture
def run_judges(run_python):
    tools = Path(__file__).parents[2] / "tools"
    code = (
        f"import runpy, sys; sys.path.insert(0, {str(tools)!r}); runpy.run_module(sys.argv.pop(1), run_name='__main__')"
    )
    return lambda *arguments: run_python("-c", code, *arguments, timeout=280).stdout


@pytest.mark.parametrize("kind", ["scalars", "arrays"])
def test_a_minute_of_programs(run_judges, kind):
    output = run_judges("judges", kind, "--count=5000", "--seconds=60", "--failures=1")
    agreed, undecided = map(int, re.search(r"agreed (\d+), undecided (\d+), mismatch 0", output).groups())
    assert undecided < agreed / 20


@pytest.mark.parametrize("kind", ["scalars", "arrays"])
def test_programs_that_are_remapped(run_judges, kind, monkeypatch):
    monkeypatch.setenv("CUPOLA_REMAP", "always")
    assert "mismatch 0" in run_judges("judges", kind, "--seed=10000", "--count=300", "--seconds=20", "--failures=1")


def test_a_minute_of_grids(run_judges):
    output = run_judges("judges", "grids", "--count=500", "--seconds=60", "--failures=1")
    agreed, undecided = map(int, re.search(r"agreed (\d+), undecided (\d+), mismatch 0", output).groups())
    assert undecided < agreed / 8


def test_a_minute_of_tile_kernels(run_judges):
    output = run_judges("judges", "tiles", "--count=500", "--seconds=60", "--failures=1")
    agreed, undecided = map(int, re.search(r"agreed (\d+), undecided (\d+), mismatch 0", output).groups())
    assert undecided < agreed / 20


def test_the_assembler_takes_every_operation(run_judges):
    assert "tried 18, refused 0" in run_judges("judges.assembler", "--sample=1")


def test_a_fault_is_found_and_shrunk(monkeypatch):
    def with_a_fault(program, run=numpy_judge.run_with_cupola):
        return run(numpy_judge.Program(program.source.replace("-=", "+=")))

    def fails(program):
        return "-=" in program.source and numpy_judge.judge(program).outcome == "mismatch"

    monkeypatch.setattr(numpy_judge, "run_with_cupola", with_a_fault)

    def body(program):
        return program.source.partition("def kernel")[2].splitlines()[1:]

    for choices in map(Choices, range(1000)):
        if len(body(program := array_programs.generate(choices))) > 8 and fails(program):
            break
    assert len(body(shrink(choices.tree, array_programs.generate, fails))) <= 4 < len(body(program))


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.0.0", reason="the rules are NumPy 2's")
def test_programs_under_numpys_rules(run_judges):
    output = run_judges("judges", "types", "--count=2000", "--seconds=30", "--failures=1")
    agreed, undecided = map(int, re.search(r"agreed (\d+), undecided (\d+), mismatch 0", output).groups())
    assert undecided < agreed / 20


def test_a_sum_that_numba_rounds_is_undecided(run_judges):
    assert "undecided 1, mismatch 0" in run_judges("judges", "scalars", "--seed", "9008941", "--count", "1")
