import ctypes
import gc
import types
import weakref

import numpy as np
import pytest
from cupola import core, cuda
from cupola.core.utils import StridedMemoryView, args_viewable_as_strided_memory

BASE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


class Interface:
    def __init__(self, buffer, **entries):
        self.__cuda_array_interface__ = {"version": 3, "data": (buffer.handle, True), "typestr": "<i4", **entries}


@pytest.mark.parametrize("array", [BASE, BASE.T, BASE[:, ::-1, 1::2], BASE.astype(np.complex128), BASE > 3])
@pytest.mark.parametrize("source", ["from_dlpack", "from_any_interface"])
def test_host_arrays(array, source):
    view = getattr(StridedMemoryView, source)(array, -1)
    assert (view.ptr, view.shape, view.dtype, view.size) == (array.ctypes.data, array.shape, array.dtype, array.size)
    assert view.strides == tuple(stride // array.itemsize for stride in array.strides)
    assert view.device_id == -1 and not view.is_device_accessible and not view.readonly and view.exporting_obj is array
    assert (np.from_dlpack(view) == array).all()


def test_array_interface():
    view = StridedMemoryView.from_array_interface(BASE)
    assert (view.ptr, view.shape, view.strides, view.device_id) == (BASE.ctypes.data, (2, 3, 4), None, -1)
    assert StridedMemoryView.from_array_interface(BASE.T).strides == (1, 4, 12)


def test_the_exporter_lives_as_long_as_the_view():
    array = np.arange(3)
    alive, view = weakref.ref(array), StridedMemoryView.from_dlpack(array, -1)
    del array
    gc.collect()
    assert alive() is not None
    del view
    assert alive() is None


def test_cuda_array_interface(device, stream, hold):
    buffer, consumer = device.allocate(48, stream=stream), device.create_stream()
    release = hold(stream)
    array = Interface(buffer, shape=(3, 2), strides=(16, 8), stream=int(stream.handle))
    view = StridedMemoryView.from_cuda_array_interface(array, -1)
    assert (view.ptr, view.strides, view.device_id, view.readonly) == (buffer.handle, (4, 2), 0, True)
    consumer.sync()
    StridedMemoryView.from_any_interface(array, int(consumer.handle))
    assert not consumer.record().is_done
    release()
    assert StridedMemoryView.from_cuda_array_interface(Interface(buffer, shape=(12,)), -1).strides is None


def test_what_is_no_array():
    for source in ("from_any_interface", "from_dlpack", "from_cuda_array_interface"):
        with pytest.raises(BufferError):
            getattr(StridedMemoryView, source)([1, 2], -1)


def test_from_buffer(pinned):
    buffer, values = pinned(BASE)
    view = StridedMemoryView.from_buffer(buffer, (4, 6), (1, 4), dtype=np.dtype("f4"))
    assert view.exporting_obj is buffer and view.is_device_accessible and "shape=(4, 6)" in repr(view)
    assert (np.from_dlpack(view) == values.reshape(6, 4).T).all()
    untyped = StridedMemoryView.from_buffer(buffer, (24,), itemsize=4)
    assert untyped.dtype is None and untyped.strides is None
    assert (np.from_dlpack(untyped.view(dtype=np.dtype("i4"))) == values.view("i4").ravel()).all()
    assert untyped.view(dtype="f8").shape == (12,) and untyped.view((2, 12), "f4").shape == (2, 12)
    buffer.close()
    del values
    assert np.from_dlpack(view).sum() == BASE.sum()


@pytest.mark.parametrize(
    ("shape", "strides", "keywords"),
    [
        ((25,), None, {"itemsize": 4}),
        ((13,), (2,), {"itemsize": 4}),
        ((2,), (-1,), {"itemsize": 4}),
        ((2, 2), (1,), {"itemsize": 4}),
        ((-1,), None, {"itemsize": 4}),
        ((2**40, 2**40), None, {"itemsize": 4}),
        ((2,), None, {}),
        ((2,), None, {"itemsize": 2, "dtype": np.dtype("f4")}),
    ],
)
def test_layouts_that_do_not_fit(pinned, shape, strides, keywords):
    with pytest.raises(ValueError):  # noqa: PT011
        StridedMemoryView.from_buffer(pinned(BASE)[0], shape, strides, **keywords)


def test_decorator(stream):
    @args_viewable_as_strided_memory((1,))
    def shape_of(scale, array, *, extra):
        return scale, array.view(-1).shape, extra

    assert shape_of(2, BASE, extra=3) == (2, (2, 3, 4), 3) and shape_of.__name__ == "shape_of"


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_device_arrays(stream, library):
    module = pytest.importorskip(library)
    array = module.asarray(BASE, **({"device": "cuda"} if library == "torch" else {}))[:, 1:, ::2]
    view = StridedMemoryView.from_any_interface(array, int(stream.handle))
    assert (view.shape, view.strides, view.dtype, view.device_id) == ((2, 2, 2), (12, 4, 2), np.float32, 0)
    assert module.from_dlpack(view).tolist() == BASE[:, 1:, ::2].tolist()
    buffer = core.Device().allocate(4, stream=stream)
    buffer.fill(5, stream=stream)
    assert module.from_dlpack(buffer).tolist() == [5] * 4


def test_copies_with_any_strides(device, stream):
    def on_device(strides):
        return StridedMemoryView.from_buffer(device.allocate(192, stream=stream), (2, 3, 4), strides, dtype=BASE.dtype)

    fortran, spread = on_device((1, 2, 6)), on_device((24, 8, 2))
    result = np.zeros((4, 3, 2), np.float32).T
    fortran.copy_from(BASE[::-1], stream)
    fortran.copy_to(spread, stream)
    spread.copy_to(StridedMemoryView.from_dlpack(result, -1), stream)
    assert (result == BASE[::-1]).all()
    for other, message in (
        (BASE[0], "shapes"),
        (BASE.view("i4"), "dtype"),
        (np.broadcast_to(BASE, BASE.shape), "read-only"),
    ):
        with pytest.raises(ValueError, match=message):
            spread.copy_to(other, stream)


def test_a_view_of_a_device_array_copies_from_and_to_numpy(stream):
    view, back = StridedMemoryView.from_any_interface(cuda.device_array_like(BASE), -1), np.zeros_like(BASE)
    view.copy_from(BASE, stream)
    view.copy_to(back, stream)
    assert np.array_equal(back, BASE)


def test_the_constructor_is_deprecated():
    with pytest.deprecated_call(match="from_any_interface"):
        view = StridedMemoryView(np.zeros((2, 3)), -1)
    layout = view._layout[1:]
    assert view.view() is view and view.view(layout)._layout is layout


def test_the_exchange_table_of_dlpack():
    """The table is read as dlpack.h lays it out, and NumPy takes the tensor that it gives."""
    python = ctypes.PyDLL(None)
    python.PyCapsule_GetPointer.restype, python.PyCapsule_New.restype = ctypes.c_void_p, ctypes.py_object
    capsule = ctypes.py_object(StridedMemoryView.__dlpack_c_exchange_api__)
    table = (ctypes.c_void_p * 7).from_address(python.PyCapsule_GetPointer(capsule, b"dlpack_exchange_api"))
    give, take, lend = map(ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p), table[3:6])
    array = np.arange(12.0).reshape(3, 4)[:, ::2]
    view, tensor, made = StridedMemoryView.from_any_interface(array), ctypes.c_void_p(), ctypes.py_object()
    assert give(id(view), ctypes.byref(tensor)) == 0 and take(tensor, ctypes.byref(made)) == 0
    assert np.array_equal(np.from_dlpack(made.value), array) and made.value.ptr == array.ctypes.data
    words = (ctypes.c_int64 * 6)()
    assert lend(id(view), words) == 0 and words[0] == array.ctypes.data
    assert [(ctypes.c_int64 * 2).from_address(words[at])[:] for at in (3, 4)] == [[3, 2], [4, 2]]
    with pytest.raises(TypeError, match="must be a StridedMemoryView"):
        lend(id(array), words)
    with pytest.raises(BufferError, match="max_version"):
        view.__dlpack__(max_version=())


def test_an_array_of_another_kind_of_device_is_refused():
    vulkan = types.SimpleNamespace(__dlpack_device__=lambda: (7, 0), __dlpack__=np.zeros(1).__dlpack__)
    with pytest.raises(BufferError, match="CUDA cannot reach"):
        StridedMemoryView.from_dlpack(vulkan)
