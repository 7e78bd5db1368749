"""Arrays and records in device memory, and NumPy arrays over memory that the device can reach."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from cupola import _cuda
from cupola._adapters import when_imported
from cupola._pickling import versioned
from cupola.cuda import config
from cupola.cuda.cudadrv._context import context_of
from cupola.cuda.cudadrv._ipc import IpcHandle
from cupola.cuda.cudadrv._memory import ManagedMemory, MappedMemory, MemoryPointer
from cupola.cuda.cudadrv._streams import default_stream, external_stream

if TYPE_CHECKING:
    import ctypes

    from cupola.types import Type

__all__ = [
    "DeviceNDArray",
    "DeviceNDArrayBase",
    "DeviceRecord",
    "IpcArrayHandle",
    "ManagedNDArray",
    "MappedNDArray",
    "array_core",
    "auto_device",
    "from_array_like",
    "from_record_like",
    "is_contiguous",
    "is_cuda_ndarray",
    "verify_cuda_ndarray_interface",
]


class DeviceNDArrayBase:
    """What device arrays and records share."""

    #: Converts the items of an array. That takes a kernel, so `cupola.cuda` supplies it.
    _cast: ClassVar[Any]
    __cuda_memory__ = __cuda_ndarray__ = True

    @property
    def gpu_data(self: Any) -> MemoryPointer:
        """The memory from the first item to the end of the highest."""
        owner = self._owner
        if isinstance(owner, MemoryPointer) and owner.device_pointer == self._address:
            return owner
        below = sum((1 - extent) * step for extent, step in zip(self.shape, self.strides, strict=True) if step < 0)
        size = self.size and self.alloc_size - below
        return MemoryPointer(context_of(_cuda.require_context()), self._address, size, self)

    @property
    def device_ctypes_pointer(self: Any) -> ctypes.c_void_p:
        """The address of the first item, for ctypes."""
        import ctypes

        return ctypes.c_void_p(self._address)

    @property
    def itemsize(self: Any) -> int:
        """The bytes in one item."""
        return int(self.dtype.itemsize)

    @property
    def flags(self: Any) -> dict[str, bool]:
        """Whether the array is "C_CONTIGUOUS" and "F_CONTIGUOUS"."""
        return {"C_CONTIGUOUS": self.is_c_contiguous(), "F_CONTIGUOUS": self.is_f_contiguous()}

    def setitem(self: Any, key: Any, value: Any, stream: Any = 0) -> None:
        """`self[key] = value` on a stream. Without one, here or in the array, it waits for the copy."""
        target = self._view(key)
        queue = stream or self.stream or default_stream()
        source: Any = as_device_array(value)
        if source is None and isinstance(value, np.ndarray) and value.dtype != target.dtype:
            # Queued work may yet write page-locked memory, so it cannot be converted here and now.
            source = auto_device(value, queue)[0] if _cuda.is_page_locked(value) else None
        if source is None:
            source = np.asarray(
                value.copy_to_host() if isinstance(value, DeviceRecord) else _as_tuples(value), target.dtype
            )
        elif source.dtype != target.dtype:
            source = self._cast(source, target.dtype, queue)
        target._assign(source, stream or self.stream)
        if not (stream or self.stream):
            queue.synchronize()  # The conversions ran there, also for an array of another device.

    def __setitem__(self, key: Any, value: Any) -> None:
        self.setitem(key, value)

    def __array__(self: Any, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("`copy=False` is not possible: the items must be copied to the host")
        host = self.copy_to_host()
        if self.stream:
            _cuda.synchronize_stream(self.stream)
        return host if dtype is None else host.astype(dtype, copy=False)

    def __reduce__(self) -> tuple[Any, ...]:
        host = self.__array__()
        return versioned(_restore, host, isinstance(self, DeviceRecord))

    def __repr__(self: Any) -> str:
        return f"<{type(self).__name__} shape={self.shape} dtype={self.dtype} at {self._address:#x}>"


class DeviceNDArray(_cuda.NDArray, DeviceNDArrayBase):
    """An array in device memory. Indexing gives views, as in NumPy, and single items come back as host values.

    Args:
        shape: The extent of each axis.
        strides: The step of each axis in bytes, or None for C's order.
        dtype: The type of the items.
        stream: The stream for copies that name none.
        gpu_data: A `MemoryPointer` or a `cupola.core.Buffer` to use in place of new memory.
    """

    @property
    def T(self) -> DeviceNDArray:
        """A C-contiguous copy with the axes reversed."""
        return self.transpose()

    @property
    def _numba_type_(self) -> Type:
        from cupola import types

        layout = "C" if self.is_c_contiguous() else "F" if self.is_f_contiguous() else "A"
        return types.Array(types.from_dtype(self.dtype), self.ndim, layout, readonly=self._readonly)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def transpose(self, axes: Any = None, *more_axes: int) -> DeviceNDArray:
        """A C-contiguous copy with the axes in this order, by default reversed. If none moves, the array itself."""
        return self._transpose((axes, *more_axes) if more_axes else axes)

    def reshape(self, *newshape: Any, order: str = "C") -> DeviceNDArray:
        """A view with another shape, in which one extent may be -1.

        Raises:
            NotImplementedError: Where NumPy would have to copy.
        """
        return self._reshape(newshape[0] if len(newshape) == 1 else newshape, order)

    def ravel(self, order: str = "C", stream: Any = 0) -> DeviceNDArray:
        """A contiguous view with one axis.

        Raises:
            NotImplementedError: Where NumPy would have to copy.
        """
        flat = self._reshape(-1, order, stream)
        if not flat.is_c_contiguous():
            raise NotImplementedError("this ravel needs a copy: call copy() on the array first")
        return flat

    def split(self, section: int, stream: Any = 0) -> Iterator[DeviceNDArray]:
        """Views of `section` items each along the first axis; the last may be shorter."""
        if section < 1:
            raise ValueError(f"a section has at least one item, not {section}")
        return (self.getitem(slice(start, start + section), stream) for start in range(0, len(self), section))

    def get_ipc_handle(self) -> IpcArrayHandle:
        """A handle that another process opens to share this array."""
        handle = context_of(_cuda.require_context()).get_ipc_handle(self.gpu_data)
        return IpcArrayHandle(handle, {"shape": self.shape, "strides": self.strides, "dtype": self.dtype})


class DeviceRecord(_cuda.Record, DeviceNDArrayBase):
    """One item of a structured dtype in device memory, indexed by its fields' names.

    Args:
        dtype: The structured dtype.
        stream: The stream for copies that name none.
        gpu_data: A `MemoryPointer` or a `cupola.core.Buffer` to use in place of new memory.
    """

    @property
    def _numba_type_(self) -> Type:
        from cupola import types

        return types.from_dtype(self.dtype)

    def copy_to_host(self, ary: Any = None, stream: Any = 0) -> Any:
        """Copies the record into `ary`, which is a NumPy record or an array of one, or into a new array."""
        if not isinstance(ary, np.void):
            return super().copy_to_host(ary, stream)
        host = super().copy_to_host(None, stream)
        _cuda.synchronize_stream(stream or self.stream)
        for name in self.dtype.names:
            ary[name] = host[name]
        return ary


_cuda.set_array_classes(DeviceNDArray, DeviceRecord)
IpcHandle._array_class = DeviceNDArray


def _forwarded(name: str) -> property:
    return property(lambda self: getattr(self._on_device(), name), doc=f"As `DeviceNDArray.{name}`.")


class _SharedNDArray(np.ndarray):
    """A NumPy array whose memory kernels use in place. So do its views, while its copies are plain host data."""

    stream: Any = 0

    def __array_finalize__(self, parent: Any) -> None:
        self.stream = getattr(parent, "stream", 0)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if array is self:
            return self
        return array.view(np.ndarray)[()] if array.ndim == 0 else array.view(np.ndarray)

    def _on_device(self) -> DeviceNDArray:
        memory: Any = self
        while isinstance(memory, (np.ndarray, memoryview)):
            memory = memory.base if isinstance(memory, np.ndarray) else memory.obj
        if not isinstance(memory, (MappedMemory, ManagedMemory)):
            raise AttributeError("this array is a copy, which the device cannot reach")
        start = min(self.ctypes.data - memory.host_pointer, memory.size)
        array = DeviceNDArray(self.shape, self.strides, self.dtype, self.stream, memory.view(start))
        return array if self.flags.writeable else array._as_readonly()

    __cuda_array_interface__ = _forwarded("__cuda_array_interface__")
    __cuda_memory__ = _forwarded("__cuda_memory__")
    __cuda_ndarray__ = _forwarded("__cuda_ndarray__")
    alloc_size = _forwarded("alloc_size")
    device_ctypes_pointer = _forwarded("device_ctypes_pointer")
    gpu_data = _forwarded("gpu_data")
    is_c_contiguous = _forwarded("is_c_contiguous")
    is_f_contiguous = _forwarded("is_f_contiguous")

    def copy_to_device(self, ary: Any, stream: Any = 0) -> None:
        """As `DeviceNDArray.copy_to_device`."""
        self._on_device().copy_to_device(ary, stream)

    def copy_to_host(self, ary: Any = None, stream: Any = 0) -> np.ndarray:
        """As `DeviceNDArray.copy_to_host`."""
        return self._on_device().copy_to_host(ary, stream)

    def split(self, section: int, stream: Any = 0) -> Iterator[DeviceNDArray]:
        """As `DeviceNDArray.split`."""
        return self._on_device().split(section, stream)


class MappedNDArray(_SharedNDArray):
    """A NumPy array in page-locked memory that kernels use in place. `cuda.mapped_array` makes one."""


class ManagedNDArray(_SharedNDArray):
    """A NumPy array in managed memory, which kernels use in place. `cuda.managed_array` makes one."""


class IpcArrayHandle:
    """A device array that another process can open, once this object has been pickled there.

    Args:
        ipc_handle: The memory.
        array_desc: The array's "shape", "strides" and "dtype".
    """

    def __init__(self, ipc_handle: IpcHandle, array_desc: dict[str, Any]) -> None:
        self._ipc_handle = ipc_handle
        self._array_desc = array_desc

    def __reduce__(self) -> tuple[Any, ...]:
        return versioned(IpcArrayHandle, self._ipc_handle, self._array_desc)

    def open(self) -> DeviceNDArray:
        """The shared array, in the current context."""
        return self._ipc_handle.open_array(context_of(_cuda.require_context()), **self._array_desc)

    def close(self) -> None:
        """Lets go of the memory, which stays mapped while the array is in use."""
        self._ipc_handle.close()

    def __enter__(self) -> DeviceNDArray:
        return self.open()

    def __exit__(self, *exception: object) -> None:
        self.close()


def as_device_array(obj: Any, description: Any = None, sync: bool = True) -> DeviceNDArray | None:
    """A view of the device memory that `obj` offers or `description` describes, or None if `obj` offers none."""
    if description is None and isinstance(obj, DeviceNDArrayBase):
        return obj if isinstance(obj, DeviceNDArray) else None
    sync = bool(sync and config.CUDA_ARRAY_INTERFACE_SYNC)
    if (found := _cuda.import_array(obj, description, sync)) is None:
        return None
    array, stated_stream = found
    if stated_stream is not None:
        array.stream = external_stream(stated_stream)
        if sync:
            array.stream.synchronize()
    return array


def is_cuda_ndarray(obj: Any) -> bool:
    """Whether `obj` is one of this module's arrays or records."""
    return getattr(obj, "__cuda_ndarray__", False)


