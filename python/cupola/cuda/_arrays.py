"""Making arrays on the device, and in host memory that suits it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from cupola import _cuda
from cupola.cuda.cudadrv import devicearray
from cupola.cuda.cudadrv._ipc import IpcHandle
from cupola.cuda.cudadrv.devicearray import DeviceNDArray, ManagedNDArray, MappedNDArray
from cupola.cuda.cudadrv.devices import get_context


def to_device(obj: Any, stream: Any = 0, copy: bool = True, to: DeviceNDArray | None = None) -> Any:
    """Copies a host array or record to the device. What is already there is viewed, not copied.

    Args:
        obj: Anything that NumPy makes an array of, with any strides; or a list of instances of a dataclass.
        stream: With one, the copy is asynchronous, and the stream becomes the array's.
        copy: If false, the memory is left uninitialised.
        to: An array to copy into, in place of a new one.
    """
    if to is None:
        return devicearray.auto_device(obj, stream, copy)[0]
    if copy:
        to.copy_to_device(obj, stream)
    return to


def device_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C", stream: Any = 0
) -> DeviceNDArray:
    """An uninitialised array on the device."""
    return _cuda.empty(shape, _item_type(dtype), strides, order, stream)


def pinned_array(shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C") -> np.ndarray:
    """An uninitialised NumPy array in page-locked memory, to and from which copies are fastest and asynchronous."""
    return _over_memory(np.ndarray, get_context().memhostalloc, shape, dtype, strides, order)


def mapped_array(
    shape: Any,
    dtype: Any = np.float64,
    strides: Any = None,
    order: str = "C",
    stream: Any = 0,
    portable: bool = False,
    wc: bool = False,
) -> MappedNDArray:
    """An uninitialised NumPy array in page-locked memory that kernels use in place.

    With `portable`, all devices can reach it. With `wc`, the device reads it faster and the host slower.
    """

    def allocate(size: int) -> Any:
        return get_context().memhostalloc(size, True, portable, wc)

    array = _over_memory(MappedNDArray, allocate, shape, dtype, strides, order)
    array.stream = stream
    return array


def managed_array(
    shape: Any,
    dtype: Any = np.float64,
    strides: Any = None,
    order: str = "C",
    stream: Any = 0,
    attach_global: bool = True,
) -> ManagedNDArray:
    """An uninitialised NumPy array in managed memory, which moves to wherever it is used.

    Without `attach_global`, only devices with concurrent managed access can reach it.
    """

    def allocate(size: int) -> Any:
        return get_context().memallocmanaged(size, attach_global)

    array = _over_memory(ManagedNDArray, allocate, shape, dtype, strides, order)
    array.stream = stream
    return array


def device_array_like(ary: Any, stream: Any = 0) -> DeviceNDArray:
    """`device_array` with the shape, dtype and order of axes of `ary`."""
    return device_array(*_like(ary), stream=stream)


def pinned_array_like(ary: Any) -> np.ndarray:
    """`pinned_array` with the shape, dtype and order of axes of `ary`."""
    return pinned_array(*_like(ary))


def mapped_array_like(ary: Any, stream: Any = 0, portable: bool = False, wc: bool = False) -> MappedNDArray:
    """`mapped_array` with the shape, dtype and order of axes of `ary`."""
    return mapped_array(*_like(ary), stream=stream, portable=portable, wc=wc)


def _item_type(dtype: Any) -> Any:
    """NumPy reads the dtype of a Cupola or Numba type from the wrong attribute, or finds none, as for a class."""
    is_class = hasattr(dtype, "__dataclass_fields__") or hasattr(dtype, "_fields")
    if (isinstance(dtype, (type, np.dtype, str, list, tuple, dict)) and not is_class) or dtype is None:
        return dtype
    from cupola import types

    try:
        return types.as_dtype(dtype)
    except TypeError:
        return dtype


def dtype_of(cls: Any) -> np.dtype:
    """The NumPy dtype of a dataclass, a named tuple or a vector type, laid out as the C struct.

    Kernels see the items of an array with this dtype as instances.
    """
    from cupola import types

    return types.as_dtype(cls)


def _like(ary: Any) -> tuple[tuple[int, ...], np.dtype, tuple[int, ...]]:
    """The shape, dtype and strides that `np.empty_like` would choose."""
    if not isinstance(ary, (np.ndarray, devicearray.DeviceNDArrayBase)):
        view = devicearray.as_device_array(ary, sync=False)
        ary = devicearray.host_array(ary) if view is None else view
    shape, steps = ary.shape, ary.strides
    axes = list(range(len(shape)))
    if ary.flags["C_CONTIGUOUS"] or 0 in steps:
        axes.reverse()
    elif not ary.flags["F_CONTIGUOUS"]:
        axes.sort(key=lambda axis: (abs(steps[axis]), -axis))
    strides, step = [0] * len(shape), ary.dtype.itemsize
    for axis in axes:
        strides[axis], step = step, step * max(shape[axis], 1)
    return shape, ary.dtype, tuple(strides)


def _over_memory(cls: type, allocate: Any, shape: Any, dtype: Any, strides: Any, order: str) -> Any:
    dtype = _item_type(dtype)
    shape, strides, offset, size = _cuda.measure(shape, dtype, strides, order)
    return cls(shape, np.dtype(dtype).base, allocate(size), offset, strides)


@contextlib.contextmanager
def _page_locked(arrays: tuple[np.ndarray, ...], mapped: bool) -> Iterator[list[Any]]:
    with contextlib.ExitStack() as stack:
        locked = []
        for array in arrays:
            begin, end = _cuda.host_extents(array)
            locked.append(get_context().mempin(array, begin, end - begin, mapped))
            stack.callback(locked[-1].free)
        stack.callback(_cuda.synchronize)  # Queued work may still be using the memory.
        yield locked


@contextlib.contextmanager
def pinned(*arylist: np.ndarray) -> Iterator[None]:
    """A `with` block in which the memory of these host arrays is page-locked."""
    with _page_locked(arylist, mapped=False):
        yield


@contextlib.contextmanager
def mapped(*arylist: np.ndarray, stream: Any = 0) -> Iterator[Any]:
    """A `with` block that has device arrays over the memory of these host arrays: one, or a list of several."""
    with _page_locked(arylist, mapped=True) as locked:
        views = [
            devicearray.from_array_like(array, stream, memory.view(array.ctypes.data - memory.host_pointer))
            for array, memory in zip(arylist, locked, strict=True)
        ]
        yield views[0] if len(views) == 1 else views


def is_cuda_array(obj: Any) -> bool:
    """Whether `obj` has `__cuda_array_interface__`."""
    return isinstance(obj, devicearray.DeviceNDArrayBase) or hasattr(obj, "__cuda_array_interface__")


def as_cuda_array(obj: Any, sync: bool = True) -> DeviceNDArray:
    """A view of another library's device array, which it keeps alive.

    With `sync`, all work on the view is ordered with the library's, as it would be for `obj` itself.
    """
    view = devicearray.as_device_array(obj, sync=sync)
    if view is None:
        raise TypeError(f"a {type(obj).__name__} offers no device memory through DLPack or __cuda_array_interface__")
    return view


def from_cuda_array_interface(desc: dict[str, Any], owner: Any = None, sync: bool = True) -> DeviceNDArray:
    """A view of the memory that the dictionary `desc` describes, which keeps `owner` alive.

    With `sync`, the host first waits for the stream that `desc` names.
    """
    view = devicearray.as_device_array(owner, desc, sync)
    if view is None:
        raise TypeError("desc must be the dictionary of a __cuda_array_interface__")
    return view


@contextlib.contextmanager
def open_ipc_array(
    handle: Any, shape: Any, dtype: Any, strides: Any = None, offset: int = 0
) -> Iterator[DeviceNDArray]:
    """A `with` block that has an array over another process's memory, given the bytes of its `CUipcMemHandle`."""
    shape, strides, _, size = _cuda.measure(shape, dtype, strides, "C")
    description = {"shape": shape, "strides": strides, "dtype": dtype}
    with devicearray.IpcArrayHandle(IpcHandle(None, handle, size, offset=offset), description) as array:
        yield array
