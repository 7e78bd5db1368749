"""Modules whose contents are made on first use, so that importing one reads no table and loads no library."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

    from cupola.bindings._view import View

_module_type = type(sys)
_releases: dict[tuple[str, int], ModuleType] = {}


def install(name: str) -> None:
    """Fills the module `cupola.bindings.<api>`."""
    module = sys.modules[name]
    _fill(module, name.rpartition(".")[2], None, checked=False)
    sys.modules[f"{name}.checked"] = module.checked


def _fill(module: ModuleType, api: str, release: int | None, *, checked: bool) -> None:
    contents = vars(module)

    def view() -> View:
        from cupola.bindings._view import view_of

        return view_of(api, release)

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return view().names()
        if name.startswith("_"):
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return contents.setdefault(name, view().get(name, module.__name__, checked=checked))

    def at_version(version: str | int | tuple[int, ...]) -> ModuleType:
        """The API as one CUDA release had it: `at_version("12.4")`, `at_version((12, 4))` or `at_version(12040)`."""
        chosen = _release_module(api, version)
        return chosen.checked if checked else chosen

    contents.update(__getattr__=__getattr__, __dir__=lambda: [*view().names(), "at_version", "checked"])
    contents.update(at_version=at_version, checked=module)
    if not checked:
        doc = f"`{module.__name__}` with functions that raise on failure and return only their results."
        contents["checked"] = _module_type(f"{module.__name__}.checked", doc)
        _fill(contents["checked"], api, release, checked=True)


def _release_module(api: str, version: str | int | tuple[int, ...]) -> ModuleType:
    from cupola.bindings import _tables

    release = _tables.release_at(api, _tables.known_version(version))
    if (api, release) not in _releases:
        text = _tables.version_text(release)
        module = _module_type(f"cupola.bindings.{api}.at_version({text!r})", f"The {api} API of CUDA {text}.")
        _fill(module, api, release, checked=False)
        _releases.setdefault((api, release), module)
    return _releases[api, release]
