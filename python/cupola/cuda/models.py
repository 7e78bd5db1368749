"""Where an extension registers Numba's data models for kernels. It needs Numba."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numba.core.datamodel import default_manager
from numba.core.datamodel.models import OpaqueModel, PointerModel, PrimitiveModel, StructModel

from cupola.compiler.bridge.models import for_kernels as cuda_data_manager

__all__ = ["OpaqueModel", "PointerModel", "PrimitiveModel", "StructModel", "cuda_data_manager", "register_model"]


def register_model(typecls: type) -> Callable[[Any], Any]:
    """A decorator for the model of a class of types. A model that it has for the CPU stays as it is."""

    def register(model: Any) -> Any:
        cuda_data_manager.register(typecls, model)
        default_manager._handlers.setdefault(typecls, model)  # `make_attribute_wrapper` looks there.
        return model

    return register
