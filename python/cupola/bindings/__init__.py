"""The CUDA C APIs, one to one: `driver`, `runtime`, `nvrtc`, `nvjitlink`, `nvvm`, `nvfatbin`, `cufile` and `nvml`.

Each module has a `checked` view that raises instead of returning a status, and `at_version`, which gives the API of one
CUDA release.
"""

from __future__ import annotations

import importlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cupola._handles import Handle as Handle
    from cupola.bindings._errors import VersionError as VersionError
    from cupola.bindings._structs import Struct as Struct

_SUBMODULES = ("cufile", "driver", "nvfatbin", "nvjitlink", "nvml", "nvrtc", "nvvm", "runtime", "utils")
_HOMES = {"Handle": "cupola._handles", "Struct": "cupola.bindings._structs", "VersionError": "cupola.bindings._errors"}


def __getattr__(name: str) -> object:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name == "__version__":
        from cupola.bindings import _tables, driver

        return _tables.version_text(driver.CUDA_VERSION) + ".0"
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted([*_SUBMODULES, *_HOMES, "__version__"])
