"""An index does not wrap round into its array, however far out it is."""

import numpy as np
import pytest
from cupola import core, cuda

pytestmark = [pytest.mark.cpu, pytest.mark.filterwarnings("ignore:Grid size", "ignore:Host array")]

FAR = [2**29, 2**32, 2**32 + 1, -(2**32), 2**40, 2**59, 2**61, 2**62, -(2**62), -(2**63)]


@pytest.fixture(autouse=True)
def checked(monkeypatch):
    monkeypatch.delenv("CUPOLA_CPU_CHECKS", raising=False)


def marker(space, index, **options):
    """A kernel that marks one item of a 4 x 4 array."""

    @cuda.jit(**options)
    def mark(out, i, j):
        if space == "global":
            a = out
        else:
            a = cuda.shared.array((4, 4), np.float64) if space == "shared" else cuda.local.array((4, 4), np.float64)
            a[:] = 0
        index(a, i, j)
        if space != "global":
            out[:] = a

    return mark


def row(a, i, j):
    a[i * j, 0] = 9


def column(a, i, j):
    a[0, i * j] = 9


def unsigned(a, i, j):
    a[0][np.uint64(i * j)] = 9


def strided(a, i, j):
    a[:, 0][i * j] = 9


def atomic(a, i, j):
    cuda.atomic.add(a, (0, i * j), 9)


def factors(index):
    """Both are small, if they can be."""
    return (index >> 20, 2**20) if index % 2**20 == 0 else (index, 1)


@pytest.mark.parametrize("space", ["global", "shared", "local"])
@pytest.mark.parametrize("index", [row, column, unsigned, strided, atomic])
def test_an_argument(space, index):
    mark, out = marker(space, cuda.jit(device=True)(index)), np.zeros((4, 4))
    mark[1, 1](out, 0, 1)
    assert out[0, 0] == 9
    for far in FAR:
        with pytest.raises(core.CUDAError, match="out-of-bounds"):
            mark[1, 1](out, *factors(far))


@pytest.mark.parametrize("space", ["global", "shared", "local"])
@pytest.mark.parametrize("far", [2**32, -(2**32), 2**61])
def test_a_constant(space, far):
    @cuda.jit(device=True)
    def index(a, i, j):
        a[0, far] = 9

    with pytest.raises(core.CUDAError, match="out-of-bounds"):
        marker(space, index)[1, 1](np.zeros((4, 4)), 0, 0)


@pytest.mark.parametrize("how", [{"lineinfo": True}, {"opt": False}, {"remap": "always"}])
@pytest.mark.parametrize("dtype", [np.uint32, np.int64, np.uint64])
def test_an_index_from_memory(how, dtype, monkeypatch):
    monkeypatch.setenv("CUPOLA_REMAP", how.get("remap", "auto"))

    @cuda.jit(**{name: value for name, value in how.items() if name != "remap"})
    def gather(a, indices, out):
        i = cuda.grid(1)
        if i < out.size:
            out[i] = a[indices[i] * 2]

    indices, out = np.ones(64, dtype), np.zeros(64)
    gather[1, 64](np.arange(4.0), indices, out)
    assert (out == 2).all()
    indices[40] = 2**31
    with pytest.raises(core.CUDAError, match="out-of-bounds"):
        gather[1, 64](np.arange(4.0), indices, out)


def test_the_code_for_a_gpu_is_as_without_checks(monkeypatch):
    def ptx():
        kernel = marker("local", cuda.jit(device=True)(row), lineinfo=True)
        kernel[1, 1](np.zeros((4, 4)), 1, 1)
        return [line.partition("//")[0].strip() for line in kernel.inspect_asm(kernel.signatures[0]).splitlines()]

    checked = ptx()
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "off")
    assert checked == ptx()
