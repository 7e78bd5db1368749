"""Writes a cubin whose kernels take their parameters as cuTile's calling conventions say."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from cupola import _jit, types
from cupola.cuda._build import backend_options, lower_with
from cupola.cuda._values import parameter_names
from cupola.tile._arguments import constant_type
from cupola.tile._declared import DeclaredArray
from cupola.tile._dtypes import int32, int64, uint32
from cupola.tile._errors import TileUnsupportedFeatureError
from cupola.tile._overload import options_for
from cupola.tile.compilation._constraints import (
    ArrayConstraint,
    ConstantConstraint,
    DataclassConstraint,
    ScalarConstraint,
    TupleConstraint,
    walk,
)
from cupola.tile.compilation._signature import KernelSignature

_ALL_BITS = 2**64 - 1
_WIDEST_ACCESS = 16
_PTX_TYPES = {int32: "s32", uint32: "u32", int64: "s64"}


class LaunchNeeds(NamedTuple):
    """What a launch of an exported kernel must give it: a block of `threads` along x, and dynamic shared memory."""

    threads: int
    shared_bytes: int


def _type(constraint: Any) -> types.Type:
    match constraint:
        case ConstantConstraint(value):
            return constant_type(value, "a constant")
        case ScalarConstraint(dtype):
            return dtype.type
        case TupleConstraint(items):
            return types.BaseTuple.from_types(map(_type, items))
        case DataclassConstraint(cls, fields):
            return types.Structure(cls, map(_type, fields))
        case ArrayConstraint(dtype, ndim):
            bits = 32 if constraint.index_dtype is int32 else 64
            array = types.Array(dtype.type, ndim, "A" if ndim else "C")
            return DeclaredArray(array, bits, constraint.shape_constant, constraint.stride_constant)
    raise TileUnsupportedFeatureError(f"a kernel cannot be exported with a {type(constraint).__name__}")


class _Parameters:
    """Ours are in the same order, but lengths and strides have 64 bits, and strides count bytes.

    Attributes:
        facts: A parameter's position, a mask, and its bits under that mask.
        overlapping: A bit for each array that may share memory.
        sizes: For each length and stride by its position, the type that is passed and the factor to ours.
    """

    def __init__(self, signature: KernelSignature) -> None:
        self.facts: list[tuple[int, int, int]] = []
        self.overlapping = 0
        self.sizes: dict[int, tuple[str, int]] = {}
        self._count = arrays = 0
        for each in walk(signature.parameters):
            if isinstance(each, ScalarConstraint):
                self._count += 1
            elif isinstance(each, ArrayConstraint):
                self.overlapping |= bool(each.alias_groups) << min(arrays, 63)
                arrays += 1
                self._add_array(each)

    def _add_array(self, array: ArrayConstraint) -> None:
        self._add(None, array.base_addr_divisible_by)
        for constants, factors, unit in (
            (array.shape_constant, array.shape_divisible_by, 1),
            (array.stride_constant, array.stride_divisible_by, array.dtype.bitwidth // 8),
        ):
            for constant, factor in zip(constants, factors, strict=True):
                self.sizes[self._count] = _PTX_TYPES[array.index_dtype], unit
                self._add(None if constant is None else constant * unit, factor * unit)

    def _add(self, constant: int | None, factor: int) -> None:
        low_bits = min(factor & -factor, _WIDEST_ACCESS) - 1
        self.facts.append((self._count, *((low_bits, 0) if constant is None else (_ALL_BITS, constant & _ALL_BITS))))
        self._count += 1

    def adapt(self, ptx: str, symbol: str, threads: int) -> str:
        """Changes the entry's declarations and loads of those parameters, and makes it refuse any other block."""
        name = re.escape(symbol) + r"_param_(\d+)"

        def declare(found: re.Match[str]) -> str:
            size = self.sizes.get(int(found[2]))
            return f".param .{size[0]} {found[1]}" if size else found[0]

        def load(found: re.Match[str]) -> str:
            bits, register, parameter, position, offset = found.groups()
            if (size := self.sizes.get(int(position))) is None:
                return found[0]
            return (
                f"{{ .reg .b64 size; ld.param.{size[0]} size, [{parameter}]; mul.lo.s64 size, size, {size[1]}; "
                f"shr.u64 size, size, {8 * int(offset or 0)}; cvt.u{bits}.u64 {register}, size; }}"
            )

        ptx = re.sub(rf"\.param \.\w+ ({name})\b", declare, ptx)
        ptx = re.sub(rf"ld\.param\S*\.[bsu](\d+)\s+(%\w+), \[({name})(?:\+(\d+))?\];", load, ptx)
        return re.sub(r"\.maxntid .*", f".reqntid {threads}", ptx)


