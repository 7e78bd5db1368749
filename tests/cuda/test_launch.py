import concurrent.futures
import gc
import io
import pickle
import sys
import threading
import weakref

import numpy as np
import pytest
from cupola import core, cuda, errors, types
from numpy.testing import assert_array_equal


@cuda.jit
def number(out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = i


def test_a_warm_launch_runs_no_python():
    @cuda.jit
    def kernel(a, pair, nothing, scale=1):
        a[0] = pair[0] * pair[1] * scale

    out, stream, calls = cuda.device_array(1), cuda.stream(), []
    for profile in (None, lambda frame, event, arg: event == "call" and calls.append(frame.f_code.co_name)):
        sys.setprofile(profile)
        kernel[(1, 1), 1, stream, 0](out, (2, np.float32(3)), None, scale=2.0)
        sys.setprofile(None)
    assert calls == [] and out[0] == 12


def test_the_configuration_reaches_the_kernel():
    @cuda.jit
    def shape(out):
        out[0], out[1], out[2] = cuda.gridDim.x, cuda.gridDim.y, cuda.gridDim.z
        out[3], out[4], out[5] = cuda.blockDim.x, cuda.blockDim.y, cuda.blockDim.z

    out = np.zeros(6, int)
    launcher = shape[[2, np.int32(3)], np.array([4, 1, 2])]
    launcher(out)
    assert out.tolist() == [*launcher.griddim, *launcher.blockdim] == [2, 3, 1, 4, 1, 2]


@pytest.mark.parametrize(
    ("key", "error", "text"),
    [
        (1, ValueError, "first two"),
        ((1.0, 1), TypeError, "griddim"),
        ((1, (1, 1, 1, 1)), ValueError, "blockdim"),
        ((-1, 1), ValueError, "between 0"),
        ((3, 1, 0, 0, 2), ValueError, "whole number of clusters"),
        ((0, 1), errors.CudaAPIError, "is empty"),
        ((1, 2048), errors.CudaAPIError, "1024"),
        ((1, 1, 0, 1 << 20), errors.CudaAPIError, "'number' asks for 1048576 bytes.*Give at most"),
    ],
)
def test_bad_configurations_are_explained(key, error, text):
    with pytest.raises(error, match=text):
        number[key](cuda.device_array(1))


def test_a_block_beyond_the_launch_bounds_says_what_to_change():
    with pytest.raises(errors.CudaAPIError, match="128.*launch_bounds"):
        cuda.jit(launch_bounds=128)(number.py_func)[1, 256](cuda.device_array(1))


def test_a_kernel_needs_a_configuration():
    with pytest.raises(ValueError, match=r"number\[blocks, threads\]"):
        number(np.zeros(1))


@pytest.mark.parametrize(("tasks", "threads"), [(0, 0), (1, 0), (5000, 0), (100, 32)])
def test_forall_covers_the_tasks(tasks, threads):
    out = np.zeros(tasks, np.int32)
    number.forall(tasks, threads)(out)
    assert_array_equal(out, np.arange(tasks))


def test_large_shared_memory_is_opted_into():
    @cuda.jit
    def last(out):
        shared = cuda.shared.array(0, np.int32)
        shared[shared.size - 1] = shared.size
        out[0] = shared[shared.size - 1]

    out = np.zeros(1, np.int32)
    last[1, 1, 0, 60_000](out)
    assert out[0] == 15_000


def test_fixed_shared_arrays_may_pass_48_kib():
    @cuda.jit(device=True)
    def flags():
        return cuda.shared.array(3, np.uint8)

    @cuda.jit
    def reverse(values, sizes):
        small, rest = flags(), cuda.shared.array(0, np.int32)
        first, second = cuda.shared.array(5000, np.float64), cuda.shared.array((50, 100), np.float64)
        t = cuda.threadIdx.x
        for i in range(t, 5000, 64):
            first[i], second[i // 100, i % 100] = values[i], 2 * values[i]
        if t < 3:
            small[t] = t + 1
        if t < rest.size:
            rest[t] = -t
        cuda.syncthreads()
        for i in range(t, 5000, 64):
            values[i] = first[4999 - i] + second[i // 100, i % 100]
        if t == 0:
            sizes[:] = rest.size, rest.sum(), small.sum()

    start = np.arange(5000.0)
    values, sizes = start.copy(), np.zeros(3, np.int64)
    reverse[1, 64, 0, 40](values, sizes)
    assert_array_equal(values, start[::-1] + 2 * start)
    assert list(sizes) == [10, -45, 6]
    assert 80003 <= reverse.report().shared_bytes < 80100
    with pytest.raises(errors.CudaAPIError, match="Give at most 1") as caught:
        reverse[1, 64, 0, 200000](values, sizes)
    assert isinstance(caught.value, ValueError) and isinstance(caught.value, core.CUDAError)
    with pytest.raises(errors.TypingError, match="may have only 49152"):
        cuda.compile_ptx(reverse.py_func, reverse.signatures[0])


def test_a_grid_that_synchronises_is_launched_cooperatively():
    @cuda.jit
    def reverse(a):
        i = cuda.grid(1)
        value = a[a.size - 1 - i]
        cuda.cg.this_grid().sync()
        a[i] = value

    a = np.arange(128)
    reverse[4, 32](a)
    assert_array_equal(a, np.arange(128)[::-1])
    (overload,) = reverse.overloads.values()
    with pytest.raises(errors.CudaAPIError, match="cooperative"):
        reverse[overload.max_cooperative_grid_blocks(32) + 1, 32](a)


def test_clusters():
    if cuda.get_current_device().compute_capability < (9, 0):
        pytest.skip("clusters need compute capability 9.0")

    @cuda.jit
    def rank(out):
        out[cuda.blockIdx.x] = cuda.intrin.cluster_ctarank()

    out = np.zeros(4, np.int32)
    rank[4, 1, 0, 0, 2](out)
    assert out.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("order", "CF")
def test_a_tensor_map_is_an_argument(order):
    if cuda.get_current_device().compute_capability < (9, 0):
        pytest.skip("tensor maps need compute capability 9.0")

    @cuda.jit
    def corner(tiles, out):
        tile = cuda.shared.array((4, 8), np.float32, alignment=128)
        arrived = cuda.shared.array(1, np.uint64)
        cuda.intrin.mbarrier_init(arrived, 1)
        cuda.intrin.fence_mbarrier_init()
        cuda.intrin.mbarrier_arrive_expect_tx(arrived, 128)
        cuda.intrin.cp_async_bulk_tensor_2d(tile, tiles, 8, 4, arrived)
        cuda.intrin.mbarrier_try_wait(arrived, 0)
        out[:, :] = tile

    host, out = np.arange(128, dtype=np.float32).reshape(8, 16), np.zeros((4, 8), np.float32)
    view = core.utils.StridedMemoryView.from_any_interface(cuda.to_device(host), stream_ptr=-1)
    corner[1, 1](view.as_tensor_map((4, 8)), out)
    assert_array_equal(out, host[4:, 8:])

    maps, matrix = cuda.tensor_map, cuda.to_device(-host if order == "C" else -host.T)
    corner[1, 1](maps.create_tensor_map_from_tensor(matrix, (8, 4), maps.TensorMapSwizzle.NONE), out)
    assert_array_equal(out, -host[4:, 8:])
    with pytest.raises(ValueError, match="two axes"):
        maps.create_tensor_map_from_tensor(matrix[0], (8, 4))


def test_a_foreign_array_outlives_the_kernel_that_uses_it():
    class Exporter:
        def __init__(self):
            self.storage = cuda.device_array(4)
            self.__cuda_array_interface__ = self.storage.__cuda_array_interface__

    stream, gate, exporter = cuda.stream(), threading.Event(), Exporter()
    alive = weakref.ref(exporter)
    number[1, 4, stream](exporter.storage)
    stream.add_callback(lambda *args: gate.wait(30))
    number[1, 4, stream](exporter)
    del exporter
    was_alive = alive() is not None
    gate.set()
    stream.synchronize()
    assert was_alive and alive() is None


def test_errors_name_the_line_and_thread_and_do_not_linger():
    @cuda.jit(boundscheck=True)
    def poke(a, at):
        if at < 0:
            raise ValueError("no negative places")
        if cuda.threadIdx.x == 3 and cuda.blockIdx.x == 1:
            a[at] = 1

    a, line = cuda.device_array(4), poke.py_func.__code__.co_firstlineno
    with pytest.raises(IndexError, match=rf"line {line + 5}, tid=\[3, 0, 0\] ctaid=\[1, 0, 0\].*9"):
        poke[2, 4](a, 9)
    with pytest.raises(ValueError, match="no negative places"):
        poke[2, 4](a, -1)
    poke[2, 4](a, 2)
    assert a[2] == 1


def test_shapes_that_do_not_fit_raise_at_the_launch():
    @cuda.jit
    def lengths(points, out):
        x, y = points[cuda.grid(1)]
        out[cuda.grid(1)] = x + y

    points, out = np.arange(8.0).reshape(4, 2), cuda.device_array(4)
    for _ in range(2):
        lengths[1, 4](cuda.to_device(points), out)
        assert_array_equal(out.copy_to_host(), points.sum(axis=1))
        with pytest.raises(ValueError, match="cannot unpack 3 values into 2"):
            lengths[1, 4](cuda.to_device(np.zeros((4, 3))), out)


@pytest.mark.parametrize("wait", ["context", "stream", "copy"])
def test_shapes_that_come_from_data_raise_at_the_next_wait(wait):
    @cuda.jit
    def take(source, count, out):
        out[:] = source[:count]

    source, out = cuda.to_device(np.arange(9.0)), cuda.device_array(4)
    stream = cuda.stream() if wait == "stream" else 0
    finish = {"context": cuda.synchronize, "stream": stream and stream.synchronize, "copy": out.copy_to_host}[wait]
    take[1, 1, stream](source, 4, out)
    take[1, 1, stream](source, 5, out)
    with pytest.raises(ValueError, match="cannot broadcast an axis of size 5 to size 4"):
        finish()
    take[1, 1, stream](source, 4, out)
    finish()
    assert_array_equal(out.copy_to_host(), np.arange(4.0))
    take[1, 1, stream](source, 4, out)
    del take
    gc.collect()
    finish()


def test_a_library_functions_check_does_not_make_each_launch_wait():
    @cuda.jit
    def least(a, count, out):
        out[0] = a[:count].min()

    a, out = cuda.to_device(np.array([3.0, 1.0, 2.0])), cuda.device_array(1)
    least[1, 1](a, 3, out)
    assert out[0] == 1
    least[1, 1](a, 0, out)
    with pytest.raises(ValueError, match="empty"):
        cuda.synchronize()


def test_warnings_point_at_the_caller(monkeypatch):
    monkeypatch.setattr(cuda.config, "CUDA_LOW_OCCUPANCY_WARNINGS", 1)
    monkeypatch.setattr(cuda.config, "CUDA_WARN_ON_IMPLICIT_COPY", 1)
    with pytest.warns(errors.NumbaPerformanceWarning) as caught:
        cuda.jit(number.py_func)[1, 1](np.zeros(1))
    assert [each.filename for each in caught] == [__file__] * 2


def test_callbacks_see_the_overload_before_the_launch():
    launcher, seen, out = number[1, 2], [], np.zeros(2, np.uint8)
    launcher.pre_launch_callbacks.append(lambda overload, config: seen.append((overload, config.blockdim, out[1])))
    launcher(out=out)
    assert seen == [(number.overloads[types.uint8[::1],], (2, 1, 1), 0)] and out[1] == 1


def test_threads_share_one_compilation():
    kernel = cuda.jit(number.py_func)

    def run(size):
        out = np.zeros(size, np.int32)
        kernel[1, 64](out)
        return out.tolist()

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, range(1, 33))) == [list(range(size)) for size in range(1, 33)]
    assert kernel.signatures == [(types.int32[::1],)]


def test_kernels_are_collected():
    def make():
        @cuda.jit
        def kernel(a):
            a[0] = 1

        kernel.launcher = kernel[1, 1]
        kernel.launcher(cuda.device_array(1))
        return weakref.ref(kernel), weakref.ref(*kernel.overloads.values())

    references = make()
    gc.collect()
    assert [each() for each in references] == [None, None]


def test_pickles_carry_closures_and_recursion():
    base = 3

    @cuda.jit("i8(i8)", device=True)
    def power(n):
        return 1 if n == 0 else base * power(n - 1)

    @cuda.jit("void(i8[:])", fastmath=True)
    def kernel(a):
        a[0] = power(a[0])

    launcher = pickle.loads(pickle.dumps(kernel[1, 1]))
    a = np.array([4])
    launcher(a)
    assert a[0] == 81
    assert launcher.dispatcher is not kernel and launcher.dispatcher.targetoptions["fastmath"]
    assert pickle.loads(pickle.dumps(kernel)) is launcher.dispatcher


def test_recompile_sees_new_globals():
    value = 1

    @cuda.jit
    def kernel(a):
        a[0] = value

    a, seen = np.zeros(1), []
    for value, step in [(1, int), (2, int), (3, kernel.recompile)]:  # noqa: B007
        step()
        kernel[1, 1](a)
        seen.append(a[0])
    assert seen == [1, 1, 3]


def test_specialize_admits_one_signature():
    special = number.specialize(np.zeros(1, np.int16))
    assert special is number.specialize(types.int16[::1]) and special.specialized
    with pytest.raises(TypeError, match="No matching definition"):
        special[1, 1](np.zeros(1))


def test_inspection_and_report():
    @cuda.jit("void(float32[::1])")
    def kernel(a):
        shared = cuda.shared.array(8, np.float32)
        shared[cuda.threadIdx.x] = a[0] * 0.1
        cuda.syncthreads()
        a[1] = shared[0]

    (signature,) = kernel.signatures
    assert ".entry" in kernel.inspect_asm(signature) and "define" in kernel.inspect_llvm()[signature]
    assert "llvm.func" in kernel.inspect_mlir(signature)
    kernel.inspect_types(text := io.StringIO())
    assert "array(float32, 1d, C)" in text.getvalue()
    report = kernel.report(block=128)
    assert report.registers == kernel.get_regs_per_thread() > 0 and report.shared_bytes == 32
    assert 0 < report.occupancy <= 1
    assert [line for _, line, _ in report.widenings] == [kernel.py_func.__code__.co_firstlineno + 3]
    assert "occupancy" in str(report)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"speed": 11}, ValueError),
        ({"inline": "often"}, ValueError),
        ({"shared_memory_carveout": 101}, ValueError),
        ({"launch_bounds": (1, 2, 3, 4)}, ValueError),
        ({"signature": "int32(int32)"}, TypeError),
    ],
)
def test_bad_options_fail_at_decoration(options, error):
    with pytest.raises(error):
        cuda.jit(**options)


def test_a_graph_keeps_the_kernel_and_its_arrays():
    @cuda.jit
    def add(total, step):
        total[0] += step[0]

    total = cuda.to_device(np.zeros(1))
    device = core.Device()
    device.set_current()
    builder = device.create_graph_builder().begin_building()
    add[1, 1, builder](total, cuda.to_device(np.array([2.5]), cuda.stream()))
    with pytest.raises(TypeError, match="device array"):
        add[1, 1, builder](total, np.ones(1))
    graph = builder.end_building().complete()
    cuda.synchronize()
    del add
    gc.collect()
    cuda.current_context().deallocations.clear()
    stream = device.create_stream()
    for _ in range(2):
        graph.launch(stream)
    stream.sync()
    assert total[0] == 5
