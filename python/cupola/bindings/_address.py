"""The `.handle` of a buffer."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from cupola._handles import CUdeviceptr


class DeviceAddress(int):
    """A `CUdeviceptr` that is also an int, because programs give it to ctypes and add offsets to it."""

    @cached_property
    def _stored(self) -> CUdeviceptr:
        return CUdeviceptr(self)

    @property
    def value(self) -> int:
        return int(self)

    @property
    def slot_address(self) -> int:
        return self._stored.slot_address

    @property
    def getPtr(self) -> Any:
        return self._stored.getPtr

    # An int cannot also derive from a class with storage of its own, so this is what makes `isinstance` agree.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return CUdeviceptr

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return int, (int(self),)
