"""What the ready-made kernels and the ufuncs share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cupola import _cuda, cuda


def device_function(function: Callable[..., Any]) -> Any:
    """`function` as something that a kernel can call. It may already be jitted, by us or by Numba."""
    if isinstance(function, cuda.dispatcher.CUDADispatcher):
        return function
    return cuda.jit(getattr(function, "py_func", function), device=True)


def library_kernel(function: Callable[..., None], **options: Any) -> Any:
    """Makes a kernel whose grid the user does not choose, and so is not warned about."""
    kernel = cuda.jit(function, **options)
    kernel._allow_small_grids()
    return kernel


def wait_for(stream: Any) -> None:
    """Waits for copies to the host. Those that were given no stream have finished already."""
    if stream:
        _cuda.synchronize_stream(stream)
