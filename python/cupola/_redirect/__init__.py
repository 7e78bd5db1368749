"""Makes imports of the packages that Cupola replaces give Cupola."""

from __future__ import annotations

import importlib
import os
import sys
import warnings
from collections.abc import Iterable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from cupola._redirect import names

#: Tells child processes which packages are replaced.
CHOICE_VARIABLE = "CUPOLA_REPLACES"

_chosen: set[str] = set()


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
    return names.replacement(name, _chosen, not _numba_is_absent())


def _exists(ours: str) -> bool:
    """Whether Cupola itself has a module of this name."""
    parent = ours.rpartition(".")[0]
    if not parent or not _exists(parent):
        return not parent
    path = getattr(importlib.import_module(parent), "__path__", [])
    return getattr(sys.modules.get(ours), "__name__", "").startswith("cupola") or bool(PathFinder.find_spec(ours, path))


def _original(name: str) -> ModuleSpec | None:
    """What the import would find without us. No package on the way to it is run."""
    parent, path = name.rpartition(".")[0], None
    if name == "numba.cuda" and (newer := _original("numba_cuda")):  # It takes the place of the one inside Numba.
        path = [os.path.join(folder, "numba") for folder in newer.submodule_search_locations or ()]
    elif parent and not (path := list(getattr(_original(parent), "submodule_search_locations", None) or ())):
        return None
    finders = (each for each in sys.meta_path if hasattr(each, "find_spec"))
    others = (each for each in finders if not type(each).__module__.startswith("cupola."))
    return next(filter(None, (finder.find_spec(name, path) for finder in others)), None)


class _Loader:
    """Gives a module that has another name, or a stand-in."""

    def _alias(self, name: str, module: str) -> ModuleSpec | None:
        try:
            return ModuleSpec(name, self, loader_state=importlib.import_module(module))  # type: ignore[arg-type]
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{error.name}."):
                raise
            return None

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return None if spec.loader_state else _StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        # An import gives whatever stands in sys.modules afterwards, so our module keeps its own name and spec.
        if module.__spec__ and module.__spec__.loader_state:
            sys.modules[module.__name__] = module.__spec__.loader_state
        if module.__name__ == "numba.cuda" and not _numba_is_absent():
            importlib.import_module("cupola._redirect.settings").follow(sys.modules["numba.core.config"])
            for name, ours in names.WITH_NUMBA.items():
                setattr(sys.modules["numba.cuda"], name.rpartition(".")[2], importlib.import_module(ours))


class _Importer(_Loader):
    """The finder that `install` puts first."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in names.BUILT_ON_MLIR_INTERNALS and "numba_cuda_mlir" not in sys.modules:
            _chosen.discard("numba_cuda_mlir")
        if not name.startswith(("numba", "cuda")):
            return None
        if ours := _target(name):
            found = names.in_numba(ours) or (ours if _exists(ours) else None)
            return self._alias(name, found) if found else _original(name)
        if name == "numba_cuda_mlir":
            is_wanted = name in _chosen
        elif name in ("numba", "cuda"):
            is_wanted = any(each.startswith(f"{name}.") for each in _chosen) and not _original(name)
        else:
            is_wanted = name == "numba.core" and _numba_is_absent()
        if not is_wanted:
            return None
        spec = ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        spec.submodule_search_locations = list(getattr(_original(name), "submodule_search_locations", None) or ())
        return spec


class _Leftovers(_Loader):
    """The finder that `install` puts last. `from package import module` asks for a module under our package's name."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith("cupola."):
            return None
        found = names.in_numba(name) or next(filter(_original, names.replaced_by(name, _chosen)), None)
        return self._alias(name, found) if found else None


_importer = _Importer()


def _checked(only: str | Iterable[str] | None) -> set[str]:
    chosen = set(names.PACKAGES if only is None else [only] if isinstance(only, str) else only)
    if not chosen or not chosen <= names.PACKAGES.keys():
        raise ValueError(f"only takes one or more of {', '.join(names.PACKAGES)}, not {only!r}")
    return chosen


def install(only: str | Iterable[str] | None = None) -> None:
    """Makes `numba.cuda`, `numba_cuda_mlir.cuda`, `cuda.core`, `cuda.bindings` and `cuda.tile` import Cupola.

    It holds for this process and, through `PYTHONPATH`, for the Python processes that it starts, whether or not
    those packages are installed. A submodule that Cupola lacks comes from the installed package. Call it before
    anything imports them.

    Args:
        only: Which of "numba.cuda", "numba_cuda_mlir", "cuda.core", "cuda.bindings" and "cuda.tile" to replace, if
            not all. A later call adds to the choice.
    """
    added = _checked(only) - _chosen
    _forget_originals(added)
    _chosen.update(added)
    if _importer not in sys.meta_path:
        sys.meta_path[:] = [_importer, *sys.meta_path, _Leftovers()]
    if "numba.cuda" in added:  # Numba-CUDA's own finder calls itself for ever when it is given our path.
        sys.meta_path[:] = [each for each in sys.meta_path if type(each).__module__ != "_numba_cuda_redirector"]
    os.environ[CHOICE_VARIABLE] = ",".join(sorted(_chosen))
    startup = os.path.join(os.path.dirname(__file__), "startup")
    inherited = [folder for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]
    if startup not in inherited:
        os.environ["PYTHONPATH"] = os.pathsep.join([startup, *inherited])


def _forget_originals(packages: set[str]) -> None:
    loaded = [name for name in list(sys.modules) if names.replacement(name, packages, not _numba_is_absent())]
    for name in loaded:
        del sys.modules[name]
        parent, _, child = name.rpartition(".")
        if parent not in loaded and parent in sys.modules:
            vars(sys.modules[parent]).pop(child, None)
            message = f"{name} was imported before cupola.install(); code that imported it then keeps the original"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
