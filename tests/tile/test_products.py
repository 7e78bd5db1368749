"""Products in loops, on both paths, judged by NumPy and by the assembler. Small whole numbers make them exact."""

from pathlib import Path

import cupola.tile as ct
import ml_dtypes
import numpy as np
import pytest
from cupola import cuda

Size = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO
SUMS = {"int8": "int32", "uint8": "int32", "float64": "float64"}
FORMATS = "float16 bfloat16 float32 tfloat32 float64 float8_e4m3fn float8_e5m2 int8 uint8".split()


def product(a, b, c, TM: Size, TN: Size, TK: Size, FORMAT: ct.Constant):
    total = ct.zeros((TM, TN), c.dtype)
    for k in range(ct.cdiv(a.shape[1], TK)):
        left = ct.load(a, (ct.bid(0), k), (TM, TK), padding_mode=ZERO)
        right = ct.load(b, (k, ct.bid(1)), (TK, TN), padding_mode=ZERO)
        total = ct.mma(left.astype(FORMAT), right.astype(FORMAT), total)
    ct.store(c, (ct.bid(0), ct.bid(1)), total)


def multiply(name="float16", sizes=(144, 272, 208), tiles=(128, 128, 64), orders="CC", **hints):
    """Checks the result, and returns the kernel."""
    (m, n, k), random = sizes, np.random.default_rng(1)
    dtype = np.float32 if name == "tfloat32" else getattr(ml_dtypes, name, name)
    a, b = (random.integers(0 if name == "uint8" else -3, 4, shape) for shape in ((m, k), (k, n)))
    left, right = (
        cuda.to_device(np.asarray(x.astype(dtype), order=order)) for x, order in zip((a, b), orders, strict=True)
    )
    c, kernel = cuda.device_array((m, n), SUMS.get(name, "float32")), ct.kernel(product, **hints)
    ct.launch(0, (ct.cdiv(m, tiles[0]), ct.cdiv(n, tiles[1])), kernel, (left, right, c, *tiles, getattr(ct, name)))
    np.testing.assert_array_equal(c.copy_to_host(), a @ b)
    return kernel


def ptx_of(kernel):
    return "".join(kernel.inspect_asm().values())


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format(name, portable):
    multiply(name, tiles=(64, 64, 32), orders="CF", portable=portable)


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize("orders", ["CC", "FC", "FF"])
@pytest.mark.parametrize("name", ["bfloat16", "tfloat32", "int8"])
def test_transposed_operands(name, orders, portable):
    multiply(name, tiles=(128, 64, 32), orders=orders, portable=portable)


@pytest.mark.parametrize("sizes", [(1, 1, 1), (67, 129, 33), (130, 70, 258), (64, 64, 0)])
def test_odd_sizes(sizes):
    multiply(sizes=sizes, tiles=(64, 64, 32))


@pytest.mark.parametrize("tiles", [(128, 256, 64), (256, 128, 64), (64, 256, 128), (16, 8, 16), (4, 4, 2)])
def test_shapes_of_tiles(tiles):
    multiply(tiles=tiles, sizes=(2 * tiles[0] + 8, 3 * tiles[1], 9 * tiles[2]))


def test_more_blocks_than_run_at_once(on_gpu):
    multiply(sizes=(4096 if on_gpu else 640, 2048 if on_gpu else 384, 80))


@pytest.mark.skipif("cuda.get_current_device().compute_capability != (9, 0)", reason="needs sm_90")
def test_the_instructions_of_each_path(monkeypatch):
    special, portable = ptx_of(multiply()), ptx_of(multiply(portable=True))
    assert "wgmma.mma_async" in special and "cp.async.bulk.tensor" in special
    assert "mma.sync" in portable and "cp.async.cg" in portable and "wgmma" not in portable
    monkeypatch.setenv("CUPOLA_TILE_PATH", "portable")
    assert "wgmma" not in ptx_of(multiply())


def chain(q, k, v, out, rounds, T: Size, REUSES: ct.Constant[bool], GROWS: ct.Constant[bool]):
    queries, total = ct.load(q, (ct.bid(0), 0), (128, 64)), ct.zeros((128, 64), ct.float32)
    for j in range(ct.bid(0) % 4 if GROWS else rounds):
        keys = ct.load(k, (j, 0), (T, 64))
        scores = ct.mma(queries, keys.transpose(), ct.zeros((128, T), ct.float32))
        chosen = ct.where(scores == ct.max(scores, 1, keepdims=True), 1, 0).astype(q.dtype)
        total = ct.mma(chosen, keys if REUSES else ct.load(v, (j, 0), (T, 64)), -total)
    ct.store(out, (ct.bid(0), 0), total)


@pytest.mark.parametrize(
    ("rounds", "length", "reuses", "grows"),
    [
        (0, 128, False, False),
        (1, 64, False, False),
        (9, 128, False, False),
        (5, 64, True, False),
        (3, 128, False, True),
    ],
)
def test_a_product_that_feeds_another(rounds, length, reuses, grows, on_gpu):
    blocks, random = 300 if on_gpu else 7, np.random.default_rng(2)
    q, k, v = (random.integers(-3, 4, (rows, 64)).astype("f4") for rows in (128 * blocks, 9 * length, 9 * length))
    out, expected = np.ones_like(q), np.zeros_like(q)
    factors = [cuda.to_device(each.astype("f2")) for each in (q, k, v)]
    ct.launch(0, (blocks,), ct.kernel(chain), (*factors, out, rounds, length, reuses, grows))
    for j in range(rounds):
        part, goes_on = slice(j * length, (j + 1) * length), (np.arange(len(q)) // 128 % 4 > j) | (not grows)
        scores = q @ k[part].T
        expected[goes_on] = ((scores == scores.max(1, keepdims=True)) @ (k if reuses else v)[part] - expected)[goes_on]
    np.testing.assert_array_equal(out, expected)


@pytest.mark.gpu
def test_the_cpu_device_rounds_nearly_as_the_gpu_does(run_python, tmp_path):
    script = f"""
        import os, sys, ml_dtypes, numpy as np, cupola.tile as ct
        sys.path.insert(0, {str(Path(__file__).parent)!r})
        from test_products import product

        a, b = np.random.default_rng(0).uniform(0.5, 1, (2, 128, 128))
        results = {{}}
        for name in "float16", "bfloat16", "tfloat32", "float8_e4m3fn":
            x, y = (each.astype("f4" if name == "tfloat32" else getattr(ml_dtypes, name, name)) for each in (a, b))
            results[name] = np.zeros((128, 128), "f4")
            ct.launch(0, (1, 1), ct.kernel(product), (x, y.T, results[name], 128, 128, 64, getattr(ct, name)))
        np.savez(os.environ["CUPOLA_DEVICE"], **results)
    """
    for device in "cpu", "gpu":
        run_python(script=script, CUPOLA_DEVICE=device)
    ours, theirs = np.load(tmp_path / "cpu.npz"), np.load(tmp_path / "gpu.npz")
    for name in theirs:
        np.testing.assert_allclose(ours[name], theirs[name], rtol=2**-9 if "float8" in name else 2**-18, err_msg=name)


def test_tiles_that_the_gpu_cannot_hold():
    with pytest.raises(ct.TileUnsupportedFeatureError, match=r"(?s)too large.*total = ct\.mma"):
        multiply(tiles=(512, 512, 64))
    with pytest.raises(ct.TileUnsupportedFeatureError, match=r"(?s)shared memory.*test_products\.py"):
        multiply(tiles=(128, 128, 1024))
