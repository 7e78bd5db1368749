"""Arrays that a kernel makes keep their values for as long as NumPy's do, and give their memory back."""

import math

import numpy as np
import pytest
from cupola import cuda, errors, types
from cupola.extending import register_jitable


@register_jitable
def stepped(x, by):
    return x[::-1] + by


@register_jitable
def repeated(x, count):
    for _ in range(count):
        x = stepped(x, 1.0)
    return x


def history(a):
    first = second = third = np.zeros(len(a))
    for k in range(7):
        first, second, third = a * k, first, second[::-1]
    return first, second, third


def fixed_history(a):
    first = second = np.zeros(3)
    kept = first[1:]
    for k in range(7):
        first, second = np.full(3, a[0] + k), first
        kept = second[:2] if k == 2 else kept
    return first, second, kept


def swapped(a):
    x, y = np.zeros(3), np.ones(3)
    for k in range(5):
        x += y * a[k % 3]
        x, y = y, x
    return x, y


def aliased(a):
    x = start = np.ones(3)
    for k in range(4):
        x += 1
        if a[0] > k:
            x = x * 2
    return x, start


def through_calls(a):
    x = y = a
    for k in range(4):
        x, y = repeated(x, k), x
    return x, y


def iterators(a):
    previous, total = iter(a), 0.0
    for _ in range(3):
        current = iter(a)
        total = 10 * total + next(current) + next(previous)
        previous = current
    return total


@register_jitable
def two_loops(items):
    total = 0.0
    for p, _ in items:
        total += p
        break
    for p, _ in items:
        total += 10 * p
    return total


def iterators_keep_their_place(a):
    flat, pair = a.flat, (zip(a, a), 1)  # noqa: B905
    for _ in flat:
        break
    for _ in pair[0]:
        break
    return sum(flat), flat[0], two_loops(pair[0]), two_loops(zip(a, a))  # noqa: B905


@pytest.mark.parametrize("size", [3, 40])
@pytest.mark.parametrize(
    "function", [history, fixed_history, swapped, aliased, through_calls, iterators, iterators_keep_their_place]
)
def test_arrays_and_iterators_carried_round_a_loop(agrees, function, size):
    agrees(function, np.arange(2.0, 2 + size))


OPTIONS = [{}, {"opt": False}]


@pytest.mark.parametrize("options", OPTIONS)
def test_a_long_loop_holds_only_what_it_carries(options):
    @cuda.jit(**options)
    def kernel(a, steps):
        x, before = a.copy(), a
        for _ in range(steps):
            x, before = stepped(x, 1.0), x
        a[:] = x + before

    a = np.zeros(20_000)  # 200 of these are four times the heap.
    kernel[1, 1](a, 200)
    assert (a == 399).all()


def test_temporaries_that_are_done_with_make_room():
    source = "def kernel(a):\n" + "    a[0] = (a + 1).max()\n" * 12
    exec(source, scope := {})
    a = np.zeros(125_000)
    cuda.jit(scope["kernel"])[1, 1](a)
    assert a[0] == 12


@cuda.jit(device=True)
def descend(row, depth):
    held = row + depth
    if depth == 0:
        raise ValueError("the bottom")
    return (descend(row, depth - 1) if depth > 0 else 0.0) + held[-1]


@pytest.mark.parametrize("options", OPTIONS)
def test_a_raise_frees_what_every_caller_holds(options):
    @cuda.jit(**options)
    def kernel(a, depth):
        held = a + 1
        a[0] = descend(a, depth) + held[1]

    a = cuda.to_device(np.zeros(100_000))
    for _ in range(12):
        with pytest.raises(ValueError, match="the bottom"):
            kernel[1, 1](a, 2)
    kernel[1, 1](a, -1)
    assert a[0] == 0


def test_an_address_keeps_its_array():
    pointer = types.CPointer(types.float64)

    @cuda.jit
    def kernel(a):
        address = (a + 1).ctypes.data
        other = a + 2
        a[0], a[1] = pointer(address)[5], other[5]

    a = np.zeros(100)
    kernel[1, 1](a)
    assert a[:2].tolist() == [1, 2]


def with_scalars(positions, out):
    i = cuda.grid(1)
    x = y = z = 0.0
    for j in range(len(positions)):
        dx, dy, dz = (
            positions[j, 0] - positions[i, 0],
            positions[j, 1] - positions[i, 1],
            positions[j, 2] - positions[i, 2],
        )
        pull = 1 / math.sqrt(dx * dx + dy * dy + dz * dz + 0.1) ** 3
        x, y, z = x + dx * pull, y + dy * pull, z + dz * pull
    out[i] = x, y, z


def in_place(positions, out):
    i = cuda.grid(1)
    total = np.zeros(3)
    for j in range(len(positions)):
        d = positions[j] - positions[i]
        total += d * (1 / math.sqrt((d * d).sum() + 0.1) ** 3)
    out[i] = total


def rebound(positions, out):
    i = cuda.grid(1)
    total = np.zeros_like(positions[i])
    for other in positions:
        d = other - positions[i]
        pull = d * (1 / math.sqrt(np.sum(d**2) + 0.1) ** 3)
        total = total + pull
    out[i] = total


@pytest.mark.parametrize("function", [in_place, rebound])
def test_three_items_live_in_registers(function, monkeypatch):
    def run(function):
        kernel, out = cuda.jit(function), np.zeros((256, 3))
        kernel[1, 256](np.random.default_rng(0).random((256, 3)), out)
        return out, kernel.inspect_asm(kernel.signatures[0])

    (ours, ptx), (wanted, _) = run(function), run(with_scalars)
    np.testing.assert_allclose(ours, wanted, rtol=1e-10)
    assert "malloc" not in ptx and ".local" not in ptx
    monkeypatch.setenv("CUPOLA_SPECIALIZE", "0")
    assert (run(function)[0] == ours).all()


def changed_factor(a):
    product = a * a
    a[0] = 100
    return product + a


def factor_is_target(a):
    a += a[::-1] * 2.0
    a -= a[0] * a
    return (a[:, None] * a).sum(), (a * 2.0).sum(), a[:1] * a + a * a


@pytest.mark.parametrize("function", [changed_factor, factor_is_target])
def test_a_product_has_the_values_of_its_own_time(agrees, function):
    agrees(function, np.arange(1.0, 6))


def test_an_iterator_over_mixed_values_is_not_restarted():
    @cuda.jit
    def kernel(out):
        items = enumerate((1, 2.0))
        for i, item in items:
            out[i] += item
        for i, item in items:
            out[i] += item

    with pytest.raises(errors.TypingError, match="cannot keep its place"):
        kernel[1, 1](np.zeros(2))
