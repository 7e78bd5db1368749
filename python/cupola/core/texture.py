"""Arrays in the hardware's own layout, and the textures and surfaces over them. `Device.create_*` makes them."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cupola import _interop
from cupola._core import Device
from cupola._interop import MipmappedArray, OpaqueArray, ResourceDescriptor, SurfaceObject, TextureObject
from cupola.core._options import coerce
from cupola.core.typing import AddressModeType, ArrayFormatType, FilterModeType, ReadModeType

__all__ = [
    "MipmappedArray",
    "MipmappedArrayOptions",
    "OpaqueArray",
    "OpaqueArrayOptions",
    "ResourceDescriptor",
    "SurfaceObject",
    "TextureObject",
    "TextureObjectOptions",
]


def _checked_format(format: Any, num_channels: int) -> ArrayFormatType:
    if isinstance(num_channels, bool) or num_channels not in (1, 2, 4):
        raise ValueError(f"num_channels must be 1, 2, or 4, got {num_channels!r}")
    try:
        return ArrayFormatType(format if isinstance(format, str) else str(np.dtype(format)))
    except (TypeError, ValueError):
        choices = ", ".join(ArrayFormatType)
        raise ValueError(f"format must be an ArrayFormatType, or a dtype among {choices}; got {format!r}") from None


def _checked_shape(shape: Any) -> tuple[int, ...]:
    try:
        extents = tuple(map(operator.index, shape))
    except TypeError:
        raise TypeError(f"shape must be a tuple of ints, got {shape!r}") from None
    if not 1 <= len(extents) <= 3 or min(extents) < 1:
        raise ValueError(f"shape must have 1, 2 or 3 positive extents, got {extents}")
    return extents


@dataclass
class OpaqueArrayOptions:
    """`shape` is the width, and then any height and depth. An element has 1, 2 or 4 channels of type `format`."""

    shape: tuple[int, ...]
    format: Any
    num_channels: int
    is_surface_load_store: bool = False

    def __post_init__(self) -> None:
        self.format = _checked_format(self.format, self.num_channels)
        self.shape = _checked_shape(self.shape)


@dataclass
class MipmappedArrayOptions:
    """As for one array, which is level 0 of `num_levels`."""

    shape: tuple[int, ...]
    format: Any
    num_channels: int
    num_levels: int
    is_surface_load_store: bool = False

    def __post_init__(self) -> None:
        self.format = _checked_format(self.format, self.num_channels)
        self.shape = _checked_shape(self.shape)
        if self.num_levels < 1:
            raise ValueError(f"num_levels must be >= 1, got {self.num_levels}")


@dataclass
class TextureObjectOptions:
    """How a texture samples. `address_mode` is one mode, or one for each axis; the last also holds for further axes."""

    address_mode: AddressModeType | str | tuple[AddressModeType | str, ...] = AddressModeType.CLAMP
    filter_mode: FilterModeType | str = FilterModeType.POINT
    read_mode: ReadModeType | str = ReadModeType.ELEMENT_TYPE
    normalized_coords: bool = False
    srgb: bool = False
    disable_trilinear_optimization: bool = False
    seamless_cubemap: bool = False
    max_anisotropy: int = 0
    mipmap_filter_mode: FilterModeType | str = FilterModeType.POINT
    mipmap_level_bias: float = 0.0
    min_mipmap_level_clamp: float = 0.0
    max_mipmap_level_clamp: float = 0.0
    border_color: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        self.filter_mode = FilterModeType(self.filter_mode)
        self.read_mode = ReadModeType(self.read_mode)
        self.mipmap_filter_mode = FilterModeType(self.mipmap_filter_mode)

    def _address_modes(self) -> tuple[AddressModeType | str, ...]:
        modes = (self.address_mode,) if isinstance(self.address_mode, str) else tuple(self.address_mode)
        if not 1 <= len(modes) <= 3:
            raise ValueError(f"address_mode must have 1 to 3 entries, got {len(modes)}")
        return modes + modes[-1:] * (3 - len(modes))


def _create_opaque_array(device: Device, options: object) -> OpaqueArray:
    return _interop.new_array(device, coerce(OpaqueArrayOptions, options))


def _create_mipmapped_array(device: Device, options: object) -> MipmappedArray:
    return _interop.new_mipmapped_array(device, coerce(MipmappedArrayOptions, options))


def _create_texture_object(device: Device, *, resource: ResourceDescriptor, options: object = None) -> TextureObject:
    return _interop.new_texture(device, resource, coerce(TextureObjectOptions, options))


def _create_surface_object(device: Device, *, resource: ResourceDescriptor) -> SurfaceObject:
    return _interop.new_surface(device, resource)
