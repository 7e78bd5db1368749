"""The exceptions that the native library's failures become."""

from __future__ import annotations

from typing import Any

from cupola import errors
from cupola.bindings._errors import nvJitLinkError, nvvmError


class CUDAError(errors.CudaAPIError):
    """A CUDA library reported a failure. `code` is its status, such as a `CUresult`."""

    def __init__(self, msg: str = "", code: int = 0) -> None:
        Exception.__init__(self, msg)
        self.msg = msg
        self.code = self.status = code

    def __str__(self) -> str:
        return str(self.msg)

    @property
    def _arguments(self) -> tuple[Any, ...]:
        return self.args

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments, vars(self)


class OutOfMemoryError(CUDAError, MemoryError):
    """An allocation failed. The program can free memory and go on."""


CUDAOutOfMemoryError = OutOfMemoryError


class CUDAWarning(RuntimeWarning):
    """Something could not be released, and may have leaked. That happened where no exception can be raised."""


class CompileError(CUDAError):
    """A compiler or linker rejected its input. `log` is what it printed, which the message quotes too."""

    log = ""


class NVRTCError(CompileError):
    """NVRTC rejected CUDA C++ code or an option."""


class NVVMError(CompileError, nvvmError):
    """libNVVM rejected NVVM IR or an option."""


class LinkerError(CompileError, errors.LinkerError, nvJitLinkError):
    """PTX could not be assembled, or object code could not be linked."""


class CudaSupportError(CUDAError, errors.CudaSupportError):
    """There is no usable driver, device or library, or the process was forked after it had started CUDA."""


# Each of these is the class that fits the mistake, and the one that cuda.core raises for it.


class GridTooLargeError(CUDAError, ValueError):
    """A cooperative launch has more blocks than the device can run at once."""


class SharedMemoryTooLargeError(CUDAError, ValueError):
    """The launch of a Python kernel needs more shared memory than a block can have."""


class InvalidValueError(CUDAError, ValueError):
    """An argument that the driver would have refused."""


class ArgumentError(TypeError, ValueError):
    """An argument is missing, of no kind that is taken, or at odds with another."""


NotAwaitableError = ArgumentError  # Stored pickles name this.


class ClosedArgumentError(RuntimeError, ValueError):
    """An object that has been closed was given to a graph."""


class AbstractMemberError(NotImplementedError, TypeError):
    """A subclass of `MemoryResource` lacks a member."""


class SourceTypeError(ValueError, RuntimeError):
    """A `Program` was given an unknown `code_type`, or a macro of the wrong form."""


_COOPERATIVE_LAUNCH_TOO_LARGE = 720


def make(class_name: str, message: str, code: int, log: str) -> Any:
    """The exception for a C++ one."""
    if (class_name, code) == ("CUDAError", _COOPERATIVE_LAUNCH_TOO_LARGE):
        class_name = "GridTooLargeError"
    error = errors.compatible(globals()[class_name])(message, code)
    if log:
        error.log = log
    return error
