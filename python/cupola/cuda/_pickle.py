"""Pickling kernels. Their functions travel, with the extensions that they use, and each process compiles its own."""

from __future__ import annotations

import functools
import importlib
import io
import pickle
import sys
from collections.abc import Callable
from typing import Any

import cloudpickle

from cupola import _cuda
from cupola._pickling import versioned
from cupola.compiler import _extensions
from cupola.compiler._extensions import Extension

#: The first format that records the Python version and holds extensions.
_WITH_VERSION = 2


def reduce(kernel: Any, kernel_class: type) -> tuple[Any, ...]:
    """A kernel that can be imported is pickled by its name, and any other by value."""
    by_name = _is_importable(kernel)
    extensions = [each for each in _extensions.used_by(kernel) if not _comes_with_import(each, by_name)]
    if by_name and not extensions:
        return versioned(_import, kernel.__module__, kernel.__qualname__)
    data = io.BytesIO()
    # A kernel with a signature is typed as it is loaded, so the extensions come first.
    _Pickler(data, kernel_class).dump((*extensions, kernel))
    return versioned(_load_bytecode, tuple(sys.version_info[:2]), data.getvalue(), format=_WITH_VERSION)


class _Pickler(cloudpickle.Pickler):
    """Makes each kernel before its function, which may refer back to it."""

    def __init__(self, file: io.BytesIO, kernel_class: type) -> None:
        super().__init__(file)
        self._kernel_class: Any = kernel_class

    def reducer_override(self, obj: Any) -> Any:
        if not isinstance(obj, self._kernel_class):
            return super().reducer_override(obj)
        if _is_importable(obj):
            return _import, (obj.__module__, obj.__qualname__)
        state = obj.py_func, obj.targetoptions | {"extensions": obj.extensions}, obj.declared_signatures
        return _make_blank, (type(obj),), state, None, None, _fill


def _can_import(module: str | None) -> bool:
    if module == "__main__" or getattr(sys.modules.get(module or ""), "__spec__", None) is None:
        return False
    return not any(f"{module}.".startswith(f"{name}.") for name in cloudpickle.list_registry_pickle_by_value())


def _is_importable(function: Callable[..., Any]) -> bool:
    try:
        return _can_import(function.__module__) and _import(function.__module__, function.__qualname__) is function
    except AttributeError:
        return False


def _comes_with_import(extension: Extension, of_kernel: bool) -> bool:
    """Whether importing the extended function registers it. A kernel's module is trusted to import what it needs."""
    module = getattr(extension.function, "__module__", None)
    if of_kernel:
        return _can_import(module)
    return _is_importable(extension.callee) and extension.callee.__module__ == module


# Stored pickles name the functions below, so they must stay where they are.


def _import(module: str, name: str) -> Any:
    return functools.reduce(getattr, name.split("."), importlib.import_module(module))


def _load_bytecode(python: tuple[int, int], data: bytes) -> Any:
    if python != (ours := tuple(sys.version_info[:2])):
        raise pickle.UnpicklingError(
            "this kernel was pickled as bytecode by Python {}.{}, which Python {}.{} would misread: ".format(
                *python, *ours
            )
            + "load it with that version, or define the kernel in a module that both sides can import"
        )
    return _load(data)[-1]


@functools.lru_cache(maxsize=64)
def _load(data: bytes) -> Any:
    """A worker that is sent one kernel with each task compiles it once."""
    return pickle.loads(data)


def _make_blank(cls: Any) -> Any:
    return _cuda.Dispatcher.__new__(cls)


def _fill(kernel: Any, state: tuple[Any, ...]) -> None:
    kernel._define(*state)