def verify_cuda_ndarray_interface(obj: Any) -> None:
    """Raises ValueError unless `obj` is a device array whose size agrees with its shape."""
    if not is_cuda_ndarray(obj) or len(obj.strides) != len(obj.shape) or obj.size != math.prod(obj.shape):
        raise ValueError(f"a {type(obj).__name__} is not a device array")


def from_array_like(ary: Any, stream: Any = 0, gpu_data: Any = None) -> DeviceNDArray:
    """An uninitialised device array with the shape, strides and dtype of `ary`."""
    return DeviceNDArray(ary.shape, ary.strides, ary.dtype, stream, gpu_data)


def from_record_like(rec: Any, stream: Any = 0, gpu_data: Any = None) -> DeviceRecord:
    """An uninitialised device record with the dtype of `rec`."""
    return DeviceRecord(rec.dtype, stream, gpu_data)


def array_core(ary: Any) -> Any:
    """A view without the axes along which a broadcast array repeats."""
    if not ary.strides or not ary.size:
        return ary
    return ary[tuple(0 if stride == 0 else slice(None) for stride in ary.strides)]


def is_contiguous(ary: Any) -> bool:
    """Whether the items of `array_core(ary)` leave no gaps, in C's order."""
    return bool(array_core(ary).flags["C_CONTIGUOUS"])


