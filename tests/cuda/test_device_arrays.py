import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
from cupola import core, cuda, types
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

POINT = np.dtype([("u", "f4"), ("v", "f8")], align=True)
BODY = np.dtype([("id", "i1"), ("at", POINT), ("hits", "i8", (2, 3))], align=True)
quick = settings(max_examples=120, deadline=None, derandomize=True)


def counting(shape, dtype=np.int32, order="C"):
    return np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape, order=order)


@st.composite
def indexed(draw):
    shape = draw(hnp.array_shapes(min_dims=1, max_dims=4, max_side=5))
    host = counting(shape, draw(st.sampled_from(["u1", "i2", "f4", "f8", "c16", "S3"])), draw(st.sampled_from("CF")))
    return host, draw(hnp.basic_indices(shape, allow_newaxis=True))


@quick
@given(indexed())
def test_indexing_agrees_with_numpy(case):
    host, key = case
    got = cuda.to_device(host)[key]
    assert isinstance(got, cuda.DeviceNDArray) == isinstance(host[key], np.ndarray)
    assert_array_equal(np.asarray(got), host[key], strict=isinstance(got, cuda.DeviceNDArray))


@quick
@given(indexed(), st.booleans())
def test_assignment_changes_only_the_view(case, from_device):
    host, key = case
    device = cuda.to_device(host)
    values = np.flip(np.asarray(host[key])).copy()
    device[key] = cuda.to_device(values) if from_device else values
    host[key] = values
    assert_array_equal(device.copy_to_host(), host)


@quick
@given(indexed())
def test_copy_into_a_host_view_changes_only_the_view(case):
    host, key = case
    key = (*key, ...) if isinstance(key, tuple) and Ellipsis not in key else key
    got, want = np.zeros_like(host), np.zeros_like(host)
    if isinstance(got[key], np.ndarray):
        cuda.to_device(host[key].copy()).copy_to_host(got[key])
        want[key] = host[key]
    assert_array_equal(got, want)


@quick
@given(indexed(), st.data())
def test_reshape_gives_a_view_exactly_when_numpy_does(case, data):
    host, key = case
    if np.ndim(host[key]) == 0 or host[key].size == 0:
        return
    first = data.draw(st.sampled_from([n for n in range(1, host[key].size + 1) if host[key].size % n == 0]))
    shape, order = data.draw(st.permutations([first, -1, 1])), data.draw(st.sampled_from("CF"))
    want, view = host[key].reshape(shape, order=order), cuda.to_device(host)[key]
    if np.shares_memory(want, host):
        assert_array_equal(view.reshape(shape, order=order).copy_to_host(), want)
    else:
        with pytest.raises(NotImplementedError, match="copy"):
            view.reshape(shape, order=order)


@pytest.mark.parametrize("key", [np.s_[::3, ::-2], np.s_[:, 5], np.s_[10:-10, 100:500], np.s_[::-1, ::-1]])
def test_large_strided_copies(key):
    host = counting((5000, 600), np.int16)
    device = cuda.to_device(host)
    assert_array_equal(device[key].copy_to_host(), host[key])
    device[key].copy_to_device(-host[key])
    host[key] *= -1
    assert_array_equal(device.copy_to_host(), host)
    device[key] = host[key] = 7
    assert_array_equal(device.copy_to_host(), host)


def test_many_axes():
    host = counting((3,) * 8, np.uint8)
    key = (slice(None, None, 2),) * 8
    assert_array_equal(cuda.to_device(host)[key].transpose().copy_to_host(), host[key].T)


def test_overlapping_assignment():
    host = counting(1000)
    device = cuda.to_device(host)
    for array in (host, device):
        array[1:] = array[:-1]
        array[:] = array[::-1]
    assert_array_equal(device.copy_to_host(), host)


def test_assignment_broadcasts_and_converts():
    device = cuda.device_array((4, 3), np.float32)
    device[...] = cuda.to_device(np.arange(3))
    assert_array_equal(device.copy_to_host(), np.tile(np.arange(3), (4, 1)))
    with pytest.raises(ValueError, match=r"broadcast input array from shape \(2,\) into shape \(4,3\)"):
        device[...] = [1, 2]


@pytest.mark.parametrize("axes", [None, (1, 0, 2), (2, 0, 1), (-1, -2, 0)])
def test_transpose_is_a_contiguous_copy(axes):
    host = counting((3, 4, 5))
    got = cuda.to_device(host).transpose(axes)
    assert got.is_c_contiguous()
    assert_array_equal(got.copy_to_host(), host.transpose(axes))


def test_view_squeeze_and_split():
    host = counting((4, 1, 6), np.int16)
    device = cuda.to_device(host)
    assert_array_equal(device.view("i4").copy_to_host(), host.view("i4"))
    assert device.squeeze().shape == device.squeeze(axis=1).shape == (4, 6)
    assert [len(part) for part in device.ravel().split(10)] == [10, 10, 4]


