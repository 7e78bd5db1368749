"""`numpy_rules=True` beyond the operators, which `judges types` tries. NumPy runs the same functions."""

import math

import numpy as np
import pytest
from cupola import cuda, errors
from cupola.cuda import random

pytestmark = pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.0.0", reason="the rules are NumPy 2's")

EXPRESSIONS = """
sum(a); math.prod(a); sum((a[0], a[1])); sum(x for x in a); a.sum(); f.mean() * 2.0; np.clip(a[0], 0, 150) + 200
np.array([1.0, f[0]])[0]; divmod(a[0], 7)[0] * 10; max(a[0], 3) * 2; np.where(True, f[0], 1.0); np.dot(a, a)
np.exp(a[0] // 100); math.floor(f[0]) * f[0]; f.sum() / len(f); np.arange(3)[1] * f[0]; f[0].item() * f[0]; -a[0]
f[0] ** 0.5; math.sqrt(2) * f[0]; f[0] * TAPS[1]; (cuda.float32x2(f) * 0.1).x; np.clip(f, 1.75, 3)[0]
"""
TAPS = 0.25, 0.5


def launch(function, *args):
    @cuda.jit(numpy_rules=True)
    def kernel(out, *args):
        result = function(*args)
        out[0], out[1] = result, np.array((result,)).itemsize

    kernel[1, 1](out := np.zeros(2), *args)
    return out


@pytest.mark.parametrize("expression", [each.strip() for each in EXPRESSIONS.strip().replace("\n", ";").split(";")])
def test_values_and_widths(expression):
    function = eval(f"lambda a, f: {expression}", globals() | {"math": math})
    given = np.array([200, 100], "u1"), np.array([1.5, 2], "f4")
    with np.errstate(over="ignore"):
        wanted = function(*given)
    assert launch(function, *given) == pytest.approx([float(wanted), np.array(wanted).itemsize], rel=1e-3)


def fnv(data, seed):
    h = seed
    for word in data:
        h = (h ^ word) * 16777619
    return h


def test_a_python_integer_yields_round_a_loop_unless_it_does_not_fit():
    data = np.arange(5, dtype="u4")
    with np.errstate(over="ignore"):
        assert launch(fnv, data, 2166136261).tolist() == [fnv(data, 2166136261), 4]
    with pytest.raises(OverflowError, match="-1 is out of bounds for uint32"):
        launch(fnv, data, -1)
    with pytest.raises(errors.TypingError, match="300 is out of bounds for uint8"):
        launch(lambda a: a[0] + 300, np.zeros(1, "u1"))


def test_a_join_loses_no_value():
    def choose(a, n):
        found = -1
        if a[0]:
            found = a[0]
        index = n
        if a[0]:
            index = np.int8(a[0])
        return found + index

    assert launch(choose, np.zeros(1, "u1"), 1000)[0] == 999


def test_a_numpy_argument_does_not_yield():
    def scale(f, k):
        return f[0] * k

    assert [launch(scale, np.ones(1, "f4"), k)[1] for k in (0.1, np.float64(0.1))] == [4, 8]


def test_random_numbers_are_the_same():
    def draw(out, states):
        out[0], out[1] = (
            random.xoroshiro128p_uniform_float32(states, 0),
            random.xoroshiro128p_uniform_float64(states, 0),
        )
        out[2], out[3] = random.xoroshiro128p_normal_float32(states, 0), random.xoroshiro128p_normal_float64(states, 0)

    outs = np.zeros((2, 4))
    for out, rules in zip(outs, (False, True), strict=True):
        cuda.jit(draw, numpy_rules=rules)[1, 1](out, random.create_xoroshiro128p_states(1, 7))
    assert (outs[0] == outs[1]).all()
