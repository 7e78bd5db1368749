"""Which kernels are remapped, what the report says of the others, and that a kernel cannot tell."""

import numpy as np
import pytest
from cupola import cuda


@pytest.fixture(autouse=True)
def always(monkeypatch):
    monkeypatch.setenv("CUPOLA_REMAP", "always")


def define(body, **options):
    source = "def kernel(a, b, n):\n    i = cuda.grid(1)\n    if i < n:\n"
    source += "".join(f"        {line}\n" for line in body.split("; "))
    scope = {"cuda": cuda, "np": np}
    exec(compile(source, "draft.py", "exec"), scope)
    return cuda.jit(scope["kernel"], **options), scope["kernel"]


def launch(kernel, n=200):
    a, b = cuda.to_device(np.arange(1000) % 7), cuda.to_device(np.arange(1000))
    kernel[4, 64](a, b, n)
    return b.copy_to_host()


@pytest.mark.parametrize(
    "body",
    [
        "b[i] += a[i + 1]",
        "b[2 * i] += 1; b[2 * i + 1] += b[2 * i]",
        "b[999 - i] *= a[a[i]]",
        "b[i // 8 * 8 + i % 8] += 1",
        "b[cuda.blockIdx.x * 100 + cuda.threadIdx.x] += cuda.gridDim.x",
        "for k in range(4): b[4 * i + k] += k",
        "for k in range(i, 1000, cuda.gridsize(1)): b[k] += i",
        "row = b[3 * i : 3 * i + 3]; b[3 * i] = len(row)",
        "b[0] = 1",
        "cuda.atomic.add(b, a[i], i)",
        "cuda.atomic.max(b, 0, i); cuda.atomic.max(b, 1, -i)",
        "b[i] = 0; cuda.atomic.add(b, i, 3)",
        "own = cuda.local.array(7, np.int64); own[:] = i; own[a[i]] = 1; b[i] = own.sum()",
        "b[i] = int(a[i] * 1.5)",
    ],
)
def test_threads_that_keep_to_themselves_are_remapped(body):
    (kernel, _), (written, _) = define(body), define(body, remap=False)
    np.testing.assert_array_equal(launch(kernel), launch(written))
    assert kernel.report().remapped is True, kernel.report().tuning
    assert written.report().remapped is False and "turned off" in str(written.report())


@pytest.mark.parametrize(
    "body, line, reason",
    [
        ("x = 1; b[i] = b[i + 1]", 5, "may read an item that another writes"),
        ("b[a[i]] += 1", 4, "may read an item"),
        ("b[0] += 1", 4, "may read an item"),
        ("b[i // 2] += 1", 4, "may read an item"),
        ("b[cuda.threadIdx.x] += 1", 4, "may read an item"),
        ("for k in range(5): b[3 * i + k] += k", 4, "may read an item"),
        ("b[0] = i", 4, "several threads may write one item"),
        ("b[i] = 1; b[i + 1] = 2", 5, "several threads may write one item"),
        ("if i == 0: b[0] = 0; cuda.atomic.add(b, 0, 1)", 5, "several threads may write one item"),
        ("a[i] = cuda.atomic.add(b, 0, 1)", 4, "the result of an atomic is used"),
        ("b[i] = 1; cuda.syncthreads()", 5, "barrier"),
        ("b[i] = cuda.shfl_sync(cuda.activemask(), i, 0)", 4, "warp"),
        ("b[i] = cuda.laneid", 4, "warp"),
        ("s = cuda.shared.array(64, np.int64); s[i % 64] = i; b[i] = s[i % 64]", 5, "shared memory"),
        ("b[i] = 1; cuda.threadfence()", 5, "orders its accesses"),
        ("if i < 0: print(i)", 4, "prints"),
        ("c = a if i % 2 else b; c[i] = 1", 5, "chooses among arrays"),
    ],
)
def test_the_report_names_the_line_that_prevents_it(body, line, reason):
    kernel, _ = define(body)
    launch(kernel, n=256)
    report = kernel.report()
    assert report.remapped is False
    assert f"draft.py:{line}: " in str(report) and reason in str(report)


def test_overlapping_arguments_run_as_written():
    kernel, _ = define("b[i] = a[i] + 1")
    both = cuda.to_device(np.arange(300))
    kernel[4, 64](both[100:], both[:200], 100)
    assert not kernel.report().remapped and "overlaps another argument" in str(kernel.report())
    np.testing.assert_array_equal(both.copy_to_host()[:100], np.arange(101, 201))
    launch(kernel)
    assert kernel.report().remapped