def export_kernel(
    kernel: Any,
    signatures: Sequence[KernelSignature],
    output_file: Any,
    *,
    gpu_code: str | None = None,
    output_format: str,
    bytecode_version: str | None = None,
    debug_info: str = "line",
) -> dict[str, LaunchNeeds]:
    """Compiles a kernel for each signature into one cubin. No GPU is needed.

    They are ordinary CUDA kernels that use no tensor maps, so each needs the block and the dynamic shared memory that
    the result has for its symbol.

    Args:
        output_file: A path, or a binary file.
        gpu_code: The architecture, as in "sm_90".
        output_format: "cubin". NVIDIA's "tileir_bytecode" raises `TileUnsupportedFeatureError`.
        bytecode_version: Of no effect on a cubin.
        debug_info: "none"; or "line" or "full", which both record the lines of the source.
    """
    from cupola.core import Linker, LinkerOptions, ObjectCode

    if output_format == "tileir_bytecode":
        raise TileUnsupportedFeatureError(
            "Cupola has a tile compiler of its own, and writes no Tile IR: export a cubin"
        )
    if output_format != "cubin" or debug_info not in ("none", "line", "full"):
        raise ValueError(f"unknown output_format or debug_info: {output_format!r}, {debug_info!r}")
    if not (target := re.fullmatch(r"sm_(\d+)(\d)[af]?", gpu_code or "")):
        raise ValueError(f"gpu_code is required for a cubin, and is like 'sm_90', not {gpu_code!r}")
    if not signatures:
        raise ValueError("there must be at least one signature")
    cc = int(target[1]), int(target[2])
    options = options_for(kernel.targetoptions, cc) | {"lineinfo": debug_info != "none"}
    backend = backend_options(options, cc)
    needs, units = {}, []
    for signature in signatures:
        if len(signature.parameters) != (count := len(parameter_names(kernel.py_func))):
            raise TypeError(f"{kernel.__name__} has {count} parameters, and a signature {len(signature.parameters)}")
        symbol = signature.symbol or str(signature.with_mangled_symbol(kernel.__name__).symbol)
        if symbol in needs:
            raise ValueError(f"two signatures have the symbol {symbol}")
        lowering = lower_with(kernel.py_func, list(map(_type, signature.parameters)), options, cc, name=symbol)
        if lowering.exceptions:
            raise TileUnsupportedFeatureError("a kernel that can raise an exception cannot be exported")
        parameters = _Parameters(signature)
        ptx, *plan = _jit.export_tiles(lowering.lowered, backend, parameters.facts, parameters.overlapping)
        needs[symbol] = LaunchNeeds(*plan)
        units.append(ObjectCode.from_ptx(parameters.adapt(ptx, symbol, plan[0]).encode()))
    linker = Linker(*units, options=LinkerOptions(arch=target[0], lineinfo=options["lineinfo"]))
    cubin = bytes(linker.link("cubin").code)
    if isinstance(output_file, str | bytes | os.PathLike):
        with open(output_file, "wb") as file:
            file.write(cubin)
    else:
        output_file.write(cubin)
    return needs
