"""Runs the frontend on a tile kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cupola import _compiler, types
from cupola._compiler import Type as Native
from cupola.compiler._classes import own_member
from cupola.compiler._constants import Constant
from cupola.compiler._functions import FunctionSource, Options, python_function
from cupola.compiler._host import Host
from cupola.compiler._lowering import Lowering, mangle
from cupola.tile import _errors, _values
from cupola.tile._reading import TileSource

_CLASSES = {
    "unsupported": _errors.TileSyntaxError,
    "value": _errors.TileValueError,
    "feature": _errors.TileUnsupportedFeatureError,
    "recursion": _errors.TileRecursionError,
    "assertion": _errors.TileStaticAssertionError,
}


class _TileHost(Host):
    """Extensions of thread kernels have no part here. `raised` has what Python raised, by its message."""

    def __init__(self, capability: int) -> None:
        super().__init__(capability=capability)
        self.raised: dict[str, Exception] = {}

    def host_of(self, callable_: Any) -> Host:
        return self

    def explain(self, error: Exception) -> str:
        message = error.message if isinstance(error, _errors.TileError) else super().explain(error)
        self.raised[message] = error
        return message

    def function(self, callable_: Any) -> FunctionSource:
        return TileSource(callable_, self._remember)

    def constant(self, value: Any) -> Constant:
        return _values.to_constant(value)

    def value(self, native: Native, parts: list[Any]) -> Any:
        make: Any = _values.from_constant
        if native.kind == "handle" and native.label.startswith(b"static_"):
            from cupola.tile._static import evaluate as make  # type: ignore[no-redef]
        return self._remember(("value", native.key, *map(repr, parts)), native, lambda: make(native, parts))

    def is_overloaded(self, builtin: str) -> bool:
        return False

    def overload(self, callee: Native, arguments: list[Constant], keywords: list[str], own_only: bool) -> Any:
        return None

    def member(self, owner: Native, name: str) -> tuple[Native, bool] | None:
        has_class = owner.kind != "object" and isinstance(owner.object, type)
        if not has_class or (own := own_member(owner.object, name)) is None:
            return None
        if name == "__repr__" and hasattr(own, "__wrapped__"):  # `dataclass` has made it.
            return None
        function = own.fget if isinstance(own, property) else own
        return Native("object", role="function", label=f"function {name}", object=function), function is own


def _error(cause: str, message: str, frames: Sequence[Any], raised: Exception | None) -> _errors.TileError:
    place = None
    for file, function, line, column, end_column in reversed(frames):
        place = _errors.Location(file, line, column, function, end_column, place)
    assert place is not None
    if isinstance(raised, _errors.TileError):
        raised.loc = place
        return raised.with_traceback(None)
    is_of_value = isinstance(raised, ValueError | ArithmeticError)
    return (_errors.TileValueError if is_of_value else _CLASSES.get(cause, _errors.TileTypeError))(message, place)


def lower(
    func: Any,
    argtypes: Sequence[Any],
    *,
    name: str | None = None,
    warps: int | None = None,
    occupancy: int | None = None,
    cc: Sequence[int] = (9, 0),
) -> Lowering:
    """Type a tile kernel for the given argument types and lower it to MLIR.

    Args:
        argtypes: One type for each parameter. One that stands for a value makes a constant of it.
        name: The kernel's symbol, which by default is mangled.

    Raises:
        TileError: If the function cannot be compiled. The message shows the line.
    """
    function = python_function(func)
    given = [types.as_type(each) for each in argtypes]
    host, options = _TileHost(10 * cc[0] + cc[1]), Options(lineinfo=True, weak_scalars=True)
    try:
        arguments: list[Constant] = [(_values.argument_to_native(each), []) for each in given]
        symbol, hints = name or mangle(function, given), (warps or 0, occupancy or 0)
        compiled = _compiler.lower(
            host, func, arguments, None, "launch", symbol, options, host.capability, "ignored", False, hints
        )
    except _compiler.Failure as failure:
        cause, message, frames = failure.args
    else:
        lowering = Lowering(function, f"{function.__name__}({', '.join(map(str, given))})", host, compiled)
        lowering.answers = {}
        return lowering
    frames = frames or [(function.__code__.co_filename, function.__name__, function.__code__.co_firstlineno, -1, -1)]
    raise _error(cause, message, frames, host.raised.get(message))
