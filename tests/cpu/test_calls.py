"""A report names the calls that led to the fault."""

import inspect
import re

import numpy as np
import pytest
from cupola import core, cuda

pytestmark = [pytest.mark.cpu, pytest.mark.filterwarnings("ignore:Grid size", "ignore:Host array")]

LINES = [line.strip() for line in inspect.getsource(inspect.getmodule(lambda: None)).splitlines()]


def quoted(kernel, *arguments):
    """The source lines in the report, each of which must stand at the number that it is given."""
    with pytest.raises(core.CUDAError) as caught:
        kernel[1, 4](*arguments)
    places = re.findall(r"test_calls\.py:(\d+)\n    (.*)", str(caught.value))
    assert all(LINES[int(number) - 1] == code for number, code in places)
    return [code for _, code in places]


@pytest.mark.usefixtures("each_tier")
@pytest.mark.parametrize("inner", ["always", "never"])
@pytest.mark.parametrize("outer", ["always", "never"])
def test_device_functions(inner, outer):
    @cuda.jit(device=True, inline=inner)
    def get(a, i):
        return a[i]

    @cuda.jit(device=True, inline=outer)
    def twice(a, i):
        return 2 * get(a, i)

    @cuda.jit(opt=inner == outer == "always")  # Without optimising, only what has to be is inlined.
    def kernel(a, out, step):
        i = cuda.grid(1)
        out[i] = twice(a, i)
        out[i] += twice(a, i + step)

    got = quoted(kernel, np.ones(4), np.ones(4), 1)
    assert got == ["return a[i]", "return 2 * get(a, i)", "out[i] += twice(a, i + step)"]


@cuda.jit("float64(float64[::1], int64)", device=True)
def descend(a, i):
    if a[i] > 0:
        return 1 / (1 + descend(a, i + 1))
    return 0.0


def test_deep_recursion_shows_both_ends():
    @cuda.jit
    def kernel(a, out):
        out[0] = descend(a, 0)

    got = quoted(kernel, np.ones(100), np.ones(1))
    assert (got[0], got[-1]) == ("if a[i] > 0:", "out[0] = descend(a, 0)")
    assert set(got[1:-1]) == {"return 1 / (1 + descend(a, i + 1))"}
    assert len(got) < 20