def test_an_overlap_of_the_one_array_that_a_flag_leaves_written():
    @cuda.jit
    def fill(a, b, c, d, writes_a):
        if writes_a:
            a[0] = b[0]
        for k in range(c.size):
            c[k] = d[k] + 1

    shared, chain = cuda.to_device(np.zeros(4)), cuda.to_device(np.zeros(102))
    fill[1, 1](shared, shared, cuda.device_array(100), chain[:100], False)
    fill[1, 1](shared, shared, chain[2:], chain[:100], False)
    np.testing.assert_array_equal(chain.copy_to_host(), np.arange(102) // 2)
    assert not fill.report().remapped


def test_an_axis_that_the_kernel_ignores_is_a_race_unless_it_has_one_thread():
    kernel, _ = define("b[i] += 1")
    kernel[4, (64, 2)](cuda.device_array(1), cuda.device_array(256), 256)
    assert not kernel.report().remapped


def test_an_index_may_run_into_the_next_row():
    @cuda.jit
    def grow(a, rounds):
        for _ in range(rounds):
            a[0, cuda.grid(1)] *= 2

    a = np.arange(64.0).reshape(8, 8)
    grow[2, 32](a, 3)
    np.testing.assert_array_equal(a.ravel(), 8 * np.arange(64.0))
    assert grow.report().remapped


def test_one_thread_keeps_the_order_of_its_loop():
    @cuda.jit
    def scatter(places, out):
        for i in range(cuda.grid(1), places.size, cuda.gridsize(1)):
            out[places[i]] = i

    places, out, wanted = np.arange(5000) % 7, np.zeros(7, np.int64), np.zeros(7, np.int64)
    scatter[1, 1](places, out)
    wanted[places] = np.arange(5000)
    np.testing.assert_array_equal(out, wanted)


def test_an_exception_names_its_logical_thread_and_ends_no_other():
    @cuda.jit
    def fill(out):
        i, j = cuda.grid(2)
        if i == 21 and j == 42:
            raise ValueError("here")
        out[i, j] = 1

    out = cuda.to_device(np.zeros((64, 64)))
    with pytest.raises(ValueError):
        fill[(4, 8), (16, 8)](out)
    assert fill.report().remapped
    fill.overloads[fill.signatures[0]]._impose("y=8x4x1,x=4x1x2", True)
    out[:] = 0
    with pytest.raises(ValueError, match=r"tid=\[5, 2, 0\] ctaid=\[1, 5, 0\]"):
        fill[(4, 8), (16, 8)](out)
    assert np.argwhere(out.copy_to_host() == 0).tolist() == [[21, 42]]


def test_records_of_random_states_belong_to_their_threads():
    from cupola.cuda.random import create_xoroshiro128p_states, xoroshiro128p_uniform_float32

    def draw(states, out):
        i = cuda.grid(1)
        for _ in range(9):
            out[i] += xoroshiro128p_uniform_float32(states, i)

    kernels, outs = [cuda.jit(draw), cuda.jit(draw, remap=False)], [np.zeros(256), np.zeros(256)]
    for kernel, out in zip(kernels, outs, strict=True):
        kernel[4, 64](create_xoroshiro128p_states(256, seed=1), out)
    np.testing.assert_array_equal(*outs)
    assert kernels[0].report().remapped, kernels[0].report().tuning


def test_sizes_flags_and_integers_may_change_from_launch_to_launch():
    @cuda.jit
    def step(a, count, amount, subtracts):
        i = cuda.grid(1)
        if i < count:
            a[i] += -amount * cuda.gridDim.x if subtracts else amount

    a, wanted = cuda.to_device(np.zeros(4000, np.int64)), np.zeros(4000, np.int64)
    for turn in range(40):
        blocks, count, subtracts = 33 + turn % 5, 1500 + 31 * turn, turn % 3 == 0
        step[blocks, 64](a[: 3000 + turn], count, turn, subtracts)
        wanted[: min(count, blocks * 64)] += -turn * blocks if subtracts else turn
        assert step.report().remapped
    np.testing.assert_array_equal(a.copy_to_host(), wanted)


@pytest.mark.parametrize("grid, block", [(1, 2048), ((1, 70_000), 1), (1, (1, 1, 128)), (0, 32)])
def test_a_launch_that_the_device_refuses_stays_refused(grid, block):
    kernel, _ = define("b[i] = 1")
    with pytest.raises((cuda.cudadrv.driver.CudaAPIError, ValueError)):
        kernel[grid, block](cuda.device_array(1), cuda.device_array(4096), 1)


def test_bad_settings_are_named(monkeypatch):
    with pytest.raises(TypeError, match="remap must be True or False"):
        define("b[i] = 1", remap="never")
    monkeypatch.setenv("CUPOLA_REMAP", "sometimes")
    with pytest.raises(ValueError, match="CUPOLA_REMAP must be auto, off or always, not 'sometimes'"):
        launch(define("b[i] = 1")[0])
    monkeypatch.setenv("CUPOLA_REMAP", " Off\r")
    kernel, _ = define("b[i] = 1")
    launch(kernel)
    assert kernel.report().tuning == ("remapping is turned off",)


def test_the_tuned_version_can_be_inspected():
    kernel, _ = define("b[i] = a[i]")
    launch(kernel)
    (signature,) = kernel.signatures
    assert ".maxntid" in kernel.inspect_tuned(signature) and ".maxntid" not in kernel.inspect_asm(signature)
    assert "kernel.threads" in kernel.inspect_tuned(signature, "name-threads")
