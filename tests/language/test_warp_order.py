"""Lanes of a warp that talk through memory with no barrier get what they do under Numba-CUDA on a GPU."""

import numpy as np
import pytest
from cupola import core, cuda

VALUES = np.arange(1, 65, dtype=np.int32) ** 2


def unrolled_sum(s, t):
    if t < 32:
        s[t] += s[t + 32]
        s[t] += s[t + 16]
        s[t] += s[t + 8]
        s[t] += s[t + 4]
        s[t] += s[t + 2]
        s[t] += s[t + 1]
    return s[0] if t < 32 else 0


def halving_sum(s, t):
    k = 32
    while k > 0:
        if t < k:
            s[t] += s[t + k]
        k //= 2
    return s[t] if t == 0 else 0


def listed_sum(s, t):
    if t < 32:
        for k in (32, 16, 8, 4, 2, 1):
            s[t] = s[t] + s[t + k]
    return s[t] if t == 0 else 0


def scan(s, t):
    lane = t % 32
    for step in range(5):
        if lane >= 1 << step:
            s[t] += s[t - (1 << step)]
    return s[t]


def scan_with_one_barrier_a_step(s, t):
    k = 1
    while k < 32:
        if t & 31 >= k:
            s[t] += s[t - k]
        cuda.syncthreads()
        k *= 2
    return s[t]


def rotate(s, t):
    if t < 32:
        for k in range(8):
            s[t + k] += t
    cuda.syncwarp()
    return s[t] if t < 32 else 0


def neighbour(s, t):
    s[t] = 2 * t
    return s[t + 1] if t % 32 < 31 else 0


def butterfly(s, t):
    for k in (1, 2, 4, 8, 16):
        s[t] += s[t ^ k]
    return s[t]


def broadcast(s, t):
    if t % 32 == 7:
        s[t // 32] = t
    return s[t // 32]


def atomic_sum(s, t):
    cuda.atomic.add(s, t // 32, t)
    return s[t // 32]


LANES = np.arange(64)
SCANS = VALUES.reshape(2, 32).cumsum(axis=1).ravel()
ANYWHERE = {
    unrolled_sum: np.where(LANES < 32, VALUES.sum(), 0),
    halving_sum: np.where(LANES == 0, VALUES.sum(), 0),
    listed_sum: np.where(LANES == 0, VALUES.sum(), 0),
    scan: SCANS,
    scan_with_one_barrier_a_step: SCANS,
    rotate: np.where(LANES < 32, VALUES + np.convolve(LANES, np.ones(8, int))[:64], 0),
    neighbour: np.where(LANES % 32 < 31, 2 * LANES + 2, 0),
}
IN_SHARED_MEMORY = {
    butterfly: VALUES.reshape(2, 32).sum(axis=1).repeat(32),
    broadcast: np.repeat([7, 39], 32),
    atomic_sum: (VALUES[:2] + LANES.reshape(2, 32).sum(axis=1)).repeat(32),
}


def run(function, space, **options):
    device = cuda.jit(function, device=True, forceinline=True)

    @cuda.jit(**options)
    def kernel(a, out):
        t = cuda.threadIdx.x
        s = a if space == "global" else cuda.shared.array(64 if space == "shared" else 0, np.int32)
        s[t] = a[t]
        cuda.syncthreads()
        out[t] = device(s, t)

    out = np.zeros(64, np.int32)
    kernel[1, 64, 0, 256](VALUES.copy(), out)
    return out


@pytest.mark.parametrize("options", [{}, {"opt": False}, {"boundscheck": True}])
@pytest.mark.parametrize(
    ("function", "space"),
    [(f, space) for f in ANYWHERE for space in ("shared", "dynamic", "global")]
    + [(f, "shared") for f in IN_SHARED_MEMORY],
)
def test_a_warp_moves_in_step(function, space, options):
    np.testing.assert_array_equal(run(function, space, **options), (ANYWHERE | IN_SHARED_MEMORY)[function])


@pytest.mark.cpu
def test_a_search_for_races_still_finds_them(monkeypatch):
    monkeypatch.setenv("CUPOLA_CPU_CHECKS", "race")
    with pytest.raises(core.CUDAError, match="data race"):
        run(unrolled_sum, "shared")


def sum_with_barriers(a):
    s, t = cuda.shared.array(64, np.float32), cuda.threadIdx.x
    s[t] = a[t, 0]
    k = 32
    while k > 0:
        cuda.syncthreads()
        if t < k:
            s[t] += s[t + k]
        k //= 2
    cuda.syncthreads()
    a[t, 0] = s[0]


def own_items(a):
    s, t = cuda.shared.array((64, 4), np.float32), cuda.threadIdx.x
    s[t, 0] = a[t, 0]
    s[t, 1] = s[t, 0] + a[t, 1]
    for j in range(1, a.shape[1]):
        a[t, j] += a[t, j - 1] + s[t, 1]


def own_column(a):
    t = cuda.grid(1)
    for j in range(1, a.shape[0]):
        a[j, t] += a[j - 1, t]


@pytest.mark.parametrize("function", [sum_with_barriers, own_items, own_column])
def test_other_accesses_stay_free_to_move(function):
    assert "volatile" not in cuda.compile_ptx(function, "void(float32[:, ::1])")[0]
