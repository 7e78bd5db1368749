"""The names of the kernel language that tell a thread's place, with values for expressions at the prompt."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

_PACKAGE = "cupola.cuda"
_WARP_SIZE = 32


class Dim3(NamedTuple):
    x: int
    y: int
    z: int


class Shape:
    """That of a launch. It numbers the threads as `cuda.grid(1)` does those of a launch along x."""

    def __init__(self, grid: Sequence[int], block: Sequence[int]) -> None:
        self.grid, self.block = Dim3(*grid), Dim3(*block)
        self.block_size = math.prod(block)
        self.size = math.prod(grid) * self.block_size

    def place_of(self, rank: int) -> tuple[Dim3, Dim3]:
        """The block and the thread."""
        block, thread = divmod(rank, self.block_size)
        return _unflatten(block, self.grid), _unflatten(thread, self.block)

    def rank_of(self, block: Sequence[int], thread: Sequence[int]) -> int:
        return _flatten(block, self.grid) * self.block_size + _flatten(thread, self.block)

    def describe(self, rank: int) -> str:
        block, thread = self.place_of(rank)
        return f"thread {rank}: blockIdx {tuple(block)}, threadIdx {tuple(thread)}"


def _unflatten(rank: int, extents: Dim3) -> Dim3:
    return Dim3(rank % extents.x, rank // extents.x % extents.y, rank // (extents.x * extents.y))


def _flatten(index: Sequence[int], extents: Dim3) -> int:
    x, y, z, *more = *index, 0, 0
    if len(more) > 2 or not (0 <= x < extents.x and 0 <= y < extents.y and 0 <= z < extents.z):
        raise ValueError(f"{tuple(index)} lies outside {tuple(extents)}")
    return x + extents.x * (y + extents.y * z)


class Language:
    """Stands for the module `cuda` in one thread."""

    def __init__(self, shape: Shape, rank: int) -> None:
        self.blockIdx, self.threadIdx = shape.place_of(rank)
        self.gridDim, self.blockDim = shape.grid, shape.block
        self.warpsize, self.laneid = _WARP_SIZE, rank % shape.block_size % _WARP_SIZE

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.modules[_PACKAGE], name)

    def grid(self, ndim: int) -> Any:
        axes = zip(self.blockIdx, self.blockDim, self.threadIdx, strict=True)
        return _first(ndim, [block * size + thread for block, size, thread in axes])

    def gridsize(self, ndim: int) -> Any:
        return _first(ndim, [blocks * size for blocks, size in zip(self.gridDim, self.blockDim, strict=True)])

    def meaning_of(self, value: Any) -> Any:
        """What an object of the host is in this thread."""
        if value is sys.modules[_PACKAGE]:
            return self
        name = vars(value).get("_builtin_name", "").removeprefix("cuda.")
        return getattr(self, name) if name in (*vars(self), "grid", "gridsize") else value


def _first(ndim: int, values: list[int]) -> Any:
    if ndim not in (1, 2, 3):
        raise ValueError(f"ndim must be 1, 2 or 3, not {ndim!r}")
    return values[0] if ndim == 1 else tuple(values[:ndim])
