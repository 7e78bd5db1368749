"""What a function with a signature reads from Python, it reads when it is declared."""

import types

import numpy as np
from cupola import cuda


def test_everything_that_it_reads_is_kept(evaluate):
    settings, table, names = types.SimpleNamespace(inner=types.SimpleNamespace(gain=1.0)), np.ones(2), {"a": 1.0}
    pair, items, gain = (np.ones(1), 2), [1.0, 1.0], 1.0
    helper = cuda.jit(lambda: gain, device=True)

    def reads(i):
        def nested():
            return gain

        return settings.inner.gain + table[i] + names["a"] + pair[0][i] + items[i] + helper() + nested()

    declared, ufunc = cuda.jit("f8(i8)", device=True)(reads), cuda.vectorize(["f8(i8)"])(reads)
    settings.inner.gain = table[0] = names["a"] = pair[0][0] = items[0] = gain = 2.0
    assert evaluate(lambda i: (declared(i), ufunc(i), helper(), table[i]), 0) == (7, 7, 2, 2)
    assert ufunc(0) == 7
    declared.recompile()
    assert evaluate(lambda i: declared(i), 0) == 14


def test_a_callee_may_be_defined_later(evaluate):
    gain = 3

    @cuda.jit("i8(i8)", device=True)
    def first(n):
        return gain if n == 0 else second(n - 1)

    gain = 4

    @cuda.jit("i8(i8)", device=True)
    def second(n):
        return gain * first(n)

    gain = 5
    assert evaluate(lambda n: first(n), 2) == 48


def test_a_helper_has_one_shared_array_whoever_calls_it(evaluate):
    slot = cuda.jit(lambda: cuda.shared.array(1, np.int64), device=True)

    @cuda.jit("void(i8)", device=True)
    def put(value):
        slot()[0] = value

    assert evaluate(lambda: (put(5), slot()[0])[1]) == 5
