"""The benchmarks' kernels, on small data, against NumPy."""

import runpy
from pathlib import Path

import numpy as np
import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"

with pytest.MonkeyPatch.context() as patch:
    patch.setenv("BENCHMARK_SIZE", "small")
    patch.setenv("CUDA_MODULE", "cupola.cuda")
    patch.syspath_prepend(BENCHMARKS)
    CASES = [make for path in sorted(BENCHMARKS.glob("*_kernels.py")) for make in runpy.run_path(str(path))["CASES"]]


@pytest.mark.parametrize("make", CASES, ids=lambda make: make.__name__)
def test_result_matches_numpy(make, version, launch):
    case = make()
    expected = np.asarray(case.expected(), np.float64)
    got = launch(case.kernel, case.grid, case.block, *case.args)
    np.testing.assert_allclose(got, expected, rtol=2e-5, atol=2e-5 * abs(expected).max() * (got.dtype.kind == "f"))


@pytest.mark.parametrize("make", CASES, ids=lambda make: make.__name__)
def test_every_candidate_matches_numpy(make, launch):
    case = make()
    expected = np.asarray(case.expected(), np.float64)
    launch(case.kernel, case.grid, case.block, *case.args)
    (overload,) = case.kernel.overloads.values()
    *_, candidates = overload._survey(overload._build.lowering.lowered)
    for number, mapping in enumerate(candidates):
        overload._impose(mapping, number % 2 == 0)
        got = launch(case.kernel, case.grid, case.block, *case.args)
        tolerance = 2e-5 * abs(expected).max() * (got.dtype.kind == "f")
        np.testing.assert_allclose(got, expected, rtol=2e-5, atol=tolerance, err_msg=mapping)
