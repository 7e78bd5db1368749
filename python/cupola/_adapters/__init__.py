"""Teaches other libraries our objects, without importing any of those libraries."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_waiting: dict[str, list[str]] = {}


def _run(adapter: str) -> None:
    module, _, function = adapter.partition(".")
    getattr(importlib.import_module(f"{__name__}.{module}"), function)()


class _Watcher:
    """A finder that leaves the finding to the others, and stands in as the loader until the module runs."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        module.__spec__.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        for adapter in _waiting.pop(module.__name__, ()):
            _run(adapter)


_watcher = _Watcher()


def when_imported(module: str, adapter: str) -> None:
    """Call `adapter`, which is "module.function" in this package, as soon as `module` has been imported."""
    if module in sys.modules:
        return _run(adapter)
    _waiting.setdefault(module, []).append(adapter)
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)
    return None
