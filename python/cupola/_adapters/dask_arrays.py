"""Has Dask count the bytes of a device array, and send one between workers."""

from __future__ import annotations

import importlib
import pickle
import sys
from typing import Any

import numpy as np

_Header = dict[str, Any]


def _arrays() -> Any:
    return sys.modules["cupola.cuda.cudadrv.devicearray"]


def size_arrays() -> None:
    """For `dask.sizeof`."""
    sys.modules["dask.sizeof"].sizeof.register(_arrays().DeviceNDArray, lambda array: int(array.nbytes))


def _to_device_frames(array: Any) -> tuple[_Header, list[Any]]:
    if not (array.is_c_contiguous() or array.is_f_contiguous()):
        array = array.copy()
    if array.stream:  # Whoever sends the frame reads it by its address.
        array.stream.synchronize()
    header = {"shape": array.shape, "strides": array.strides, "dtype": pickle.dumps(array.dtype)}
    return header, [_arrays().DeviceNDArray((array.nbytes,), None, np.uint8, array.stream, array.gpu_data)]


def _from_device_frames(header: _Header, frames: list[Any]) -> Any:
    frame = _arrays().as_device_array(frames[0])
    shape, strides = tuple(header["shape"]), tuple(header["strides"])
    return _arrays().DeviceNDArray(shape, strides, pickle.loads(header["dtype"]), frame.stream, frame.gpu_data)


def _to_host_frames(array: Any) -> tuple[_Header, list[Any]]:
    header, (frame,) = _to_device_frames(array)
    return header, [memoryview(frame.__array__())]


def _from_host_frames(header: _Header, frames: list[Any]) -> Any:
    return _from_device_frames(header, [_arrays().auto_device(np.frombuffer(frames[0], np.uint8))[0]])


def serialize_arrays() -> None:
    """For the serializers "cuda", whose frames stay on the device, and "dask"."""
    on_device, on_host = (importlib.import_module(f"distributed.protocol.{name}") for name in ("cuda", "serialize"))
    cls = _arrays().DeviceNDArray
    on_device.cuda_serialize.register(cls, _to_device_frames)
    on_device.cuda_deserialize.register(cls, _from_device_frames)
    on_host.dask_serialize.register(cls, _to_host_frames)
    on_host.dask_deserialize.register(cls, _from_host_frames)
