"""A launch that equals the ones before takes a short way. Any difference must be seen."""

import gc
import threading
import weakref

import numpy as np
import pytest
from cupola import core, cuda
from numpy.testing import assert_array_equal

OFTEN = 40


def add(out, amount):
    i = cuda.grid(1)
    if i < out.size and amount is not None:
        out[i] += amount


def repeated(*args, shape=(1, 4)):
    kernel = cuda.jit(add)
    for _ in range(OFTEN):
        kernel[shape](*args)
    return kernel


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (1, 2),
        (1, 2**32 + 1),
        (-1, 2**64 - 1),
        (1, True),
        (True, False),
        (0.5, 0.25),
        (1j, 2j),
        (None, 3),
        (np.float32(1), np.float32(2)),
        (np.int8(1), np.int8(2)),
        (np.int32(-1), np.uint32(2**32 - 1)),
    ],
)
def test_another_number(first, second):
    out = cuda.to_device(np.zeros(4, np.complex128))
    repeated(out, first)[1, 4](out, second)
    assert_array_equal(out.copy_to_host(), OFTEN * complex(first or 0) + complex(second))


def test_another_array_at_the_same_address():
    whole = cuda.to_device(np.zeros(8))
    view = whole[:4]
    kernel = repeated(view, 1)
    del view
    kernel[1, 4](whole[::2], 100)
    assert whole.copy_to_host().tolist() == [OFTEN + 100, OFTEN, OFTEN + 100, OFTEN, 100, 0, 100, 0]


def test_another_shape():
    out = cuda.to_device(np.zeros(4))
    kernel = repeated(out, 1, shape=(1, 1))
    kernel[2, 1](out, 1)
    for tasks in [3] * OFTEN + [4]:
        kernel.forall(tasks, 1)(out, 1)
    assert out.copy_to_host().tolist() == [2 * OFTEN + 2, OFTEN + 2, OFTEN + 1, 1]


@pytest.mark.parametrize("remap", ["auto", "always"])
def test_a_large_launch_while_it_is_tuned(remap, run_python):
    script = """
        import numpy as np
        from cupola import cuda

        @cuda.jit
        def count(a):
            i, j = cuda.grid(2)
            if i < a.shape[0] and j < a.shape[1]:
                a[i, j] += i + 2 * j

        for rows in (256, 250, 240, 230):
            a = cuda.to_device(np.zeros((rows, 256)))
            for _ in range(100):
                count[(-(-rows // 4), 64), (4, 4)](a)
            assert (a.copy_to_host() == 100 * np.add.outer(np.arange(rows), 2 * np.arange(256))).all()
    """
    run_python(script=script, CUPOLA_REMAP=remap)


def test_recompiling_and_hooks_take_effect():
    amount = 1

    @cuda.jit
    def kernel(out):
        out[0] += amount

    out, seen = cuda.to_device(np.zeros(1)), []
    launcher = kernel[1, 1]
    for _ in range(OFTEN):
        launcher(out)
    amount = 100
    kernel.recompile()
    for _ in range(OFTEN):
        launcher(out)
    launcher.pre_launch_callbacks.append(lambda *_: seen.append(1))
    launcher(out)
    assert out[0] == 101 * OFTEN + 100 and seen == [1]


def test_it_keeps_neither_the_array_nor_the_kernel():
    out = cuda.to_device(np.zeros(4))
    kernel = repeated(out, 1)
    array, compiled = weakref.ref(out), weakref.ref(next(iter(kernel.overloads.values())))
    del out
    assert array() is None
    del kernel
    gc.collect()
    assert compiled() is None


def test_a_graph_keeps_what_a_repeated_launch_uses():
    out = cuda.to_device(np.zeros(4))
    kernel, stream = repeated(out, 1), core.Device().create_stream()
    cuda.synchronize()
    builder = stream.create_graph_builder().begin_building()
    kernel[1, 4, builder.stream](out, 1)
    graph, array = builder.end_building().complete(), weakref.ref(out)
    del out, kernel
    gc.collect()
    graph.launch(stream)
    stream.sync()
    assert_array_equal(array().copy_to_host(), OFTEN + 1)


def test_threads_that_repeat_different_launches():
    kernel, arrays = cuda.jit(add), [cuda.to_device(np.zeros(4)) for _ in range(4)]

    def work(amount):
        for _ in range(2000):
            kernel[1, 4](arrays[amount], amount)

    threads = [threading.Thread(target=work, args=(amount,)) for amount in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [array[3] for array in arrays] == [0, 2000, 4000, 6000]


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_a_foreign_array_that_changes_or_moves_to_another_stream(name):
    library = pytest.importorskip(name)
    zeros = (lambda n: library.zeros(n, device="cuda")) if name == "torch" else library.zeros
    whole = zeros(8)
    kernel = repeated(whole[:4], 1)
    kernel[1, 4](whole[::2], 100)
    assert whole.tolist() == [OFTEN + 100, OFTEN, OFTEN + 100, OFTEN, 100, 0, 100, 0]

    large = zeros(1 << 26)
    for given in (large, cuda.as_cuda_array(large)):
        kernel = repeated(given, 1)
        cuda.synchronize()
        side = library.cuda.Stream() if name == "torch" else library.cuda.Stream(non_blocking=True)
        with library.cuda.stream(side) if name == "torch" else side:
            for _ in range(20):
                large *= 0
            kernel[1, 4](given, 1)
            assert large[:5].tolist() == [1, 1, 1, 1, 0]
