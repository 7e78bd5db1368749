"""The exceptions of the bindings."""

from __future__ import annotations

from typing import Any

from cupola import _pickling


class VersionError(RuntimeError):
    """The installed driver or library lacks the function."""

    __module__ = "cupola.bindings"


class _StatusError(Exception):
    def __init__(self, status: int, message: str = "") -> None:
        super().__init__(message or f"status {int(status)}")
        self.status = status

    @property
    def _arguments(self) -> tuple[Any, ...]:
        return int(self.status), str(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return *_pickling.versioned(type(self), *self._arguments), vars(self)


class nvJitLinkError(_StatusError):
    """An nvJitLink call failed. `status` is its `nvJitLinkResult`."""


class nvvmError(_StatusError):
    """A libNVVM call failed. `status` is its `nvvmResult`."""


class nvFatbinError(_StatusError):
    """An nvFatbin call failed. `status` is its `nvFatbinResult`."""


class cuFileError(_StatusError):
    """A cuFile call failed. `status` is its `CUfileOpError`, or the `errno` of a read or write that the system failed.

    `cuda_error` is the driver's `CUresult` if the status is `CUDA_DRIVER_ERROR`, and otherwise None.
    """

    cuda_error: int | None = None
