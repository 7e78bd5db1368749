"""Where an extension registers Numba's data models for kernels alone. It needs Numba."""

from __future__ import annotations

import functools

from numba.core import datamodel
from numba.core.datamodel.models import OpaqueModel, PointerModel, PrimitiveModel, StructModel

from cupola.compiler.bridge.models import for_kernels as cuda_data_manager

__all__ = ["OpaqueModel", "PointerModel", "PrimitiveModel", "StructModel", "cuda_data_manager", "register_model"]

register_model = functools.partial(datamodel.register, cuda_data_manager)
