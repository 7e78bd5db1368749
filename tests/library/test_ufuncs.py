import pickle

import cloudpickle
import cupola
import numpy as np
import pytest
from cupola import cuda
from numpy.testing import assert_allclose, assert_array_equal

rng = np.random.default_rng(0)


@pytest.fixture(scope="module")
def subtract():
    return cuda.vectorize(["i4(i4, i4)", "f4(f4, f4)", "f8(f8, f8)"])(lambda a, b: a - b)


@pytest.fixture(scope="module")
def weighted_sum():
    @cupola.guvectorize(["void(f8[:], f8[::1], f8, f8[:])"], "(n),(n),()->()", target="cuda")
    def weighted_sum(values, weights, bias, out):
        out[0] = bias
        for i in range(values.size):
            out[0] += values[i] * weights[i]

    return weighted_sum


@pytest.mark.parametrize("shapes", [((5,), (5,)), ((4, 1, 3), (2, 1)), ((), (2, 3)), ((0, 3), (3,)), ((1,), (1, 1))])
def test_broadcasting(subtract, shapes):
    a, b = (rng.random(shape) for shape in shapes)
    assert_array_equal(subtract(a, b), a - b, strict=True)
    assert_array_equal(subtract(a, cuda.to_device(b)).copy_to_host(), a - b, strict=True)


def test_signature_selection(subtract):
    singles, integers = np.ones(2, np.float32), np.ones(2, np.int32)
    assert subtract(singles, 0.5).dtype == np.float32
    assert subtract(integers, 1).dtype == np.int32
    assert_array_equal(subtract(integers, 0.5), [0.5, 0.5])
    assert subtract(cuda.to_device(np.ones(2, np.int16)), integers).dtype == np.int32
    with pytest.raises(TypeError, match="complex128"):
        subtract(np.ones(2, complex), 1)
    with pytest.raises(OverflowError):
        subtract(integers, 2**40)


def test_outputs(subtract):
    values = rng.random(3000)
    host = np.zeros(6000)[::2]
    assert subtract(values, 1.0, out=host, stream=cuda.stream()) is host
    assert_array_equal(host, values - 1)
    device = cuda.to_device(values)
    subtract(device, device[::-1], device)
    assert_array_equal(device.copy_to_host(), values - values[::-1])
    with pytest.raises(ValueError, match="shape"):
        subtract(values, values, out=np.zeros(1))
    with pytest.raises(TypeError, match="int32"):
        subtract(values, values, out=np.zeros(3000, np.int32))


def test_core_streams(subtract):
    stream = cupola.core.Device().create_stream()
    assert_array_equal(subtract(np.arange(3.0), 1, stream=stream), [-1, 0, 1])


def test_without_signatures_in_kernels_and_pickled():
    @cuda.vectorize
    def larger(a, b):
        return a if a > b else b

    @cuda.jit
    def apply(values):
        values[cuda.grid(1)] = larger(values[cuda.grid(1)], 2)

    values = np.arange(5)
    assert_array_equal(pickle.loads(cloudpickle.dumps(larger))(values, 2.5), np.maximum(values, 2.5))
    assert larger.reduce(-values - 1) == -1
    device = cuda.to_device(values)
    apply[1, 5](device)
    assert_array_equal(device.copy_to_host(), np.maximum(values, 2))


def test_gufunc_broadcasts_and_converts(weighted_sum):
    values, weights, bias = rng.random((3, 1, 7)), rng.random((4, 7)).astype(np.float32), rng.random(4)
    expected = (values * weights).sum(-1) + bias
    assert_allclose(weighted_sum(values, weights, bias), expected)
    out = cuda.device_array((3, 4), np.float32)
    assert weighted_sum(values, cuda.to_device(weights), bias, out) is out
    assert_allclose(out.copy_to_host(), expected, rtol=1e-6)
    assert pickle.loads(cloudpickle.dumps(weighted_sum))([1.0, 2.0], [3.0, 4.0], 1) == 12


def test_gufunc_refuses(weighted_sum):
    with pytest.raises(ValueError, match="n=3"):
        weighted_sum(np.ones(2), np.ones(3), 0)
    with pytest.raises(ValueError, match="too few axes"):
        weighted_sum(1.0, np.ones(3), 0)
    with pytest.raises(ValueError, match="layout"):
        cuda.guvectorize(["void(f8[:], f8[:])"], "n->n")(lambda a, b: None)
    with pytest.raises(TypeError, match="parameter 1"):
        cuda.guvectorize(["void(f8[:], f8)"], "(n)->()")(lambda a, b: None)


def test_device_arrays_of_one_shape_with_and_without_overlap():
    combine = cuda.vectorize(["float32(float32, float32)"])(lambda x, y: 2 * x + y)
    host = np.arange(1024, dtype=np.float32).reshape(4, 256)
    device = cuda.to_device(host)
    assert np.array_equal(combine(device, 0.5).copy_to_host(), 2 * host + 0.5)
    assert combine(device, device, out=(device,)) is device
    combine(device[:3], 1.0, out=device[1:])
    assert np.array_equal(device[1:].copy_to_host(), 6 * host[:3] + 1)
    assert combine(device[:0], 1.0).shape == (0, 256)


def test_a_generalized_ufunc_can_change_its_inputs():
    def take_first(items, out):
        out[0], items[0] = items[0], 0

    rows = np.arange(1.0, 7).reshape(2, 3)
    assert cuda.guvectorize("void(f8[:], f8[:])", "(n)->()", writable_args=("items",))(take_first)(rows).tolist() == [
        1,
        4,
    ]
    assert rows.tolist() == [[0, 2, 3], [0, 5, 6]]
    with pytest.raises(ValueError, match="writable_args"):
        cuda.guvectorize("void(f8[:], f8[:])", "(n)->()", writable_args=("out",))(take_first)


def test_a_generalized_ufunc_reads_an_input_that_is_also_its_output():
    @cuda.guvectorize("void(f8[:], f8[:])", "(n)->(n)")
    def mirror(items, out):
        for i in range(items.size):
            out[i] = items[-1 - i]

    host = np.arange(8.0).reshape(2, 4)
    device = cuda.to_device(host)
    mirror(device, out=device)
    assert np.array_equal(device.copy_to_host(), host[:, ::-1])


def test_scalars_alone_give_a_scalar():
    result = cuda.vectorize(["f8(f8, f8)"])(lambda x, y: x + y)(1.5, np.float64(2))
    assert type(result) is type(np.add(1.5, 2)) and result == 3.5


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_store_into_an_input_reaches_it(dtype):
    @cuda.guvectorize(["void(f8[:], f8[:], f8[:])"], "(n),(n)->()")
    def drain(source, amounts, total):
        source -= amounts
        total[0] = source.sum()

    rows, amounts = np.full((3, 4), 5, dtype), np.broadcast_to(1.0, 2)
    assert drain(rows[:, ::2], amounts).tolist() == [8] * 3
    assert (rows == [4, 5, 4, 5]).all()
    with pytest.raises(ValueError, match="argument 0.*read-only"):
        drain(amounts, amounts)
