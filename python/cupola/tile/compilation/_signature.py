"""The signatures of exported kernels."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cupola import types
from cupola.tile._arguments import Plan, sizes_of
from cupola.tile._dtypes import DType, int32, int64
from cupola.tile.compilation._constraints import (
    ArrayConstraint,
    ConstantConstraint,
    DataclassConstraint,
    ListConstraint,
    MulticastArrayConstraint,
    ScalarConstraint,
    TupleConstraint,
    to_constraint,
    walk,
)
from cupola.tile.compilation._mangling import demangle, mangle

_ALIGNMENT = 16


@dataclass(frozen=True)
class CallingConvention:
    """How arguments are passed, and symbols are named. Each `version` takes more kinds of argument than the last."""

    version: int

    @staticmethod
    def cutile_python_v1() -> CallingConvention:
        """For numbers, arrays and lists of arrays."""
        return CallingConvention(1)

    @staticmethod
    def cutile_python_v2() -> CallingConvention:
        """Also for tuples, and arrays of constant shape."""
        return CallingConvention(2)

    @staticmethod
    def cutile_python_v3() -> CallingConvention:
        """Also for dataclasses, and constants that are no numbers."""
        return CallingConvention(3)

    @staticmethod
    def from_code(code: str, /) -> CallingConvention:
        """The one with this `code`."""
        if code not in ("t1", "t2", "t3"):
            raise ValueError(f"no calling convention has the code {code!r}")
        return CallingConvention(int(code[1]))

    @property
    def name(self) -> str:
        """As in "cutile_python_v2"."""
        return f"cutile_python_v{self.version}"

    @property
    def code(self) -> str:
        """What stands for it in symbols."""
        return f"t{self.version}"


def _least_version(constraint: Any) -> int:
    match constraint:
        case DataclassConstraint() | MulticastArrayConstraint():
            return 3
        case ConstantConstraint(value):
            return 1 if type(value) in (bool, int, float) else 3
        case ArrayConstraint():
            return 1 + any(length is not None for length in constraint.shape_constant)
    return 1 + isinstance(constraint, TupleConstraint)


@dataclass(frozen=True)
class KernelSignature:
    """A constraint for each of a kernel's `parameters`. Without a `symbol`, an export gets a mangled one."""

    parameters: Any
    calling_convention: CallingConvention
    symbol: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.calling_convention, CallingConvention) or not isinstance(self.symbol, str | None):
            raise TypeError("a signature takes constraints, a CallingConvention, and a string or None as its symbol")
        vars(self).update(parameters=tuple(map(to_constraint, self.parameters)))
        groups = defaultdict(list)
        for each in walk(self.parameters):
            if (least := _least_version(each)) > self.calling_convention.version:
                raise ValueError(f"{each} needs cutile_python_v{least} or later, not {self.calling_convention.name}")
            for name in getattr(each, "alias_groups", ()):
                groups[name].append(type(each))
        for name, members in groups.items():
            if len(members) < 2 or len(set(members)) > 1:
                raise ValueError(f"the alias group {name!r} must have several arrays, or else several lists")

    def with_symbol(self, symbol: str | None) -> KernelSignature:
        """A copy with this symbol."""
        return dataclasses.replace(self, symbol=symbol)

    def with_mangled_symbol(self, function_name: str) -> KernelSignature:
        """A copy with the symbol that `mangle_kernel_name` gives."""
        return self.with_symbol(mangle_kernel_name(function_name, self))

    @staticmethod
    def from_kernel_args(
        kernel: Any, kernel_args: Sequence[Any], calling_convention: CallingConvention, *, symbol: str | None = None
    ) -> KernelSignature:
        """A signature that holds for these arguments. It takes their alignment for granted, and that none overlap."""
        plan = Plan(kernel.py_func, kernel._describe(kernel_args))
        found = map(_constraint, plan.arguments, plan.types)
        made = KernelSignature(found, calling_convention, symbol)
        return made if symbol else made.with_mangled_symbol(kernel.__name__)


def mangle_kernel_name(function_name: str, kernel_signature: KernelSignature) -> str:
    """The symbol for a function with this signature."""
    return mangle(function_name, kernel_signature.calling_convention.code, kernel_signature.parameters)


def demangle_kernel_name(
    symbol: str, *, allowed_dataclasses: Any = (), allowed_enums: Any = ()
) -> tuple[str, KernelSignature]:
    """The function's name and the signature that a symbol spells.

    It imports nothing. A class must be among those allowed, which are a list, or a function of a module's name and a
    qualified name.
    """
    name, convention, parameters = demangle(symbol, allowed_dataclasses, allowed_enums)
    return name, KernelSignature(parameters, CallingConvention.from_code(convention), symbol)


def _constraint(argument: Any, of: Any) -> Any:
    if isinstance(of, types.Literal | types.Opaque):
        return ConstantConstraint(of.value)
    if isinstance(of, types.Array):
        return _array_constraint([argument], of)
    if not isinstance(of, types.BaseTuple | types.Structure):
        return ScalarConstraint(DType.of(of))
    if getattr(argument, "details", [None])[0] is list:
        element = _array_constraint(argument.members, of.types[0])
        return ListConstraint(element, alias_groups=(), elements_may_alias=True)
    members = map(_constraint, argument.members or [argument] * len(of.types), of.types)
    return DataclassConstraint(of.instance_class, members) if isinstance(of, types.Structure) else (*members,)


def _array_constraint(arrays: Sequence[Any], of: Any) -> ArrayConstraint:
    dtype = DType.of(of.dtype)
    size = dtype.bitwidth // 8
    addresses, shapes, strides = zip(*map(sizes_of, arrays), strict=True)
    lengths, steps = list(zip(*shapes, strict=True)), list(zip(*strides, strict=True))

    def factor(values: Sequence[int], unit: int = 1) -> int:
        return 1 if any(value % _ALIGNMENT for value in values) else _ALIGNMENT // unit

    constant_strides = getattr(of, "strides", ())
    if all(stride is None for stride in constant_strides):
        constant_strides = [1 if set(axis) == {size} else None for axis in steps]
    return ArrayConstraint(
        dtype,
        of.ndim,
        index_dtype=int64 if getattr(of, "index_bits", 32) == 64 else int32,
        stride_lower_bound_incl=[0 if min(axis) >= 0 else None for axis in steps],
        alias_groups=(),
        may_alias_internally=any(0 in step and max(length) > 1 for length, step in zip(lengths, steps, strict=True)),
        stride_constant=constant_strides,
        shape_constant=getattr(of, "shape", None),
        stride_divisible_by=[factor(axis, size) for axis in steps],
        shape_divisible_by=map(factor, lengths),
        base_addr_divisible_by=factor(addresses),
    )
