"""Exchange with CuPy, torch and JAX. Each producer is kept busy, so that a missing wait gives a wrong result."""

import os

import numpy as np
import pytest
from cupola import cuda
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.gpu
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
SPIN = 3_000_000


@cuda.jit
def double(source, target, spin):
    i = cuda.grid(1)
    if i < source.size:
        value = source[i]
        state = 1
        for _ in range(spin):
            state = state * 75 % 65537
        target[i] = 2 * value if state else 0


@cuda.jit
def copy_2d(source, target):
    i, j = cuda.grid(2)
    target[i, j] = source[i, j]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture(params=["default", "own", "foreign"])
def stream(request):
    from cupola import core

    core.Device().set_current()
    return {"default": lambda: 0, "own": cuda.stream, "foreign": core.Device().create_stream}[request.param]()


@pytest.mark.parametrize("side", [False, True])
def test_torch_work_is_ordered_before_and_after(torch, stream, side):
    source, target = torch.zeros(32, device="cuda"), torch.zeros(32, device="cuda")
    double[1, 32](source, target, SPIN)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream() if side else torch.cuda.default_stream()):
        torch.cuda._sleep(50_000_000)
        source += 3
        double[1, 32, stream](source, target, SPIN)
        assert target.sum().item() == 6 * 32


def test_cupy_work_is_ordered_before_and_after(cupy, stream):
    source, target = cupy.zeros(32), cupy.zeros(32)
    double[1, 32](source, target, SPIN)
    cuda.synchronize()
    with cupy.cuda.Stream(non_blocking=True) as side:
        double[1, 32, side](cupy.zeros(32), cupy.zeros(32), SPIN)
        source += 3
        double[1, 32, stream](source, target, SPIN)
        assert float(target.sum()) == 6 * 32


def test_layouts_and_types(torch, cupy):
    host = np.arange(24).reshape(4, 6)
    sources = [torch.tensor(host, device="cuda", dtype=dtype) for dtype in (torch.bfloat16, torch.half, torch.int8)]
    sources += [torch.tensor(host, device="cuda", dtype=torch.float32, requires_grad=True), cupy.asarray(host)]
    for source in sources:
        for view, want in [(source, host), (source.T, host.T), (source[1:, ::2], host[1:, ::2])]:
            target = np.zeros(want.shape, np.float32)
            copy_2d[1, want.shape](view, target)
            assert_array_equal(target, want)
    target = np.zeros((4, 6))
    copy_2d[1, (4, 6)](cupy.asarray(host)[::-1, ::-1], target)
    assert_array_equal(target, host[::-1, ::-1])


def test_cpu_tensors_are_copied_in_and_back(torch):
    target = torch.zeros(4)
    double[1, 4](torch.arange(4.0), target, 0)
    assert target.tolist() == [0, 2, 4, 6]


def test_a_lazily_conjugated_tensor_is_refused(torch):
    tensor = torch.ones((1, 1), dtype=torch.complex64, device="cuda")
    with pytest.raises(BufferError, match="resolve_conj"):
        copy_2d[1, 1](tensor.conj(), tensor)


def test_others_view_our_arrays_after_our_work(torch, cupy):
    stream = cuda.stream()
    source, target = cuda.to_device(np.ones(32), stream), cuda.to_device(np.zeros(32), stream)
    double[1, 32, stream](source, target, SPIN)
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.from_dlpack(target)
        assert tensor.sum().item() == 64
    tensor[0] = 5
    assert cupy.asarray(target)[0] == cupy.from_dlpack(target)[0] == target[0] == 5
    assert cuda.as_cuda_array(tensor).device_ctypes_pointer.value == tensor.data_ptr()


@pytest.mark.parametrize("given", ["none", "current", "other"])
def test_capture_into_a_torch_graph(torch, given):
    source, target = torch.ones(32, device="cuda"), torch.zeros(32, device="cuda")
    double[1, 32](source, target, 0)
    graph, other = torch.cuda.CUDAGraph(), cuda.stream()
    with torch.cuda.graph(graph):
        stream = {"none": 0, "current": torch.cuda.current_stream(), "other": other}[given]
        source += 1
        double[1, 32, stream](source, target, 0)
        target += 1
    for expected in (5, 7):
        graph.replay()
        assert target.tolist() == [expected] * 32


def test_a_first_call_compiles_inside_a_torch_capture(torch):
    source, target = torch.ones(32, device="cuda"), torch.zeros(32, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        cuda.jit(double.py_func)[1, 32](source, target, 0)
    assert target.sum().item() == 0
    graph.replay()
    assert target.sum().item() == 64


def test_jax_both_ways(stream):
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("JAX has no CUDA plug-in")
    slow = jax.jit(lambda x: jax.lax.fori_loop(0, 2000, lambda _, value: value + 1, x))
    target = cuda.device_array(32, np.float32, stream=stream)
    source = slow(jax.numpy.zeros(32, np.float32))
    double[1, 32, stream](source, target, SPIN)
    assert_array_equal(jax.numpy.from_dlpack(target), np.full(32, 4000))
