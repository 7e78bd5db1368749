"""Arrays that cross to and from CuPy and torch, whose streams are held back meanwhile."""

import contextlib
import types

import numpy as np
import pytest
from cupola import core, cuda

pytestmark = pytest.mark.gpu


@cuda.jit
def add(source, target):
    target[0] += source[0]


@cuda.vectorize(["float32(float32)"])
def same(x):
    return x


@cuda.guvectorize(["void(float32[:], float32[:])"], "(n)->(n)")
def same_line(x, out):
    out[0] = x[0]


total = cuda.reduce(lambda a, b: a + b)


@pytest.fixture(params=["cupy", "torch"])
def library(request):
    module = pytest.importorskip(request.param)
    if request.param == "cupy":
        stream = module.cuda.Stream(non_blocking=True)
        ways, current, address = [module.asarray, module.from_dlpack], stream, stream.ptr
        zeros = lambda: module.zeros(1, "f4")  # noqa: E731
    else:
        stream = module.cuda.Stream()
        ways, address = [lambda a: module.as_tensor(a, device="cuda"), module.from_dlpack], stream.cuda_stream
        current, zeros = module.cuda.stream(stream), lambda: module.zeros(1, device="cuda")
    return types.SimpleNamespace(zeros=zeros, ways=ways, current=current, stream=cuda.external_stream(address))


USES = {
    "launch": lambda x, out, stream: add[1, 1, stream](x, out),
    "view": lambda x, out, stream: add[1, 1, stream](cuda.as_cuda_array(x)[:1], cuda.as_cuda_array(out)),
    "copy": lambda x, out, stream: cuda.as_cuda_array(out).copy_to_device(x, stream),
    "ufunc": lambda x, out, stream: same(x, out=out, stream=stream),
    "gufunc": lambda x, out, stream: same_line(x, out=out, stream=stream),
    "reduction": lambda x, out, stream: total(x, res=out, stream=stream),
    "core": lambda x, out, stream: core.utils.StridedMemoryView.from_any_interface(x, -1).copy_to(out, stream),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
@pytest.mark.parametrize("late", ["theirs", "ours"])
def test_our_work_stands_between_theirs(held, apart, library, use, late):
    ours = apart()
    with library.current:
        for gate in contextlib.nullcontext(), held(ours if late == "ours" else library.stream):
            x, out = library.zeros(), library.zeros()
            with gate:
                x += 7
                use(x, out, ours)
                out *= 2
            assert float(out[0]) == 14


def test_a_view_remembers_the_stream_that_it_was_made_on(held, apart, library):
    ours, out = apart(), cuda.device_array(1, np.float32)
    for gate in contextlib.nullcontext(), held(library.stream):
        out[0] = 0
        with library.current:
            x = library.zeros()
        with gate:
            with library.current:
                x += 7
                view = cuda.as_cuda_array(x)
            add[1, 1, ours](view, out)
        ours.synchronize()
        assert out[0] == 7


@pytest.mark.parametrize("way", [0, 1])
@pytest.mark.parametrize("kind", ["default", "own", "foreign"])
def test_their_work_follows_ours_on_our_array(apart, library, way, kind):
    @cuda.jit
    def store_late(a):
        for _ in range(30):
            cuda.nanosleep(1_000_000)
        a[0] = 7

    stream = {"default": int, "own": cuda.stream, "foreign": apart}[kind]()
    with library.current:
        for _ in range(2):
            array = cuda.to_device(np.zeros(1, np.float32))
            store_late[1, 1, stream](array)
            assert float((library.ways[way](array) * 2)[0]) == 14


SCRIPT = """
    import numpy as np, pytest, torch
    from cupola import cuda

    if IS_OLD and hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
        del torch.Tensor.__dlpack_c_exchange_api__

    @cuda.jit
    def add_late(a):
        for _ in range(30):
            cuda.nanosleep(1_000_000)
        a[0] += 7

    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(2):
            x = torch.ones(1, device="cuda")
            add_late[1, 1](x)
            assert (x * 2).item() == 16
    lazy = torch.tensor([1 - 7j], device="cuda").conj()
    for tensor, advice in (lazy, "resolve_conj"), (lazy.imag, "resolve_neg"), (lazy.cpu().conj().imag, "resolve_neg"):
        for use in add_late[1, 1], cuda.to_device:
            with pytest.raises(BufferError, match=advice):
                use(tensor if tensor.is_conj() or tensor.is_neg() else tensor._neg_view())
"""


@pytest.mark.parametrize("is_old", [False, True])
def test_torch_with_and_without_its_exchange_table(run_python, is_old):
    pytest.importorskip("torch")
    run_python(script=SCRIPT.replace("IS_OLD", str(is_old)))
