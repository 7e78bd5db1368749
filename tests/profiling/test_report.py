"""A line that a report has to name ends in a comment, which says under what."""

import inspect
import pickle
import re

import numpy as np
import pytest
from cupola import cuda

N = 64
KINDS = ("heap", "local_arrays", "uncoalesced", "indirect")


def square(dtype=np.float32, order="C"):
    return np.ones((N, N), dtype, order)


def check(function, launch, *arguments, callees=(), **options):
    kernel = cuda.jit(function, **options)
    kernel[launch](*arguments)
    report = kernel.report()
    marked = {kind: set() for kind in KINDS}
    for each in (function, *callees):
        lines, first = inspect.getsourcelines(each)
        for number, text in enumerate(lines, first):
            for kind in text.partition("  # ")[2].split():
                marked[kind].add((__file__, number, text.strip()))
    assert {kind: {each[:3] for each in getattr(report, kind)} for kind in KINDS} == marked, str(report)
    for file, line, source in set().union(*marked.values()):
        assert f"{file}:{line}: " in str(report) and source in str(report)
    return report


@pytest.fixture(params=["memory", "off"])
def with_and_without_lines(request, monkeypatch):
    """The CPU device has kernels compiled with their lines only if it checks them."""
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", request.param)


def test_heap_temporaries(with_and_without_lines):
    def difference(a, b):
        return a - b  # heap

    def kernel(rows, out):
        i = cuda.grid(1)
        d = difference(rows[0], rows[1])
        small = rows[0, :2] * 2
        large = np.zeros(5000)  # heap
        large[i] = small[0]
        out[i] = d @ d + large[3]

    report = check(kernel, (1, 32), np.ones((2, 100)), np.zeros(32), callees=[difference])
    assert [each.bytes for each in report.heap] == [0, 40000] and pickle.loads(pickle.dumps(report)) == report


def test_local_arrays():
    def kernel(keys, out):
        i = cuda.grid(1)
        counts = cuda.local.array(100, np.int32)  # local_arrays
        pair = cuda.local.array(2, np.float64)
        counts[:] = 0
        pair[0], pair[1] = np.sin(out[i]), 2
        for key in keys:
            counts[key] += 1
        out[i] = counts[i] + pair[0] * pair[1]
        if i > 100:
            print(i, out[i])

    assert check(kernel, (1, 32), np.arange(50), np.zeros(32)).local_arrays[0].bytes == 400


def spilling(a, out):
    i = cuda.grid(1)
    values = cuda.local.array(24, np.float64)
    for j in range(24):
        values[j] = a[j, i]
    for r in range(a.shape[1]):
        for j in range(24):
            values[j] = values[j] * values[(j + 7) % 24] + r
    out[i] = values.sum()


def test_spills_add_up_to_the_assemblers_figures(with_and_without_lines):
    report = check(spilling, (1, 32), square(np.float64), np.zeros(32), max_registers=24)
    assert sum(each.bytes for each in report.spills) == report.spill_store_bytes + report.spill_load_bytes > 0
    assert {each.file for each in report.spills} == {__file__}
    assert "values[j] * values[(j + 7) % 24]" in str(report)
    assert check(spilling, (1, 32), square(np.float64), np.zeros(32)).spills == ()


def test_spills_are_those_that_a_newer_assembler_marks():
    def kernel(a, out):
        table, values = cuda.local.array(10, np.float32), cuda.local.array(24, np.float64)
        for j in range(10):
            table[j] = a[1, j]
        for j in range(24):
            values[j] = a[0, j]
        for _ in range(a.shape[0]):
            for j in range(24):
                values[j] += values[j] * values[(j + 7) % 24]
        out[0] = values.sum() + table[cuda.grid(1) % 10]

    compiled = cuda.jit(kernel, max_registers=24, lineinfo=True)
    compiled[1, 1](square(np.float64), np.zeros(1))
    (listing,) = compiled.inspect_sass().values()
    if "SpillRefill" not in listing:
        pytest.skip("needs a toolkit that marks spills")
    pieces = re.findall(r"(?s)test_report.py\", line (\d+)\n((?:(?!//## File).)*)", listing)
    marked = {int(line) for line, code in pieces if "SpillRefill" in code}
    assert {each.line for each in compiled.report().spills} == marked


