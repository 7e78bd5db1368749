import warnings

import numpy as np
import pytest
from cupola import cuda
from cupola.cuda.kernels.transpose import transpose

total = cuda.reduce(lambda a, b: a + b)


@pytest.mark.parametrize("size", [0, 1, 2, 255, 256, 257, 4095, 4096, 70_001])
def test_reduce_sizes(size):
    values = np.arange(size, dtype=np.int32)
    with warnings.catch_warnings(action="error"):
        result = total(values, init=3)
    assert result == values.sum(dtype=np.int32) + 3 and result.dtype == np.int32


def test_reduce_needs_no_identity():
    least = cuda.Reduce(lambda a, b: min(a, b))
    values = np.random.default_rng(0).uniform(5, 6, 999)
    assert least(cuda.to_device(values)[::-3], init=None) == values[::-3].min()


def test_reduce_into_device_array_on_a_stream():
    stream, result = cuda.stream(), cuda.device_array(1, np.int32)
    assert total(np.ones(100, np.int32), size=40, res=result, stream=stream) is None
    stream.synchronize()
    assert result[0] == 40


def test_reduce_refuses():
    with pytest.raises(TypeError, match="1D"):
        total(np.ones((2, 2)))
    with pytest.raises(ValueError, match="has 3 items"):
        total(np.ones(3), size=4)


@pytest.mark.parametrize("dtype", ["f4", "?", "c16", "i4,(9,)f4"])
def test_transpose(dtype):
    for shape in [(1, 1), (33, 70), (0, 4)]:
        values = np.arange(shape[0] * shape[1]).reshape(shape).astype(dtype)
        np.testing.assert_array_equal(transpose(cuda.to_device(values)).copy_to_host(), values.T)


def test_transpose_checks_the_output():
    with pytest.raises(ValueError, match="shape"):
        transpose(cuda.device_array((2, 3)), cuda.device_array((2, 3)))


def test_a_reduction_takes_the_items_alone():
    a = np.arange(2.0, 7.0)
    assert (cuda.reduce(lambda x, y: x * y)(a), cuda.reduce(lambda x, y: max(x, y))(-a)) == (a.prod(), -2)
