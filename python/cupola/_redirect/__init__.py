"""Makes imports of the packages that Cupola replaces give Cupola."""

from __future__ import annotations

import importlib
import os
import sys
import warnings
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each of these, with its submodules, is one of ours. The longest match counts.
_REPLACED = {
    "cuda.bindings": "cupola.bindings",
    "cuda.core": "cupola.core",
    "cuda.cuda": "cupola.bindings.driver",
    "cuda.cudart": "cupola.bindings.runtime",
    "cuda.nvrtc": "cupola.bindings.nvrtc",
    "numba.cuda": "cupola.cuda",
    "numba.cuda.vectorizers": "cupola._redirect.vectorizers",
    "numba_cuda_mlir.compiler": "cupola.cuda",
    "numba_cuda_mlir.cuda": "cupola.cuda",
    "numba_cuda_mlir.errors": "cupola.errors",
    "numba_cuda_mlir.extending": "cupola.extending",
    "numba_cuda_mlir.numba_cuda": "cupola.cuda",
    "numba_cuda_mlir.types": "cupola.types",
}
# Modules inside Numba-CUDA whose public names Cupola has in another.
_MERGED = {
    "cupola.cuda": "api cache_hints compiler device_init intrinsics np.ufunc stubs",
    "cupola._redirect.numpy_support": "np np.numpy_support",
    "cupola.types": "core.sigutils core.types",
}
_MERGED_INTO = {f"cupola.cuda.{name}": ours for ours, names in _MERGED.items() for name in names.split()}
# Where Numba is not installed, kernels still want these parts of it.
_WITHOUT_NUMBA = {
    "numba.core.config": "cupola.cuda.config",
    "numba.core.errors": "cupola.errors",
    "numba.core.extending": "cupola.extending",
    "numba.core.types": "cupola.types",
    "numba.config": "cupola.cuda.config",
    "numba.extending": "cupola.extending",
    "numba.types": "cupola.types",
}


class _StandIn(ModuleType):
    """A parent of a replaced package, where the real parent is absent."""

    def __getattr__(self, name: str) -> Any:
        if _target(f"{self.__name__}.{name}"):
            return importlib.import_module(f"{self.__name__}.{name}")
        if self.__name__ in ("numba", "numba_cuda_mlir") and not name.startswith("_"):
            from cupola import errors, types

            if name in ("carray", "farray", "guvectorize", "literal_unroll", "literally", "vectorize"):
                return getattr(importlib.import_module("cupola.cuda"), name)
            is_type = isinstance(vars(types).get(name), types.Type) and name != "bool"
            if is_type or name in ("from_dtype", "optional", "typeof"):
                return getattr(types, name)
            if self.__name__ == "numba" and name in errors.__all__:
                return getattr(errors, name)
        raise AttributeError(f"{self.__name__}.{name} is not among the parts of {self.__name__} that Cupola replaces")


def _numba_is_absent() -> bool:
    return isinstance(sys.modules.get("numba"), _StandIn)


def _target(name: str) -> str | None:
    """The name of our module for `name`, if it is replaced."""
    table = _REPLACED | _WITHOUT_NUMBA if _numba_is_absent() else _REPLACED
    package = name
    while package and package not in table:
        package = package.rpartition(".")[0]
    if not package:
        return None
    ours = table[package] + name[len(package) :]
    return _MERGED_INTO.get(ours, ours)


class _Importer:
    """The finder and loader that `install` puts first on `sys.meta_path`."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith(("numba", "cuda")):
            return None
        if ours := _target(name):
            try:
                module = importlib.import_module(ours)
            except ModuleNotFoundError as error:
                if error.name != ours:
                    raise
                return None
            return ModuleSpec(name, self, loader_state=module)  # type: ignore[arg-type]
        absent = name in ("numba", "cuda") and not self._found_by_others(name)
        if absent or name == "numba_cuda_mlir" or (name == "numba.core" and _numba_is_absent()):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def _found_by_others(self, name: str) -> bool:
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        return any(finder.find_spec(name, None) for finder in others)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return None if spec.loader_state else _StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        # An import gives whatever stands in sys.modules afterwards, so our module keeps its own name and spec.
        if module.__spec__ and module.__spec__.loader_state:
            sys.modules[module.__name__] = module.__spec__.loader_state
        if module.__name__ == "numba.cuda" and not _numba_is_absent():
            importlib.import_module("cupola._redirect.settings").follow(sys.modules["numba.core.config"])


_importer = _Importer()


def install() -> None:
    """Makes `numba.cuda`, `numba_cuda_mlir.cuda`, `cuda.core` and `cuda.bindings` import Cupola.

    It holds for this process and, through `PYTHONPATH`, for the Python processes that it starts, whether or not
    those packages are installed. The rest of Numba is untouched. Call it before anything imports them.
    """
    if _importer not in sys.meta_path:
        _forget_originals()
        sys.meta_path.insert(0, _importer)
    startup = os.path.join(os.path.dirname(__file__), "startup")
    inherited = [folder for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]
    if startup not in inherited:
        os.environ["PYTHONPATH"] = os.pathsep.join([startup, *inherited])


def _forget_originals() -> None:
    loaded = [name for name in list(sys.modules) if _target(name)]
    for name in loaded:
        del sys.modules[name]
        parent, _, child = name.rpartition(".")
        if name in _REPLACED and parent not in loaded and parent in sys.modules:
            vars(sys.modules[parent]).pop(child, None)
            message = f"{name} was imported before cupola.install(); code that imported it then keeps the original"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
