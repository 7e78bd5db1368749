"""What a tile kernel shares with a thread kernel: arguments, graphs, pickles, the cache, reports and tuning."""

import io
import pickle

import cupola.tile as ct
import numpy as np
import pytest
from cupola import core, cuda
from cupola.tile import compilation, tune

Size = ct.Constant[int]


@ct.kernel
def scale(x, out, factor, T: Size):
    ct.store(out, ct.bid(0), ct.load(x, ct.bid(0), T) * factor)


@ct.kernel
def product(a, b, c):
    total = ct.zeros((64, 64), ct.float32)
    for k in range(ct.num_tiles(a, 1, (64, 64))):
        total = ct.mma(ct.load(a, (ct.bid(0), k), (64, 64)), ct.load(b, (k, 0), (64, 64)), total)
    ct.store(c, (ct.bid(0), 0), total)


def vectors(size=1000):
    return cuda.to_device(np.arange(size, dtype=np.float32)), cuda.to_device(np.zeros(size, np.float32))


def matrices(seed, rows=128):
    a, b = (np.random.default_rng(seed).integers(-3, 4, shape).astype("f2") for shape in ((rows, 128), (128, 64)))
    return (cuda.to_device(a), cuda.to_device(b), cuda.device_array((rows, 64), "f4")), a.astype("f4") @ b


def assert_scaled(out, factor):
    np.testing.assert_array_equal(out.copy_to_host(), factor * np.arange(out.size))


def test_host_arrays_and_views():
    x, out = np.arange(400, dtype=np.float32), np.zeros(400, np.float32)
    ct.launch(0, (2,), scale, (x[1:200], out[2::2], 3, 128))
    np.testing.assert_array_equal(out[2::2], 3 * x[1:200])
    assert not out[1::2].any()


