"""The namespace that `cuda.core` had before 0.5. Every name is that of `cupola.core`."""

from __future__ import annotations

import sys
from typing import Any

from cupola import core
from cupola.core import utils as utils

__all__ = core.__all__
__path__: list[str] = []  # It makes this a package, so that `import cupola.core.experimental.utils` works.
sys.modules[f"{__name__}.utils"] = utils


def __getattr__(name: str) -> Any:
    return getattr(core, name)
