"""Long kernels that divide are assembled as whole programs."""

import math

import numpy as np
import pytest
from cupola import cuda
from cupola.core import Linker, LinkerOptions, ObjectCode

WEIGHTS = np.arange(1.0, 25.0)


def continued_fractions(a, out):
    staged = cuda.shared.array(32, np.float64)
    i = cuda.grid(1)
    assert a[0, i] > 0, 'a "quoted" \\ message'
    total = 0.0
    for k in range(a.shape[0]):
        for j in range(12):
            total = a[k, i] / math.sqrt(total + WEIGHTS[(j + k) % 24])
    staged[i] = total
    cuda.syncthreads()
    out[i] = staged[31 - i]


@pytest.mark.parametrize("options", [{}, {"lineinfo": True}, {"max_registers": 32}, {"launch_bounds": 64}])
def test_results_and_errors(options, launch):
    # Options for the assembler make the CPU device load the assembled code too.
    kernel = cuda.jit(ptxas_options="-O3", **options)(continued_fractions)
    a, total = np.random.default_rng(0).random((5, 32)) + 1, np.zeros(32)
    for k, j in np.ndindex(5, 12):
        total = a[k] / np.sqrt(total + WEIGHTS[(j + k) % 24])
    np.testing.assert_allclose(launch(kernel, 1, 32, a, np.zeros(32)), total[::-1], rtol=1e-14)
    with pytest.raises(AssertionError, match=r'a "quoted" \\ message'):
        launch(kernel, 1, 32, -a, np.zeros(32))


@pytest.mark.parametrize("cc", [(7, 5), (9, 0), (9, 0, "a"), (12, 0)])
def test_the_assemblers_routines_are_internal(cc):
    signature, internal = "void(float64[:, ::1], float64[::1])", b"$__internal_"
    ptx = cuda.compile_ptx(continued_fractions, signature, cc=cc)[0]
    options = LinkerOptions(arch="sm_" + "".join(map(str, cc)))
    assert internal not in Linker(ObjectCode.from_ptx(ptx.encode()), options=options).link("cubin").code
    assert internal in cuda.compile_cubin(continued_fractions, signature, cc=cc)
