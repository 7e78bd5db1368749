"""Tensor maps of matrices, which kernels take as arguments for `cuda.intrin.cp_async_bulk_tensor_2d`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cupola.core import TensorMapDescriptor, TensorMapInterleave, TensorMapL2Promotion, TensorMapSwizzle
from cupola.core import TensorMapOOBFill as TensorMapFloatOOBFill
from cupola.core.utils import StridedMemoryView
from cupola.cuda._arrays import as_cuda_array, from_cuda_array_interface

__all__ = [
    "TensorMapFloatOOBFill",
    "TensorMapInterleave",
    "TensorMapL2Promotion",
    "TensorMapSwizzle",
    "create_tensor_map_from_tensor",
]


def create_tensor_map_from_tensor(
    tensor: Any,
    box_dim: Sequence[int],
    swizzle: int | None = None,
    transpose: bool = False,
    l2promo: int | None = None,
    oob: int | None = None,
    interleave: int | None = None,
) -> TensorMapDescriptor:
    """The tensor map of a matrix on the device. The options are this module's enums or the driver's.

    Args:
        tensor: A device array with two axes, one of which is contiguous.
        box_dim: The extents of what one copy moves: along the contiguous axis first, then along the other.
        swizzle: By default `SWIZZLE_128B`. The other options are by default `NONE`.
        transpose: Has no effect, since the strides say which axis is contiguous.
    """
    matrix = as_cuda_array(tensor, sync=False)
    if matrix.ndim != 2 or len(box_dim) != 2:
        raise ValueError(f"the tensor and its box must have two axes, but they have {matrix.ndim} and {len(box_dim)}")
    if matrix.strides[0] < matrix.strides[1]:
        turned = {"shape": matrix.shape[::-1], "strides": matrix.strides[::-1]}
        matrix = from_cuda_array_interface(matrix.__cuda_array_interface__ | turned, owner=matrix, sync=False)
    return StridedMemoryView.from_any_interface(matrix, stream_ptr=-1).as_tensor_map(
        tuple(box_dim)[::-1],
        swizzle=TensorMapSwizzle.SWIZZLE_128B if swizzle is None else TensorMapSwizzle(swizzle),
        l2_promotion=TensorMapL2Promotion(l2promo or 0),
        oob_fill=TensorMapFloatOOBFill(oob or 0),
        interleave=TensorMapInterleave(interleave or 0),
    )
