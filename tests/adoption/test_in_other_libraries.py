"""Numba's CPU compiler, Dask and the occupancy queries take our objects."""

import numpy as np
import pytest
from cupola import cuda, types
from cupola.bindings import driver
from cupola.cuda import random

VIEWS = {
    "C": lambda a: a,
    "strided": lambda a: a[::2, ::-1],
    "offset": lambda a: a[2:],
    "empty": lambda a: a[:0],
}


@pytest.mark.parametrize("first", ["numba", "cupola.types, cupola.cuda"])
def test_numba_takes_our_types_whichever_is_imported_first(run_python, first):
    pytest.importorskip("numba")
    script = f"""
        import {first}
        import numba, numpy as np
        from cupola import cuda, types

        data = np.arange(3, dtype=np.float32)
        for signature in (types.float32(types.float32[::1]), numba.float32(types.float32[::1]), (types.float32[::1],)):
            second = numba.njit(signature)(lambda a: types.float32(a[1]))
            assert second(data) == 1 and type(second.signatures[0][0]) is numba.types.Array
        assert numba.vectorize([types.int32(types.int32)])(lambda x: x + 1)(np.ones(2, np.int32)).dtype == np.int32
        assert numba.typeof(cuda.to_device(data)) is numba.typeof(data)
    """
    run_python(script=script)


def test_the_random_functions_give_the_same_under_njit():
    numba = pytest.importorskip("numba")

    def draw(states, out):
        random.xoroshiro128p_jump(states, 1)
        out[0] = random.xoroshiro128p_uniform_float32(states, 1)
        out[1] = random.xoroshiro128p_uniform_float64(states, 0)
        out[2] = random.xoroshiro128p_normal_float64(states, 1)

    states, on_device, on_host = random.create_xoroshiro128p_states(2, seed=5), np.zeros(3), np.zeros(3)
    numba.njit(draw)(states.copy_to_host(), on_host)
    cuda.jit(draw)[1, 1](states, on_device)
    np.testing.assert_allclose(on_host, on_device, rtol=1e-6)


@pytest.mark.parametrize("serializer", ["cuda", "dask"])
@pytest.mark.parametrize("dtype", ["f4", "i2,f8"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("view", VIEWS)
def test_dask_sends_a_device_array(serializer, dtype, order, view):
    protocol = pytest.importorskip("distributed.protocol")
    from dask.sizeof import sizeof

    host = np.arange(30).astype(dtype).reshape((5, 6), order=order)
    array = VIEWS[view](cuda.to_device(host, stream=cuda.stream()))
    header, frames = protocol.serialize(array, serializers=[serializer], on_error="raise")
    assert all(cuda.is_cuda_array(frame) == (serializer == "cuda") for frame in frames)
    arrived = protocol.deserialize(header, frames, deserializers=[serializer])
    np.testing.assert_array_equal(arrived.__array__(), VIEWS[view](host), strict=True)
    assert sizeof(array) == VIEWS[view](host).nbytes


@pytest.mark.parametrize(("shared", "limit"), [(0, 0), (0, 100), (20_000, 256)])
def test_the_occupancy_queries_agree_with_the_driver(shared, limit):
    kernel = cuda.jit((types.float64[::1],))(lambda a: None)
    function = next(iter(kernel.overloads.values())).library.get_cufunc()
    context = cuda.current_context()
    _, blocks = driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(function.handle, 128, shared)
    assert context.get_active_blocks_per_multiprocessor(function, 128, shared) == blocks
    _, grid, block = driver.cuOccupancyMaxPotentialBlockSize(function.handle, None, shared, limit)
    assert context.get_max_potential_block_size(function, 0, shared, limit) == (grid, block)
    assert context.get_max_potential_block_size(function, lambda size: shared, 0, limit) == (grid, block)


def test_a_functions_attributes_agree_with_the_driver():
    @cuda.jit((types.float64[::1],))
    def kernel(a):
        tile = cuda.shared.array(96, np.float64)
        tile[cuda.threadIdx.x] = a[0]
        cuda.syncthreads()
        a[1] = tile[5]

    function = next(iter(kernel.overloads.values())).library.get_cufunc()
    names = "NUM_REGS SHARED_SIZE_BYTES LOCAL_SIZE_BYTES CONST_SIZE_BYTES MAX_THREADS_PER_BLOCK".split()
    asked = [getattr(driver.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}") for name in names]
    assert list(function.attrs) == [driver.cuFuncGetAttribute(each, function.handle)[1] for each in asked]
    assert function.attrs.shared == 96 * 8


def test_numbas_classes_containers_and_locals_take_our_types():
    numba = pytest.importorskip("numba")

    def results(of):
        @numba.experimental.jitclass([("items", of.float64[:])])
        class Bag:
            weight: of.float32

            def __init__(self, weight):
                self.weight, self.items = weight, np.ones(3)

        table = numba.typed.Dict.empty(of.int16, of.float32[:])
        table[np.int16(1)] = np.ones(2, np.float32)
        rounded = numba.njit(locals={"y": of.float32})(lambda x: (y := x) + y)
        optional = numba.njit((numba.optional(of.float32),))(lambda x: x is None)
        bag = Bag(0.1)
        return bag.weight, bag.items.sum(), numba.typeof(table), rounded(0.1), optional(None), optional(1)

    assert results(types) == results(numba.types)
