"""Where an extension registers Numba's typing templates for kernels alone. It needs Numba."""

from __future__ import annotations

from numba.core.typing.templates import Registry

__all__ = ["register", "register_attr", "register_global", "registry"]

registry = Registry()
register = registry.register
register_attr = registry.register_attr
register_global = registry.register_global
