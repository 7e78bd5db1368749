"""Calls a device function once for each index of the operands' common leading axes."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cupola import cuda
from cupola.cuda._ufunc import operands
from cupola.cuda.cudadrv.devicearray import DeviceNDArray
from cupola.cuda.kernels._support import library_kernel

_THREADS = 256

_KERNEL = """
def loop(count, {parameters}):
    i0 = cuda.grid(1)
    if i0 < count:
        {unravel}
        {call}
"""


class Loop:
    """The kernels that apply one device function. `returns`: it returns its result, and takes no output."""

    def __init__(self, function: Any, returns: bool, options: dict[str, Any]) -> None:
        self._function = function
        self._returns = returns
        self._options = options
        self._kernels: dict[tuple[int, tuple[bool, ...]], Any] = {}

    def run(self, shape: tuple[int, ...], arguments: Sequence[Any], core_ranks: Sequence[int], stream: Any) -> None:
        """Loops over `shape`.

        Args:
            arguments: Scalars, and device arrays whose leading axes broadcast to `shape`. The last is an array.
            core_ranks: For each argument, how many trailing axes the function sees.
        """
        count = math.prod(shape)
        if count == 0:
            return
        indexed = tuple(isinstance(argument, DeviceNDArray) for argument in arguments)
        views, rank = list(arguments), 1
        aligned = all(each.shape == shape for each in itertools.compress(arguments, indexed))
        if len(shape) != 1 or any(core_ranks) or not aligned:
            rank = _align(views, core_ranks, shape)
        launch(self._kernel(rank, indexed), count, stream, *views)

    def flat_kernel(self, indexed: Sequence[bool]) -> Any:
        """The kernel for scalars and for arrays of one shape. `indexed` says which inputs are arrays."""
        return self._kernel(0, (*indexed, True))

    def _kernel(self, rank: int, indexed: tuple[bool, ...]) -> Any:
        if (rank, indexed) not in self._kernels:
            self._kernels[rank, indexed] = self._write_kernel(rank, indexed)
        return self._kernels[rank, indexed]

    def _write_kernel(self, rank: int, indexed: tuple[bool, ...]) -> Any:
        names = [f"a{position}" for position in range(len(indexed))]
        index = f"[{', '.join(f'i{axis}' for axis in range(rank))}]" if rank else ".flat[i0]"
        items = [name + index if is_array else name for name, is_array in zip(names, indexed, strict=True)]
        extents = {axis: f"{names[-1]}.shape[{axis}]" for axis in range(rank - 1, 0, -1)}
        unravel = [f"i0, i{axis} = i0 // {extent}, i0 % {extent}" for axis, extent in extents.items()]
        call = f"{items[-1]} = function({', '.join(items[:-1])})" if self._returns else f"function({', '.join(items)})"
        source = _KERNEL.format(parameters=", ".join(names), unravel="; ".join(unravel), call=call)
        scope = {"cuda": cuda, "function": self._function, "__name__": __name__}
        exec(compile(source, "<ufunc loop>", "exec"), scope)
        kernel: Any = scope["loop"]
        kernel.__name__ = kernel.__qualname__ = f"vectorized_{self._function.py_func.__name__}"
        # Few items are no mistake, but a generalized ufunc that puts much work on few threads deserves the warning.
        return (library_kernel if self._returns else cuda.jit)(kernel, **self._options)


def launch(kernel: Any, count: int, stream: Any, *arguments: Any) -> None:
    """Runs one of a `Loop`'s kernels on `count` items."""
    if count:
        kernel[-(-count // _THREADS), _THREADS, stream](count, *arguments)


def _align(arguments: list[Any], core_ranks: Sequence[int], shape: tuple[int, ...]) -> int:
    """Replaces the arrays by views with the same leading axes, which cover `shape`. Returns how many those are."""
    positions = [position for position, each in enumerate(arguments) if isinstance(each, DeviceNDArray)]
    steps = [_leading_strides(arguments[position], core_ranks[position], shape) for position in positions]
    extents, steps = _merge_axes(shape, steps)
    for position, leading in zip(positions, steps, strict=True):
        array = arguments[position]
        core = slice(array.ndim - core_ranks[position], None)
        arguments[position] = operands.strided(array, (*extents, *array.shape[core]), (*leading, *array.strides[core]))
    return len(extents)


def _leading_strides(array: DeviceNDArray, core_rank: int, shape: tuple[int, ...]) -> list[int]:
    """The strides of the array's leading axes once they are broadcast to `shape`."""
    rank = array.ndim - core_rank
    own = [0 if extent == 1 else stride for extent, stride in zip(array.shape[:rank], array.strides, strict=False)]
    return [0] * (len(shape) - rank) + own


def _merge_axes(shape: tuple[int, ...], strides: list[list[int]]) -> tuple[list[int], list[list[int]]]:
    """The same loop in as few axes as will do, at least one, ordered so that the last array is walked in sequence."""
    extents: list[int] = []
    merged: list[list[int]] = [[] for _ in strides]
    for axis in sorted(range(len(shape)), key=lambda axis: -abs(strides[-1][axis])):
        if shape[axis] == 1:
            continue
        pairs = list(zip(merged, strides, strict=True))
        if extents and all(kept[-1] == given[axis] * shape[axis] for kept, given in pairs):
            extents[-1] *= shape[axis]
            for kept, given in pairs:
                kept[-1] = given[axis]
        else:
            extents.append(shape[axis])
            for kept, given in pairs:
                kept.append(given[axis])
    return (extents, merged) if extents else ([1], [[0] for _ in strides])


@functools.cache
def _assignment() -> Loop:
    def cupola_staging(value: Any) -> Any:  # The CPU device knows the name: see support/check_hints.hpp.
        return value

    return Loop(cuda.jit(cupola_staging, device=True), returns=True, options={})


def assign(target: DeviceNDArray, source: DeviceNDArray, stream: Any) -> None:
    """Copies between device arrays of one shape, converting the items."""
    _assignment().run(target.shape, (source, target), (0, 0), stream)


def converted(array: DeviceNDArray, dtype: np.dtype, stream: Any) -> DeviceNDArray:
    """A copy of a device array with items of `dtype`."""
    result = cuda.device_array(array.shape, dtype, stream=stream)
    assign(result, array, stream)
    return result
