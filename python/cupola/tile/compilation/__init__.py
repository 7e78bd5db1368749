"""Compiles tile kernels ahead of time, for other launchers."""

from __future__ import annotations

from cupola.tile.compilation._constraints import (
    ArrayConstraint,
    ConstantConstraint,
    ConstantValue,
    DataclassConstraint,
    ListConstraint,
    MulticastArrayConstraint,
    ParameterConstraint,
    ScalarConstraint,
    TupleConstraint,
)
from cupola.tile.compilation._export import export_kernel
from cupola.tile.compilation._signature import (
    CallingConvention,
    KernelSignature,
    demangle_kernel_name,
    mangle_kernel_name,
)

__all__ = [
    "ArrayConstraint",
    "CallingConvention",
    "ConstantConstraint",
    "ConstantValue",
    "DataclassConstraint",
    "KernelSignature",
    "ListConstraint",
    "MulticastArrayConstraint",
    "ParameterConstraint",
    "ScalarConstraint",
    "TupleConstraint",
    "demangle_kernel_name",
    "export_kernel",
    "mangle_kernel_name",
]
