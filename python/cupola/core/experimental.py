"""The namespace that `cuda.core` had before 0.5. Every name is that of `cupola.core`."""

from __future__ import annotations

import sys
from typing import Any

from cupola import core
from cupola.core import _utils, utils
from cupola.core._utils import cuda_utils

__all__ = core.__all__
__path__: list[str] = []  # It makes this a package, so that the modules below can be imported from it.
for _module in (utils, _utils, cuda_utils):
    sys.modules[_module.__name__.replace(core.__name__, __name__, 1)] = _module
sys.modules.update({f"{__name__}.{name}": core for name in (*core._PRIVATE_HOMES.split(), "_graph")})


def __getattr__(name: str) -> Any:
    return getattr(core, name)
