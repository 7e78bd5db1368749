"""The options of tensor maps, and the keyword forms of their factories."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from cupola import _core
from cupola._core import TensorMapDescriptor
from cupola.core._options import coerce


class TensorMapDataType(IntEnum):
    """The type of a tensor's items, as TMA treats them."""

    UINT8 = 0
    UINT16 = 1
    UINT32 = 2
    INT32 = 3
    UINT64 = 4
    INT64 = 5
    FLOAT16 = 6
    FLOAT32 = 7
    FLOAT64 = 8
    BFLOAT16 = 9
    FLOAT32_FTZ = 10
    TFLOAT32 = 11
    TFLOAT32_FTZ = 12


class TensorMapInterleave(IntEnum):
    """The size of the channel groups of a layout such as NC/8HWC8."""

    NONE = 0
    INTERLEAVE_16B = 1
    INTERLEAVE_32B = 2


class TensorMapSwizzle(IntEnum):
    """The span over which a tile's rows are shuffled across the banks of shared memory."""

    NONE = 0
    SWIZZLE_32B = 1
    SWIZZLE_64B = 2
    SWIZZLE_128B = 3


class TensorMapL2Promotion(IntEnum):
    """The size of the pieces in which L2 fetches the tensor."""

    NONE = 0
    L2_64B = 1
    L2_128B = 2
    L2_256B = 3


class TensorMapOOBFill(IntEnum):
    """What a load gives beyond the tensor's edges: zero, or a NaN that a multiply-add takes as zero."""

    NONE = 0
    NAN_REQUEST_ZERO_FMA = 1


class TensorMapIm2ColWideMode(IntEnum):
    """Whether a wide im2col load takes `pixels_per_column` pixels, or 128."""

    W = 0
    W128 = 1


@dataclass
class TensorMapDescriptorOptions:
    """A tile's extents (`box_dim`) and steps, outermost axis first. `data_type` is by default the tensor's dtype."""

    box_dim: Sequence[int]
    element_strides: Sequence[int] | None = None
    data_type: object = None
    interleave: TensorMapInterleave = TensorMapInterleave.NONE
    swizzle: TensorMapSwizzle = TensorMapSwizzle.NONE
    l2_promotion: TensorMapL2Promotion = TensorMapL2Promotion.NONE
    oob_fill: TensorMapOOBFill = TensorMapOOBFill.NONE

    def __post_init__(self) -> None:
        for name in ("interleave", "swizzle", "l2_promotion", "oob_fill"):
            kind, value = type(getattr(TensorMapDescriptorOptions, name)), getattr(self, name)
            if not isinstance(value, kind):
                raise TypeError(f"{name} must be a {kind.__name__}, got {value!r}")


def _given(keywords: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if value is not None}


def tiled(view: object, box_dim: object = None, *, options: object = None, **keywords: Any) -> TensorMapDescriptor:
    given = _given({"box_dim": box_dim, **keywords})
    if options is not None and given:
        raise TypeError(f"give either options or the individual arguments ({', '.join(given)}), not both")
    if options is None and box_dim is None:
        raise TypeError("box_dim is required unless options is given")
    return _core._tiled_tensor_map(view, coerce(TensorMapDescriptorOptions, given or options))


def im2col(
    view: object,
    pixel_box_lower_corner: Sequence[int],
    pixel_box_upper_corner: Sequence[int],
    channels_per_pixel: int,
    pixels_per_column: int,
    *,
    mode: TensorMapIm2ColWideMode | None = None,
    **keywords: Any,
) -> TensorMapDescriptor:
    options = TensorMapDescriptorOptions((), **_given(keywords))
    corners = pixel_box_lower_corner, pixel_box_upper_corner
    wide_mode = -1 if mode is None else TensorMapIm2ColWideMode(mode).value
    return _core._im2col_tensor_map(view, options, *corners, channels_per_pixel, pixels_per_column, wide_mode)


def im2col_wide(
    view: object,
    pixel_box_lower_corner_width: int,
    pixel_box_upper_corner_width: int,
    channels_per_pixel: int,
    pixels_per_column: int,
    **keywords: Any,
) -> TensorMapDescriptor:
    keywords = {"mode": TensorMapIm2ColWideMode.W, "swizzle": TensorMapSwizzle.SWIZZLE_128B, **keywords}
    corners = (pixel_box_lower_corner_width,), (pixel_box_upper_corner_width,)
    return im2col(view, *corners, channels_per_pixel, pixels_per_column, **keywords)
