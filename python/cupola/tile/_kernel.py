"""Tile kernels and their launches. Warm launches never leave C++."""

from __future__ import annotations

import contextlib
import functools
import importlib
from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any, NoReturn

from cupola import _cuda, types
from cupola._cuda import launch
from cupola.cuda.dispatcher import CUDADispatcher, _current_capability
from cupola.tile._errors import TileError
from cupola.tile._hints import ByTarget, check_hints

__all__ = ["compiler_timeout", "kernel", "launch"]

_Hint = int | ByTarget[int] | None


class kernel(CUDADispatcher):  # noqa: N801
    """Makes a function a tile kernel, which `launch` runs once for each block of a grid.

    It has the `inspect_*` methods, `compile_for`, `report` and the `overloads` of a thread kernel.

    Args:
        num_ctas: Checked, and of no effect: blocks are not clustered.
        occupancy: How many blocks should share a multiprocessor's shared memory, from 1 to 32.
        opt_level: Checked, and of no effect: tile kernels are always optimised.
        num_worker_warps: How many warps compute, a power of 2 up to 32. The compiler may add some that load.
        portable: Use `cp.async` and `mma.sync` even where TMA and `wgmma` could be used.
        cache: False keeps the compiled code out of the disk cache.
    """

    def __new__(cls, function: Any = None, /, **options: Any) -> Any:
        return functools.partial(cls, **options) if function is None else super().__new__(cls)

    def __init__(
        self,
        function: Any = None,
        /,
        *,
        num_ctas: _Hint = None,
        occupancy: _Hint = None,
        opt_level: _Hint = 3,
        num_worker_warps: _Hint = None,
        portable: bool = False,
        cache: bool = True,
    ) -> None:
        if not isinstance(function, FunctionType):
            raise TypeError(f"a tile kernel is made of a Python function, not of a {type(function).__name__}")
        options = {
            "num_ctas": num_ctas,
            "occupancy": occupancy,
            "opt_level": opt_level,
            "num_worker_warps": num_worker_warps,
            "portable": bool(portable),
            "cache": bool(cache),
        }
        check_hints(options)
        self._define(function, options, ())
        _load_frontend()

    def _define(self, py_func: Any, targetoptions: dict[str, Any] | None, signatures: Sequence[Any]) -> None:
        super()._define(py_func, targetoptions, ())
        self.declared_signatures = list(signatures)
        self._take_tiles()

    def _freeze(self) -> None:
        self._frozen = None

    def replace_hints(self, **hints: Any) -> kernel:
        """A kernel of the same function with some other hints. It compiles for itself."""
        return type(self)(self.py_func, **self.targetoptions | hints)

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(f"a tile kernel is started by launch(stream, grid, {self.__name__}, arguments)")

    forall = specialize = _node_params = __call__

    def _plan(self, given: Sequence[Any], keywords: Sequence[str], capability: tuple[int, int]) -> Any:
        from cupola.tile._arguments import Plan

        plan = Plan(self.py_func, given, keywords)
        if self.declared_signatures and all(plan.types != each.args for each in self.declared_signatures):
            raise TypeError(f"Compilation disabled: {self.__name__} has not been compiled for {plan.types}")
        plan.overload = self._overload(plan.types, capability)
        return plan

    def _describe(self, args: Sequence[Any]) -> list[Any]:
        from cupola.cuda import _staging, _values
        from cupola.tile._arguments import for_staging, read_arguments

        def describe(arg: Any) -> Any:
            return read_arguments(_staging.description_of(for_staging(arg), is_for_tiles=True))[0]

        return [_values.Value(arg) if isinstance(arg, types.Type) else describe(arg) for arg in args]

    def _overload_of(self, args: Sequence[Any], keywords: Sequence[str] = ()) -> Any:
        return self._plan(self._describe(args), keywords, _current_capability()).overload

    def _make_overload(self, argtypes: tuple[Any, ...], capability: tuple[int, int], return_type: Any) -> Any:
        from cupola.tile._overload import TileOverload

        try:
            return TileOverload(self.py_func, argtypes, self.targetoptions, capability)
        except TileError as error:  # It shows the lines of the kernel, so those of the compiler are of no use.
            raise error.with_traceback(None) from error.__cause__

    def _bind(self, description: list[Any], size: int, keywords: tuple[str, ...], capability: tuple[int, int]) -> Any:
        from cupola.tile._arguments import read_arguments

        return self._plan(read_arguments(description), keywords, capability)

    def _launch_staged(self, launcher: _cuda.Launcher, values: list[Any], keywords: tuple[str, ...]) -> None:
        from cupola.tile._arguments import for_staging

        super()._launch_staged(launcher, list(map(for_staging, values)), keywords)

    def _autotuned(self, configs: list[Any], key: Sequence[str]) -> Any:
        from cupola.tile._autotune import AutotunedTiles

        return AutotunedTiles(self, configs, key)


@functools.cache
def _load_frontend() -> None:
    """Kernels are defined at start-up, but often first launched when someone is waiting."""
    for module in "_arguments", "_overload":
        importlib.import_module(f"cupola.tile.{module}")


def launch_other(stream: Any, grid: Any, callee: Any, args: tuple[Any, ...]) -> None:
    """What `launch` does with anything but a tile kernel."""
    if not isinstance(getattr(callee, "kernel", None), kernel):
        raise TypeError(f"launch() takes a function that has the decorator @kernel, not {callee!r}")
    callee._launch(grid, stream, 0, *args)


@contextlib.contextmanager
def compiler_timeout(timeout_sec: float | None) -> Iterator[None]:
    """Within it, a tile kernel that takes longer to compile raises `TileCompilerTimeoutError`, on any thread."""
    if timeout_sec is not None and not timeout_sec > 0:
        raise ValueError(f"timeout_sec must be positive, not {timeout_sec}")
    former = _cuda.limit_tile_compiling(float(timeout_sec or 0))
    try:
        yield
    finally:
        _cuda.limit_tile_compiling(former)