def auto_device(obj: Any, stream: Any = 0, copy: bool = True, user_explicit: bool = False) -> tuple[Any, bool]:
    """`obj` on the device, and whether that took new memory. Without `copy`, new memory is left uninitialised."""
    if type(obj) is not np.ndarray:
        if isinstance(obj, DeviceNDArrayBase):
            return obj, False
        if (view := as_device_array(obj)) is not None:
            return view, False
    if isinstance(obj, np.void):
        made = from_record_like(obj, stream)
    else:
        obj = host_array(obj)
        made = _cuda.empty_like(obj, stream)
    if copy:
        made.copy_to_device(obj)
    return made, True


def _as_tuples(value: Any, is_field: bool = False) -> Any:
    """Instances of dataclasses, also in a list, in the form in which NumPy takes records."""
    if hasattr(value, "__dataclass_fields__"):
        import dataclasses

        return tuple(_as_tuples(getattr(value, field.name), True) for field in dataclasses.fields(value))
    if isinstance(value, list) and value and hasattr(value[0], "__dataclass_fields__"):
        return list(map(_as_tuples, value))
    return value.value if is_field and isinstance(value, enum.Enum) else value


def host_array(obj: Any) -> np.ndarray:
    """`obj` as a plain NumPy array, without a copy where it can be."""
    if type(obj).__name__ == "MaskedArray":
        raise TypeError("a masked array cannot go to the device, which would ignore the mask: pass its .filled()")
    if isinstance(obj, list) and obj and hasattr(obj[0], "__dataclass_fields__"):
        from cupola import types

        return np.array(_as_tuples(obj), types.as_dtype(type(obj[0])))
    is_foreign = hasattr(obj, "__dlpack__") and not isinstance(obj, np.ndarray | np.generic)
    return np.from_dlpack(obj) if is_foreign else np.asarray(obj)


def _restore(host: np.ndarray, record: bool) -> DeviceNDArrayBase:
    return auto_device(host[()] if record else host)[0]


when_imported("numba", "numba_values.type_arrays")
when_imported("dask.sizeof", "dask_arrays.size_arrays")
when_imported("distributed.protocol", "dask_arrays.serialize_arrays")