def test_one_kernel_serves_arrays_that_move_and_grow():
    launches = [matrices(seed, rows) for seed, rows in enumerate([128, 128, 320, 64])]
    for arguments, _ in launches:
        ct.launch(0, (len(arguments[0]) // 64,), product, arguments)
    for arguments, expected in launches:
        np.testing.assert_array_equal(arguments[2].copy_to_host(), expected)


def test_a_result_that_overwrites_an_operand():
    x, _ = vectors()
    ct.launch(0, (8,), scale, (x, x, 2, 128))
    assert_scaled(x, 2)


@pytest.mark.parametrize("library", ["torch", "cupy"])
@pytest.mark.gpu
def test_other_libraries_arrays_and_streams(library):
    module = pytest.importorskip(library)
    stream = module.cuda.Stream()
    arguments, expected = matrices(0)
    a, b, c = map(module.from_dlpack, arguments)
    cuda.synchronize()
    ct.launch(stream, (2,), product, (a, b, c))
    stream.synchronize()
    np.testing.assert_array_equal(c.tolist(), expected)


def test_capture_in_a_graph():
    (first, expected), (second, other) = matrices(0), matrices(1)
    device = core.Device()
    device.set_current()
    builder = device.create_graph_builder().begin_building()
    ct.launch(builder, (2,), product, first)
    graph, stream = builder.end_building().complete(), device.create_stream()
    ct.launch(stream, (2,), product, second)
    graph.launch(stream)
    stream.sync()
    np.testing.assert_array_equal(first[2].copy_to_host(), expected)
    np.testing.assert_array_equal(second[2].copy_to_host(), other)


def test_pickles():
    step = 5

    @ct.kernel(occupancy=ct.ByTarget(sm_90=2), portable=True)
    def local(x, out):
        ct.store(out, 0, ct.load(x, 0, 1024) * step)

    assert pickle.loads(pickle.dumps(scale)) is scale
    (x, out), copy = vectors(), pickle.loads(pickle.dumps(local))
    ct.launch(0, (1,), copy, (x, out))
    assert_scaled(out, 5)
    assert copy.targetoptions == local.targetoptions


def test_the_disk_cache_keeps_the_plan_of_the_launch(run_python, tmp_path):
    script = """
        import numpy as np, cupola
        cupola.install()
        import cuda.tile as ct

        @ct.kernel
        def product(a, c):
            total = ct.zeros((64, 64), ct.float32)
            for k in range(a.shape[1] // 64):
                tile = ct.load(a, (0, k), (64, 64))
                total = ct.mma(tile, tile.transpose(), total)
            ct.store(c, (0, 0), total)

        c = np.zeros((64, 64), "f4")
        ct.launch(0, (1,), product, (np.ones((64, 256), "f2"), c))
        print(np.unique(c), sum(product.stats.cache_hits.values()))
    """
    runs = [run_python(script=script, CUPOLA_CACHE_DIR=str(tmp_path / "cache")).stdout for _ in range(2)]
    assert runs == ["[256.] 0\n", "[256.] 1\n"]


def test_inspection_and_the_report():
    kernel, (arguments, _) = product.replace_hints(num_worker_warps=4), matrices(0)
    ct.launch(0, (2,), kernel, arguments)
    (signature,) = kernel.signatures
    assert "tile.product" in kernel.inspect_mlir(signature)
    assert "after assign-layouts" in kernel.inspect_passes(signature)
    assert "mma" in kernel.inspect_llvm(signature) and "mma" in kernel.inspect_asm(signature)
    text = io.StringIO()
    kernel.inspect_types(text)
    assert "total" in text.getvalue()
    assert "compiled for sm_" in str(kernel.report())


def test_autotuning_of_constants_and_hints():
    tuned, (x, out) = cuda.autotune(T=[64, 256], num_worker_warps=[1, 2])(scale), vectors()
    ct.launch(0, lambda config: (ct.cdiv(x.size, config.T),), tuned, (x, out, 3))
    assert_scaled(out, 3)
    assert tuned.best.T in (64, 256)


def test_a_search_notes_what_does_not_compile():
    x, out = vectors()
    found = tune.exhaustive_search(
        [64, 100, 256], 0, lambda size: (ct.cdiv(x.size, size),), scale, lambda size: (x, out, 2, size), quiet=True
    )
    assert_scaled(out, 2)
    assert {each.config for each in found.successes} == {64, 256}
    assert [failure[:2] for failure in found.failures] == [(100, ct.TileTypeError)]


def export(kernel, arguments, architecture):
    convention, file = compilation.CallingConvention.cutile_python_v1(), io.BytesIO()
    signature = compilation.KernelSignature.from_kernel_args(kernel, arguments, convention)
    needs = compilation.export_kernel(kernel, [signature], file, gpu_code=architecture, output_format="cubin")
    return file.getvalue(), signature.symbol, needs[signature.symbol]


@pytest.mark.parametrize("architecture", ["sm_80", "sm_86", "sm_89", "sm_100", "sm_120"])
def test_the_assembler_takes_a_product_for_other_gpus(architecture):
    cubin, symbol, _ = export(product, matrices(0)[0], architecture)
    assert symbol.encode() in cubin


def test_an_exported_kernel_runs_in_another_launcher():
    (x, out), device = vectors(), core.Device()
    device.set_current()
    cubin, symbol, needs = export(scale, (x, out, 1.0, 128), f"sm_{device.arch}")
    flat = [part for each in (x, out) for part in (np.uint64(each.device_ctypes_pointer.value), *np.int32([1000, 1]))]
    config = core.LaunchConfig(grid=8, block=needs.threads, shmem_size=needs.shared_bytes)
    core.launch(
        device.default_stream, config, core.ObjectCode.from_cubin(cubin).get_kernel(symbol), *flat, np.float32(4)
    )
    assert_scaled(out, 4)


@pytest.mark.parametrize(
    ("grid", "kernel", "arguments", "error", "message"),
    [
        ((1,), scale, lambda x, out: (x, out, 1), TypeError, "T"),
        ((1,), scale, lambda x, out: (x, out, 2**40, 64), OverflowError, "int32"),
        ((1,), scale, lambda x, out: (x, out, 1, x), TypeError, "Constant"),
        ((1,), print, lambda x, out: (), TypeError, "@kernel"),
        ((1, 1, 1, 1), scale, lambda x, out: (x, out, 1, 64), ValueError, "grid"),
        ((-1,), scale, lambda x, out: (x, out, 1, 64), ValueError, "grid"),
    ],
)
def test_bad_launches(grid, kernel, arguments, error, message):
    with pytest.raises(error, match=message):
        ct.launch(0, grid, kernel, arguments(*vectors()))
