"""The errors and warnings of the kernel compiler and of `cupola.cuda`, under Numba's names."""

from __future__ import annotations

import sys
from typing import Any, TypeVar

from cupola._pickling import versioned

__all__ = [
    "CudaAPIError",
    "CudaDriverError",
    "CudaSupportError",
    "KernelRuntimeError",
    "LinkerError",
    "LoweringError",
    "MultipleIntrinsicFunctionsError",
    "NumbaDebugInfoWarning",
    "NumbaDeprecationWarning",
    "NumbaError",
    "NumbaInvalidConfigWarning",
    "NumbaNotImplementedError",
    "NumbaPendingDeprecationWarning",
    "NumbaPerformanceWarning",
    "NumbaTypeError",
    "NumbaValueError",
    "NumbaWarning",
    "TypingError",
    "UnsupportedBytecodeError",
    "UnsupportedError",
    "UnsupportedIntrinsicTypeError",
    "compatible",
]


class NumbaError(Exception):
    """The base of the compiler's errors."""

    def __init__(self, msg: object = "", loc: object = None) -> None:
        # Not super(): in a class made by `compatible`, Numba's constructor would decorate the message.
        Exception.__init__(self, msg)
        self.msg = msg
        self.loc = loc


class TypingError(NumbaError):
    """An operation in a kernel does not apply to the types that it was given."""


class NumbaTypeError(TypingError):
    """An argument has the wrong type."""


class NumbaValueError(TypingError):
    """A compile-time argument has the right type but an unusable value."""


class NumbaNotImplementedError(TypingError):
    """A type has no counterpart on the device, or none in NumPy."""


class UnsupportedError(NumbaError):
    """A kernel uses a part of Python that cannot run on the device."""


UnsupportedBytecodeError = UnsupportedError


class LoweringError(NumbaError):
    """A well-typed kernel could not be turned into device code."""


class MultipleIntrinsicFunctionsError(ValueError):
    """The text given to `cuda.intrin.define` has more than one `func.func`."""


class UnsupportedIntrinsicTypeError(TypeError):
    """The function given to `cuda.intrin.define` takes or returns a type that kernels do not have."""


class NumbaWarning(Warning):
    """The base of the warnings about kernels and launches."""

    def __init__(self, msg: object = "", loc: object = None) -> None:
        Warning.__init__(self, msg)
        self.msg = msg
        self.loc = loc


class NumbaPerformanceWarning(NumbaWarning):
    """The code is right, but slower than it need be."""


class NumbaInvalidConfigWarning(NumbaWarning):
    """Options were given that work against each other."""


class NumbaDebugInfoWarning(NumbaWarning):
    """Debug information was asked for and cannot be given in full."""


class NumbaDeprecationWarning(NumbaWarning, DeprecationWarning):
    """A spelling that still works has a successor."""


class NumbaPendingDeprecationWarning(NumbaWarning, PendingDeprecationWarning):
    """For warning filters that name it. Cupola issues none."""


class KernelRuntimeError(RuntimeError):
    """For handlers that name it. A kernel that fails raises the exception that its own code does."""


class CudaSupportError(ImportError):
    """There is no usable driver or device."""


class CudaDriverError(Exception):
    """The base of the errors that come from the driver."""


class CudaAPIError(CudaDriverError):
    """A driver call failed. `code` is its `CUresult`."""

    def __init__(self, code: int, msg: str) -> None:
        Exception.__init__(self, code, msg)
        self.code = code
        self.msg = msg

    def __str__(self) -> str:
        return f"[{int(self.code)}] {self.msg}"


class LinkerError(RuntimeError):
    """Device code could not be linked."""


_Raised = TypeVar("_Raised", bound=BaseException)
# A class that derives from another of the same name comes before it.
_NUMBA_MODULES = (
    "numba.cuda.core.errors",
    "numba.cuda.cudadrv.driver",
    "numba.cuda.cudadrv.error",
    "numba.core.errors",
)
_joined: dict[tuple[type, ...], Any] = {}


def compatible(cls: type[_Raised]) -> type[_Raised]:
    """The class to raise or warn with, so that handlers and filters written for Numba's class also match.

    This is `cls` itself unless Numba is imported, and then a subclass of both. It never imports Numba.
    """
    if "numba" not in sys.modules:
        return cls
    bases = (cls, *_namesakes(cls))
    if len(bases) == 1:
        return cls
    if bases not in _joined:
        members = {"__module__": cls.__module__, "__doc__": cls.__doc__, "__reduce__": _reduce_joined}
        _joined[bases] = type(cls.__name__, bases, members)
    return _joined[bases]


def _namesakes(cls: type) -> list[type]:
    """Numba's classes that are named like `cls`, or else like the nearest of its bases that has any."""
    modules = [vars(sys.modules[name]) for name in _NUMBA_MODULES if sys.modules.get(name) is not None]
    for ours in cls.__mro__:
        if ours.__module__ == "builtins":
            continue
        found = dict.fromkeys(module.get(ours.__name__) for module in modules)
        if theirs := [each for each in found if isinstance(each, type) and not issubclass(cls, each)]:
            return theirs
    return []


def _reduce_joined(error: BaseException) -> tuple[Any, ...]:
    arguments = getattr(error, "_arguments", error.args)  # A constructor may take others than it keeps.
    return *versioned(_rebuild_joined, type(error).__bases__[0], arguments), vars(error)


def _rebuild_joined(cls: type[BaseException], args: tuple[Any, ...]) -> BaseException:
    """It is Numba's error too, if the receiver has imported Numba. Stored pickles name this function."""
    return compatible(cls)(*args)