def test_spills_without_the_disassembler(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    report = check(spilling, (1, 32), square(np.float64), np.zeros(32), max_registers=24)
    assert report.spills == () and "pip install nvidia-cuda-nvdisasm" in str(report)


@pytest.mark.parametrize("options", [{}, {"debug": True, "opt": False}, {"boundscheck": True}], ids=str)
def test_rows_and_columns(options):
    def kernel(a, b, c):
        i, j = cuda.grid(2)
        if i >= c.shape[0] or j >= c.shape[1]:
            return
        total = np.float32(0)
        for p in range(a.shape[1]):
            left = a[i, p]  # uncoalesced
            total += left * b[p, j]
        c[i, j] = total  # uncoalesced

    report = check(kernel, ((4, 4), (16, 16)), square(), square(), square(), **options)
    assert [each.bytes for each in report.uncoalesced] == [square().strides[0]] * 2
    assert "read a[i, p] 256 bytes apart" in str(report) and report.launch == ((4, 4, 1), (16, 16, 1))


def test_the_shapes_of_strided_accesses():
    def row_sum(a, i):
        total = 0.0
        for k in range(a.shape[1]):
            if a[0, k] < 0:
                break
            total += a[i, k]  # uncoalesced
        return total

    def kernel(a, flat, column, records, order, out, n):
        i = cuda.grid(1)
        out[i] = row_sum(a, i)
        out[i] += flat[i * n]  # uncoalesced
        out[i] += flat[2 * i + 1024]  # uncoalesced
        out[i] += column[i]  # uncoalesced
        out[i] += records[i].x  # uncoalesced
        out[i] += a[i].sum()  # uncoalesced
        out[i] += a[cuda.laneid, 3]  # uncoalesced
        out[i] += flat[order[i]]  # indirect
        cuda.atomic.add(a, (i, 5), 1)  # uncoalesced
        while i < N:
            a[i, 7] = 0  # uncoalesced
            if out[0] < 0:
                break
            i += cuda.gridsize(1)

    records = np.zeros(N, [("x", "f4"), ("rest", "f8", 4)])
    column = cuda.to_device(square())[:, 0]
    arguments = square(), square().ravel(), column, records, np.arange(N), np.zeros(N), N
    check(kernel, (2, 32), *arguments, callees=[row_sum])


def test_no_false_alarms_along_one_axis():
    def kernel(a, fortran, points, pairs, waves, order, out):
        i, lane = cuda.grid(1), cuda.threadIdx.x
        tile = cuda.shared.array((32, 32), np.float32)
        tile[lane, 0] = a[0, i] + a[0, 0] + a[cuda.blockIdx.x, 3] + a[1, N - 1 - i] + a[2, i // 4] + a[3, i ^ 1]
        cuda.syncthreads()
        total = tile[lane, 0] + fortran[i, 5] + a[4, (i + 3) % N] + a[order[0], i] + a[5, int(i * 0.5)]
        total += pairs[2 * i] + pairs[2 * i + 1] + abs(waves[i]) + a[6, max(i - 1, 0)]
        for axis in range(points.shape[1]):
            total += points[i, axis]
        for k in range(i, pairs.size, cuda.gridsize(1)):
            total += pairs[k]
        if lane == 0:
            a[i, 9] = total
        if i % 2 == 0:
            out[i] = total

    points, waves = np.ones((N, 3), np.float32), np.ones(N, np.complex128)
    arguments = square(), square(order="F"), points, np.ones(2 * N), waves, np.arange(N), np.zeros(N)
    report = check(kernel, (2, 32), *arguments)
    assert "uncoalesced" not in str(report) and "heap" not in str(report)


@pytest.mark.parametrize("block", [(32, 8), (16, 16), (8, 8), (4, 4), (5, 7), (1, 1)])
def test_no_false_alarms_along_two_axes(block):
    def kernel(a, out):
        j, i = cuda.grid(2)
        if 0 < i < a.shape[0] - 1 and 0 < j < a.shape[1] - 1:
            out[i, j] = a[i - 1, j] + a[i, j + 1] + a[i, 0] + a[0, j]

    check(kernel, ((5, 5), block), np.ones((37, 37), np.float32), np.ones((37, 37), np.float32))


def test_a_declared_signature_is_judged_by_its_launch():
    def kernel(a):
        a[cuda.grid(1), 0] = 0

    idle, launched = (cuda.jit("void(float32[:, ::1])")(kernel) for _ in range(2))
    launched[2, 32](np.ones((N, 1), np.float32))
    assert idle.report().uncoalesced and "in a typical launch" in str(idle.report())
    assert not launched.report().uncoalesced


@pytest.mark.parametrize(("setting", "cure"), [("always", "remapped"), ("auto", "expected"), ("off", None)])
def test_what_remapping_cures(monkeypatch, setting, cure):
    def kernel(a, b, out):
        i, j = cuda.grid(2)
        if i < out.shape[0] and j < out.shape[1]:
            x = a[i, j]  # uncoalesced
            y = b[i, j, 0]  # uncoalesced
            out[i, j] = x + y  # uncoalesced

    monkeypatch.setenv("CUPOLA_REMAP", setting)
    a = np.ones((256, 256), np.float32)
    report = check(kernel, ((16, 16), (16, 16)), a, np.ones((256, 256, 16), np.float32), a.copy())
    assert [each.cure for each in report.uncoalesced] == [cure, None, cure]
    assert ("cure" in str(report)) == (cure is not None)
