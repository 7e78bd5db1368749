"""Python kernels for CUDA devices, with the interface of `numba.cuda`. Importing it starts no driver."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from cupola._cuda import synchronize
from cupola.cuda import config, cudadrv
from cupola.cuda._arrays import (
    as_cuda_array,
    device_array,
    device_array_like,
    dtype_of,
    from_cuda_array_interface,
    is_cuda_array,
    managed_array,
    mapped,
    mapped_array,
    mapped_array_like,
    open_ipc_array,
    pinned,
    pinned_array,
    pinned_array_like,
    to_device,
)
from cupola.cuda._devices import (
    cuda_error,
    defer_cleanup,
    detect,
    get_current_device,
    is_available,
    is_bfloat16_supported,
    is_float16_supported,
    is_supported_version,
    list_devices,
    profile_start,
    profile_stop,
    profiling,
    select_device,
)
from cupola.cuda.args import In, InOut, Out
from cupola.cuda.cudadrv import devicearray, devices, driver, runtime
from cupola.cuda.cudadrv._streams import (
    default_stream,
    event,
    event_elapsed_time,
    external_stream,
    legacy_default_stream,
    per_thread_default_stream,
    stream,
)
from cupola.cuda.cudadrv.devicearray import DeviceNDArray
from cupola.cuda.cudadrv.devices import get_context as current_context
from cupola.cuda.cudadrv.devices import gpus, require_context
from cupola.cuda.cudadrv.devices import reset as close
from cupola.cuda.cudadrv.driver import (
    BaseCUDAMemoryManager,
    GetIpcHandleMixin,
    HostOnlyCUDAMemoryManager,
    IpcHandle,
    MappedMemory,
    MemoryInfo,
    MemoryPointer,
    PinnedMemory,
    set_memory_manager,
)
from cupola.cuda.decorators import compile_for, jit
from cupola.errors import CudaSupportError

if TYPE_CHECKING:
    from cupola.cuda.generated.names import *  # noqa: F403

#: Programs ask this to tell a maintained CUDA target from the one built into Numba.
implementation = "Cupola"

# What is imported on first use: submodules, and the names of each other module. The rest is the kernel language's.
_SUBMODULES = """
    bf16 block cg core errors experimental extending fp16 intrin kernels libdevice misc random tensor_map types vector
    vector_types warp
""".split()
_LAZY_NAMES = {
    "cupola": "compute",
    "cupola.compiler._external": "ExternFunction",
    "cupola.cuda._autotune": "autotune",
    "cupola.cuda._compile": """
        compile compile_all compile_cubin compile_for_current_device compile_mlir compile_ptx
        compile_ptx_for_current_device""",
    "cupola.cuda._debugger.post_mortem": "post_mortem",
    "cupola.cuda._profile": "profile",
    "cupola.cuda._ufunc": "guvectorize vectorize",
    "cupola.cuda.cudadrv.linkable_code": "Archive CUSource Cubin Fatbin LTOIR LinkableCode Object PTXSource",
    "cupola.cuda.dispatcher": "MLIRDispatcher",
    "cupola.cuda.kernels.reduction": "Reduce reduce",
    "cupola.types._annotations": "Constant",
    "cupola.types": """
        Array CPointer Record Tuple UniTuple from_dtype voidptr
        b1 bfloat16 bool bool_ boolean byte c8 c16 char complex32 complex64 complex128 double f2 f4 f8 float16 float32
        float64 i1 i2 i4 i8 int8 int16 int32 int64 int_ intc intp long_ longlong none optional short size_t ssize_t
        typeof u1 u2 u4 u8 uchar uint uint8 uint16 uint32 uint64 uintc uintp ulong ulonglong ushort void""",
}
_HOMES = {name: module for module, names in _LAZY_NAMES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return [each for each in __dir__() if not each.startswith("_") and each not in ("bool", "compile")]
    if name in _SUBMODULES:
        found: Any = importlib.import_module(f"{__name__}.{name}")
    elif name in _HOMES:
        found = getattr(importlib.import_module(_HOMES[name]), "Reduce" if name == "reduce" else name)
    elif not name.startswith("_") and name in _kernel_language().__all__:
        found = getattr(_kernel_language(), name)
    elif name.startswith("_") or (found := getattr(_kernel_language(), name, None)) is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    imported = (name for name in globals() if name not in ("Any", "TYPE_CHECKING", "annotations", "importlib", "np"))
    # pytest adds globals of its own to the modules of a package that has a plug-in.
    return sorted({*filter(str.isidentifier, imported), *_SUBMODULES, *_HOMES, *_kernel_language().__all__})


def _kernel_language() -> Any:
    return importlib.import_module(f"{__name__}._language")


def _cast(*arguments: Any) -> DeviceNDArray:
    from cupola.cuda._casting import cast

    return cast(*arguments)


devicearray.DeviceNDArrayBase._cast = staticmethod(_cast)
