"""Transposes a matrix on the device."""

from __future__ import annotations

from typing import Any

from cupola import cuda
from cupola.cuda.kernels._support import library_kernel

__all__ = ["transpose"]

_TILE = 32
_ROWS_PER_PASS = 8
_MAX_TILED_ITEM_SIZE = 32


@library_kernel
def _transpose_tiles(source: Any, target: Any, tiles_across: int) -> None:
    # The extra column puts the items of a column into different banks.
    tile = cuda.shared.array((_TILE, _TILE + 1), source.dtype)
    top, left = cuda.blockIdx.x // tiles_across * _TILE, cuda.blockIdx.x % tiles_across * _TILE
    x = cuda.threadIdx.x
    for offset in range(0, _TILE, _ROWS_PER_PASS):
        y = cuda.threadIdx.y + offset
        if top + y < source.shape[0] and left + x < source.shape[1]:
            tile[y, x] = source[top + y, left + x]
    cuda.syncthreads()
    for offset in range(0, _TILE, _ROWS_PER_PASS):
        y = cuda.threadIdx.y + offset
        if left + y < target.shape[0] and top + x < target.shape[1]:
            target[left + y, top + x] = tile[x, y]


@library_kernel
def _transpose_items(source: Any, target: Any) -> None:
    i = cuda.grid(1)
    if i < source.size:
        row, column = i // source.shape[1], i % source.shape[1]
        target[column, row] = source[row, column]


def transpose(a: Any, b: Any = None) -> Any:
    """Copies the transpose of the device matrix `a` into `b`, or into a new C-contiguous array, and returns that.

    It runs on the stream of `a`. The two must not overlap.
    """
    source = cuda.as_cuda_array(a)
    if source.ndim != 2:
        raise ValueError(f"only a matrix can be transposed, and this array has shape {source.shape}")
    stream, (rows, columns) = source.stream, source.shape
    if b is None:
        b = cuda.device_array((columns, rows), source.dtype, stream=stream)
    target = cuda.as_cuda_array(b)
    if target.shape != (columns, rows):
        raise ValueError(f"the transpose has shape {(columns, rows)}, but the output has shape {target.shape}")
    if source.size == 0:
        return b
    if source.dtype.itemsize > _MAX_TILED_ITEM_SIZE:
        _transpose_items.forall(source.size, stream=stream)(source, target)
    else:
        down, across = -(-rows // _TILE), -(-columns // _TILE)
        _transpose_tiles[down * across, (_TILE, _ROWS_PER_PASS), stream](source, target, across)
    return b
