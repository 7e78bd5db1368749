"""Ways to teach the compiler new functions, methods and attributes."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from cupola import types as _types
from cupola.compiler import _markers, _mlir_registries, _numba_overloads, _overloads
from cupola.types._numba import for_extension

__all__ = [
    "intrinsic",
    "lowering_registry",
    "overload",
    "overload_attribute",
    "overload_method",
    "refresh_registries",
    "register_jitable",
    "typing_registry",
]

F = TypeVar("F", bound=Callable[..., Any])

#: For extensions that are written for Numba-CUDA-MLIR. An overload holds whichever registry it names.
typing_registry = _mlir_registries.TypingRegistry()
lowering_registry = _mlir_registries.LoweringRegistry()

# Numba's own means of extending, and the module that has each. Those of ours are for kernels alone.
_OF_NUMBA = {
    "cupola.cuda.cudaimpl": {"lower_builtin": "lower", "lower_cast": "lower_cast", "lower_getattr": "lower_attr"},
    "numba.extending": {
        name: name
        for name in """as_numba_type box get_cython_function_address infer infer_getattr is_jitted lower_getattr_generic
        lower_setattr lower_setattr_generic make_attribute_wrapper models NativeValue reflect register_model
        sentry_literal_args SentryLiteralArgs type_callable typeof_impl types unbox""".split()
    },
}


def __getattr__(name: str) -> Any:
    for module, names in _OF_NUMBA.items():
        if name in names:
            if not hasattr(importlib.import_module("numba"), "njit"):
                raise ImportError(f"{name} is part of Numba's extension API, and Numba is not installed")
            return getattr(importlib.import_module(module), names[name])
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def refresh_registries(**options: Any) -> None:
    """Does nothing, since what is registered holds at once. Numba-CUDA-MLIR needs this call."""


def _registrar(add: Callable[[_overloads.Overload], None], options: Mapping[str, Any]) -> Callable[[F], F]:
    target = options.get("target") or "generic"
    jit_options = {**(options.get("jit_options") or {}), "inline": options.get("inline")}

    def register(choose: F) -> F:
        if target != "cpu":
            add(_overloads.Overload(choose, jit_options, bool(options.get("prefer_literal")), target != "generic"))
        return choose

    return register


def overload(
    func: Any,
    jit_options: Mapping[str, Any] | None = None,
    strict: bool = True,
    inline: Any = "never",
    prefer_literal: bool = False,
    **kwargs: Any,
) -> Callable[[F], F]:
    """Give kernels an implementation of `func` that depends on the types of its arguments.

    The decorated function takes those types, and returns a Python function to compile, or None to decline.

    Args:
        func: Any Python callable. An overload of a builtin or an operator is tried before its own implementation.
        jit_options: Options for the implementation, such as `fastmath`.
        strict: Accepted for Numba's sake; the implementation's parameters need only fit the call.
        inline: "always" forces the implementation to be inlined.
        prefer_literal: Try the `Literal` types of constant arguments before their plain ones.
        **kwargs: `target="cuda"` puts the overload before generic ones, and `target="cpu"` leaves it out.
    """
    if not callable(func):
        raise TypeError(f"only a callable can be overloaded, not {func!r}")
    options = {**kwargs, "jit_options": jit_options, "inline": inline, "prefer_literal": prefer_literal}
    return _registrar(lambda made: _overloads.add(func, made), options)


def _owner(typ: Any) -> Any:
    if not isinstance(typ, type):
        return for_extension(_types.as_type(typ))
    ours = _numba_overloads.owner_for(typ)
    bases = (_types.Type, getattr(sys.modules.get("numba.core.types"), "Type", _types.Type))
    if not (isinstance(ours, type) and issubclass(ours, bases)):
        raise TypeError(f"expected a type or a class of types, such as types.Array, not {typ!r}")
    return ours


def overload_method(typ: Any, attr: str, **kwargs: Any) -> Callable[[F], F]:
    """As `overload`, for the method `attr` of a type or of a class of types. The first argument is the value itself."""
    owner = _owner(typ)
    return _registrar(lambda made: _overloads.add_member(owner, attr, True, made), kwargs)


def overload_attribute(typ: Any, attr: str, **kwargs: Any) -> Callable[[F], F]:
    """As `overload_method`, for an attribute: the implementation takes the value and returns the attribute."""
    owner = _owner(typ)
    return _registrar(lambda made: _overloads.add_member(owner, attr, False, made), kwargs)


def register_jitable(*args: Any, **kwargs: Any) -> Any:
    """Let kernels call a plain function, which still works on the host. Keywords are jit options."""

    def register(function: F) -> F:
        function._jit_options = kwargs  # type: ignore[attr-defined]
        return function

    return register(args[0]) if args else register


def intrinsic(func: Any = None, *, prefer_literal: bool = False, target: str = "generic") -> Any:
    """Define a device function in MLIR, or with llvmlite.

    The decorated function takes the types of the arguments. It returns None to decline, or a signature and MLIR text.
    The last function in the text, a `func.func` or an `llvm.func`, is the implementation. It may use the arith, math,
    cf, scf, llvm and nvvm dialects. Its parameters and results are the flattened values: a number is itself, a boolean
    an `i1`, a tuple its members, and an array a `!llvm.ptr`, its `i64` extents and, for layout "A", its byte strides.

    In Numba's form, which needs Numba, it takes a typing context first, and returns a signature and a function that
    generates the code. The keywords are those of `overload`.
    """
    if func is None:
        return functools.partial(intrinsic, prefer_literal=prefer_literal, target=target)
    stand_in = _markers.device_only(func, func.__name__)
    overload(stand_in, prefer_literal=prefer_literal, target=target)(_overloads.Intrinsic(func))
    return stand_in
