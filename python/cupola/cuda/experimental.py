"""Compile-time evaluation, and the other additions of Numba-CUDA-MLIR."""
# mypy: disable-error-code="empty-body"

from __future__ import annotations

from typing import Any

from cupola.compiler._markers import builtin
from cupola.cuda import intrin
from cupola.cuda._language import inline_ptx
from cupola.cuda._structs import struct, union

__all__ = ["consteval", "current_target_options", "inline_ptx", "intrin", "local_array_from", "struct", "union"]


@builtin("consteval")
def consteval(value: Any = None) -> Any:
    """Have Python evaluate an expression, or a `with consteval():` block, when the kernel is compiled.

    The expression may call any Python function on constants, and a parameter's name stands for its type. A `for` loop
    over the result is unrolled, and an `if` on it compiles one side only.
    """


@builtin("consteval.options")
def current_target_options() -> dict[str, Any]:
    """What is being compiled for: "chip", "cc", "fastmath", "debug", "lineinfo" and "boundscheck"."""


@builtin("cuda.local_array_from")
def local_array_from(iterable: Any, dtype: Any) -> Any:
    """A local array of the items of a tuple, a range or a generator expression whose length is a constant."""
