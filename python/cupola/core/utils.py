"""Views of other libraries' arrays, batched memory operations, and caches of compiled programs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from cupola._core import StridedMemoryView, copy_batch, discard_batch, discard_prefetch_batch, prefetch_batch
from cupola.core._options import CopyOptions
from cupola.core._program_cache import (
    FileStreamProgramCache,
    InMemoryProgramCache,
    ProgramCacheResource,
    make_program_cache_key,
)
from cupola.core.typing import MemcpyOverlapMode, MemcpySrcAccessOrder

__all__ = [
    "CopyOptions",
    "FileStreamProgramCache",
    "InMemoryProgramCache",
    "MemcpyOverlapMode",
    "MemcpySrcAccessOrder",
    "ProgramCacheResource",
    "StridedMemoryView",
    "args_viewable_as_strided_memory",
    "copy_batch",
    "discard_batch",
    "discard_prefetch_batch",
    "make_program_cache_key",
    "prefetch_batch",
]

_Result = TypeVar("_Result")


class _Viewable:
    """An array argument, before the function has said on which stream it will use it."""

    def __init__(self, obj: object) -> None:
        self.obj = obj

    def view(self, stream_ptr: object = None) -> StridedMemoryView:
        """The array, ordered before later work on the stream."""
        return StridedMemoryView.from_any_interface(self.obj, stream_ptr)


def args_viewable_as_strided_memory(
    arg_indices: Collection[int],
) -> Callable[[Callable[..., _Result]], Callable[..., _Result]]:
    """A decorator: the positional arguments at `arg_indices` arrive as objects whose `view(stream)` views them."""

    def decorate(function: Callable[..., _Result]) -> Callable[..., _Result]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> _Result:
            return function(*(_Viewable(each) if i in arg_indices else each for i, each in enumerate(args)), **kwargs)

        return call

    return decorate
