"""Where an extension registers its llvmlite code for kernels alone. It needs Numba."""

from __future__ import annotations

from numba.core.imputils import Registry

__all__ = ["lower", "lower_attr", "lower_cast", "lower_constant", "registry"]

registry = Registry()
lower = registry.lower
lower_attr = registry.lower_getattr
lower_cast = registry.lower_cast
lower_constant = registry.lower_constant
