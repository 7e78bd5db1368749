"""Pickling kernels. Their source travels, and each process compiles it for its own device."""

from __future__ import annotations

import functools
import importlib
import io
import pickle
import sys
from typing import Any

import cloudpickle

from cupola._pickling import versioned
from cupola.cuda.dispatcher import CUDADispatcher


def reduce(kernel: CUDADispatcher) -> tuple[Any, ...]:
    """A kernel that can be imported is pickled by its name, and any other by value."""
    if _is_importable(kernel):
        return versioned(_import, kernel.__module__, kernel.__qualname__)
    data = io.BytesIO()
    _Pickler(data).dump(kernel)
    return versioned(_load, data.getvalue())


class _Pickler(cloudpickle.Pickler):
    """Makes each kernel before its function, which may refer back to it."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CUDADispatcher) and not _is_importable(obj):
            state = obj.py_func, obj.targetoptions | {"extensions": obj.extensions}, obj.declared_signatures
            return _make_blank, (type(obj),), state, None, None, _fill
        return super().reducer_override(obj)


def _is_importable(kernel: CUDADispatcher) -> bool:
    module = kernel.__module__
    if module == "__main__" or module not in sys.modules:
        return False
    if any(f"{module}.".startswith(f"{name}.") for name in cloudpickle.list_registry_pickle_by_value()):
        return False
    try:
        return sys.modules[module].__spec__ is not None and _import(module, kernel.__qualname__) is kernel
    except AttributeError:
        return False


# Stored pickles name the functions below, so they must stay where they are.


def _import(module: str, name: str) -> Any:
    return functools.reduce(getattr, name.split("."), importlib.import_module(module))


@functools.lru_cache(maxsize=64)
def _load(data: bytes) -> CUDADispatcher:
    """A worker that is sent one kernel with each task compiles it once."""
    return pickle.loads(data)


def _make_blank(cls: type[CUDADispatcher]) -> CUDADispatcher:
    return cls.__new__(cls)


def _fill(kernel: CUDADispatcher, state: tuple[Any, ...]) -> None:
    CUDADispatcher.__init__(kernel, *state)
