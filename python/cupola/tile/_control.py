"""The functions of tile kernels for the grid, for debugging, and for what happens at compile time."""
# mypy: disable-error-code="empty-body"

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from cupola.tile._classes import Operand, Scalar
from cupola.tile._markers import also_builtin, builtin


@builtin
def bid(axis: int) -> int:
    """The block's index along axis 0, 1 or 2 of the grid, as int32."""


@builtin
def num_blocks(axis: int) -> int:
    """The grid's length along axis 0, 1 or 2, as int32."""


@builtin
def grid_dependency_control_wait() -> None:
    """In a programmatic dependent launch, wait until the kernel before has ended."""


@builtin
def grid_dependency_control_launch_dependents() -> None:
    """Let the next kernel start, if its launch is a programmatic dependent one."""


@builtin
def assume_divisible_by(x: Scalar, divisor: int) -> Any:
    """`x`, which the compiler may take to be a multiple of the constant `divisor`."""


@builtin
def print(*args: Any, sep: str = " ", end: str = "\n") -> None:
    """Print tiles, scalars, tuples and f-strings, once for the block. Python's `print` does the same."""


@builtin
def printf(format: str, *args: Operand) -> None:
    """Print with C's conversions for integers and floats. One applies to each element of a tile."""


@builtin
def assert_(cond: Operand, /, message: str | None = None) -> None:
    """Stop the block with an `AssertionError` unless all elements are true."""


@builtin
def static_eval(expr: Any, /) -> Any:
    """Have Python evaluate the expression while the kernel is compiled.

    It sees constants as they are, and tiles and arrays as symbols that have a dtype and a shape. It can do
    arithmetic on those, and return them.
    """


@builtin
def static_assert(condition: Any, message: Any = None, /) -> None:
    """Refuse to compile unless the condition holds. Both arguments are evaluated as by `static_eval`."""


@also_builtin
def static_iter(iterable: Iterable[Any]) -> Iterable[Any]:
    """Unroll the loop over this, which is evaluated as by `static_eval` and has at most 1000 items."""
    return iterable


@also_builtin
def static_exception(exc: BaseException, /) -> BaseException:
    """Raising this is a `StaticException` at compile time, wherever the compiler reaches it."""
    return exc


@builtin
def ensure_constant(value: Any, /) -> Any:
    """The value, which must be a constant."""
