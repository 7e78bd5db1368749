"""The Python side of the compiler's frontend: it reads bytecode and answers questions about Python objects."""

from __future__ import annotations

import importlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cupola.compiler._lowering import Lowering, freeze, lower

__all__ = ["Lowering", "freeze", "lower"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("cupola.compiler._lowering"), name)
