"""The version of CUDA in use."""

from __future__ import annotations

import sys

from cupola import _cuda


def get_version() -> tuple[int, int]:
    """The major and minor version of the toolkit's compiler library, or of the driver where there is none."""
    return _cuda.toolkit_version()


def is_supported_version() -> bool:
    """Whether that is CUDA 12 or later."""
    return get_version() >= (12, 0)


#: Numba-CUDA has these functions on an object of this name too.
runtime = sys.modules[__name__]
