"""Numba's contexts for typing and lowering, set up as a CUDA target with no runtime."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from llvmlite import binding, ir
from numba.core import base, callconv, compiler_lock, entrypoints, target_extension, typing
from numba.core import errors as their_errors
from numba.core import types as theirs

from cupola import errors
from cupola.compiler import _numba_registries
from cupola.compiler._markers import builtin_name
from cupola.compiler.bridge import models

_NAME = "cupola"
_DATA_LAYOUT = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
# What lowers Numba's own types, on which extensions build.
_LOWERINGS = "core.optional np.arrayobj np.npdatetime".split() + [
    f"cpython.{name}" for name in "builtins enumimpl iterators numbers rangeobj slicing tupleobj unicode".split()
]


class _Target(target_extension.CUDA):  # type: ignore[misc]
    """A target of our own leaves that of Numba-CUDA as it is."""


def numba_signature(given: Any) -> Any:
    """An extension may have written it with our types."""
    receiver, named = getattr(given, "recvr", None), getattr(given, "pysig", None)
    return typing.Signature(
        models.as_numba(given.return_type), tuple(map(models.as_numba, given.args)), models.as_numba(receiver), named
    )


class _Typing(typing.Context):  # type: ignore[misc]
    def load_additional_registries(self) -> None:
        super().load_additional_registries()
        for registry in _numba_registries.for_kernels("cudadecl"):
            self.install_registry(registry)

    def can_convert(self, fromty: Any, toty: Any) -> Any:
        return super().can_convert(models.as_numba(fromty), models.as_numba(toty))


class Convention(callconv.MinimalCallConv):  # type: ignore[misc]
    """The function has one way out, for its result and for its exceptions."""

    def _return_errcode_raw(self, builder: ir.IRBuilder, code: Any) -> None:
        self.context.active_code_library.leave(builder, code)

    def return_user_exc(
        self, builder: ir.IRBuilder, exc: Any, exc_args: Any = None, loc: Any = None, func_name: Any = None
    ) -> None:
        self._return_errcode_raw(builder, self.context.active_code_library.add_exception(exc(*exc_args or ())))


def _is_half(of: Any) -> bool:
    return bool(of == theirs.float16)


class _Lowering(base.BaseContext):  # type: ignore[misc]
    strict_alignment = True

    def init(self) -> None:
        self.data_model_manager = models.manager
        self.call_conv = Convention(self)
        self.error_model = callconv.create_error_model("numpy", self)
        self.fndesc: Any = SimpleNamespace(call_conv=self.call_conv)

    def load_additional_registries(self) -> None:
        for registry in _numba_registries.for_kernels("cudaimpl"):
            self.install_registry(registry)

    def insert_func_defn(self, defns: Iterable[tuple[Any, Any, Sequence[Any]]]) -> None:
        super().insert_func_defn((code, key, tuple(map(models.as_numba, taken))) for code, key, taken in defns)

    @functools.cached_property
    def target_data(self) -> Any:
        return binding.create_target_data(_DATA_LAYOUT)

    def cast(self, builder: ir.IRBuilder, val: ir.Value, fromty: Any, toty: Any) -> ir.Value:
        fromty, toty = models.as_numba(fromty), models.as_numba(toty)
        is_ours = all(type(each) in (theirs.Float, theirs.Integer, theirs.Boolean) for each in (fromty, toty))
        if is_ours and _is_half(fromty) != _is_half(toty):
            return self.compile_internal(builder, lambda value: value, toty(fromty), [val])
        return super().cast(builder, val, fromty, toty)

    def get_function(self, fn: Any, sig: Any, _firstcall: bool = True) -> Callable[..., Any]:
        """What only Numba's CPU target lowers, such as `math.sin`, is compiled as a kernel's call of it would be."""
        sig = numba_signature(sig)
        try:
            return super().get_function(fn, sig, False)  # type: ignore[no-any-return]
        except (NotImplementedError, their_errors.NumbaNotImplementedError):
            callee = getattr(fn, "typing_key", fn)
            is_plain = all(type(each).__module__.startswith("numba.") for each in sig.args)
            if builtin_name(callee) is None or not is_plain:
                raise
        return lambda builder, args, loc=None: self.compile_internal(builder, lambda *all: callee(*all), sig, args)

    def compile_internal(
        self, builder: ir.IRBuilder, impl: Any, sig: Any, args: Sequence[ir.Value], locals: Any = None
    ) -> ir.Value:
        return self.active_code_library.call_python(builder, impl, numba_signature(sig), args)

    def compile_subroutine(self, *given: Any, **named: Any) -> Any:
        raise errors.LoweringError("it runs Numba's compiler; compile_internal() is what kernels offer for that")

    def add_dynamic_addr(self, builder: ir.IRBuilder, intaddr: int, info: str) -> Any:
        raise errors.LoweringError(f"it puts an address of the host into the code ({info})")

    def get_python_api(self, builder: ir.IRBuilder) -> Any:
        raise errors.LoweringError("it calls the Python interpreter")

    @property
    def nrt(self) -> Any:
        return _AbsentRuntime()


class _AbsentRuntime:
    """Nothing in a kernel has a count of references, so only allocating is an error."""

    def incref(self, *given: Any) -> None:
        pass

    decref = incref

    def __getattr__(self, name: str) -> Any:
        raise errors.LoweringError(f"it needs Numba's runtime, for {name}()")


@functools.cache
def _contexts() -> _Lowering:
    for name in _LOWERINGS:
        importlib.import_module(f"numba.{name}")
    entrypoints.init_all()
    target_extension.target_registry[_NAME] = _Target
    lowering = _Lowering(_Typing(), _NAME)
    description = SimpleNamespace(target_context=lowering, typing_context=lowering.typing_context)
    target_extension.dispatcher_registry[_Target] = SimpleNamespace(targetdescr=description)
    return lowering


@contextlib.contextmanager
def entered() -> Iterator[Any]:
    """The lowering context, which has the typing context, with all that has been registered so far."""
    with compiler_lock.global_compiler_lock:
        lowering = _contexts()
        with target_extension.target_override(_NAME):
            lowering.refresh()
            yield lowering


def origin(function: Any) -> str:
    """The module and the name of an extension's function, for errors."""
    function = inspect.unwrap(function)
    return f"{getattr(function, '__module__', '?')}.{getattr(function, '__name__', function)}"