def test_layouts_survive_the_trip():
    fortran = cuda.to_device(counting((3, 4), order="F"))
    assert fortran.is_f_contiguous() and fortran.copy_to_host().flags.f_contiguous
    assert cuda.device_array_like(fortran).strides == fortran.strides
    repeated = np.broadcast_to(np.arange(3), (1000, 3))
    device = cuda.to_device(repeated)
    assert device.alloc_size == 24
    assert_array_equal(device.copy_to_host(), repeated)


def test_records():
    host = np.zeros(3, BODY)
    device = cuda.to_device(host)
    for array in (host, device):
        array[1]["at"]["v"] = 2.5
        array[2]["hits"][1, :] = [1, 2, 3]
        array["id"] = [4, 5, 6]
        array[0] = array[2]
    assert device[1]["at"]["v"] == 2.5
    assert_array_equal(device.copy_to_host(), host)
    assert_array_equal(device["hits"].copy_to_host(), host["hits"])
    assert cuda.from_cuda_array_interface(device.__cuda_array_interface__, device).dtype == BODY


def test_type_objects_are_dtypes():
    assert cuda.device_array(2, types.float32).dtype == np.float32


def test_the_axes_of_an_item_type_are_unfolded():
    assert cuda.device_array(2, ("f4", (3,))).shape == cuda.pinned_array(2, ("f4", (3,))).shape == (2, 3)


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda a: cuda.device_array(-1), ValueError, "negative"),
        (lambda a: cuda.device_array((2**40, 2**40)), ValueError, "too big"),
        (lambda a: cuda.device_array((1,) * 33), ValueError, "at most 32"),
        (lambda a: cuda.device_array(2.5), TypeError, "integer"),
        (lambda a: cuda.device_array(2, object), TypeError, "Python objects"),
        (lambda a: cuda.device_array(2, order="Z"), ValueError, "order"),
        (lambda a: cuda.to_device(np.ma.masked_array([1])), TypeError, "mask"),
        (lambda a: list(a[0, ...]), TypeError, "without axes"),
        (lambda a: a[6], IndexError, "out of bounds"),
        (lambda a: a[0, 0], IndexError, "too many"),
        (lambda a: a[[0, 1]], TypeError, "not by list"),
        (lambda a: a["x"], IndexError, "records"),
        (lambda a: a.reshape(4, -1), ValueError, "cannot reshape"),
        (lambda a: a[::2].ravel(), NotImplementedError, "copy"),
        (lambda a: a.copy_to_host(np.zeros(5, np.int32)), ValueError, "incompatible shape"),
        (lambda a: a.copy_to_device(np.zeros(6)), TypeError, "incompatible dtype"),
        (lambda a: a.copy_to_host(np.broadcast_to(np.int32(0), 6)), ValueError, "read-only"),
        (lambda a: cuda.DeviceNDArray(7, None, "i4", gpu_data=a.gpu_data), ValueError, "needs 28 bytes"),
    ],
)
def test_bad_input_is_named(make, error, text):
    with pytest.raises(error, match=text):
        make(cuda.to_device(counting(6)))


def test_pickles_and_copies_hold_the_values():
    host = counting((4, 3))
    device = cuda.to_device(host)[::-2]
    for twin in (pickle.loads(pickle.dumps(device)), copy.deepcopy(device), device.copy()):
        twin[0, 0] = -1
        assert_array_equal(twin.copy_to_host()[1:], host[::-2][1:])
    assert_array_equal(device.copy_to_host(), host[::-2])


class DLPackOnly:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **kwargs):
        return self.array.__dlpack__(**kwargs)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_dlpack_round_trip_shares_memory():
    device = cuda.to_device(counting((4, 6)))
    view = cuda.as_cuda_array(DLPackOnly(device[1:, ::-2]))
    view[0, 0] = -1
    assert device[1, 5] == -1
    with pytest.raises(BufferError, match="cannot describe"):
        cuda.device_array(1, POINT).__dlpack__()


def test_a_view_keeps_its_exporter_alive_but_not_for_ever():
    class Exporter:
        def __init__(self):
            self.storage = cuda.to_device(np.arange(4))
            self.__cuda_array_interface__ = self.storage.__cuda_array_interface__

    exporter = Exporter()
    view = exporter.cycle = cuda.as_cuda_array(exporter)[1:]
    alive = weakref.ref(exporter)
    del exporter
    gc.collect()
    assert alive() is not None and view[0] == 1
    del view
    gc.collect()
    assert alive() is None


def test_arrays_and_core_buffers_are_one_memory():
    device = cuda.to_device(counting(8, np.uint8))
    stream = core.Device().default_stream
    device[4:].buffer.fill(9, stream=stream)
    stream.sync()
    again = cuda.DeviceNDArray(8, None, np.uint8, gpu_data=device.buffer)
    assert again.copy_to_host().tolist() == [0, 1, 2, 3, 9, 9, 9, 9]


@pytest.mark.parametrize("scalar", [np.float32(1.5), np.datetime64("2020-02-03"), np.ones(1, "i4,f8")[0]])
def test_a_numpy_scalar_goes_to_the_device_as_its_array_does(scalar):
    assert cuda.to_device(scalar).copy_to_host().ravel().tolist() == np.ravel(scalar).tolist()
