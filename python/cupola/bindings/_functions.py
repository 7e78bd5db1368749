"""Makes the Python function for a C function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cupola import _bindings
from cupola.bindings import _names
from cupola.bindings._api import NATIVE_ROLES, Api
from cupola.bindings._signatures import STATUS_TYPES, Param, argument_list, params_of
from cupola.bindings._tables import c_declaration
from cupola.bindings._types import value_type

#: The process must not exit while a thread is in one of these.
_COMPILERS = ("nvrtc", "nvJitLink", "nvvm", "nvFatbin", "cuLink", "cuModuleLoad", "cuLibraryLoad", "cudaLibraryLoad")


def make_function(view: Api, name: str, entry: dict[str, Any], shown: str, module: str, *, raises: bool) -> Any:
    """The function `name`, called `shown`. If it `raises`, it returns its results without the status."""
    params = params_of(entry)
    arguments = ", ".join(argument_list(view.api, params))
    results = ["status"] * (not raises) + [_names.parameter_name(view.api, p.name) for p in params if p.is_result]
    doc = f"Calls `{c_declaration(name, entry)}`.\n\nReturns: {', '.join(results) or 'None'}."

    def fail(status: int, *given: Any) -> None:
        from cupola.bindings._failures import failure

        raise failure(view, name, status, given[0] if name == "nvrtcCompileProgram" else None)

    def native(params: list[Param], fail: Callable[..., None] | None) -> Any:
        described = [_describe(view, param, params) for param in params]
        returns = entry.get("returns", STATUS_TYPES[view.api])
        result = view.types.codec("int" if returns == "void" else returns)
        text = f"{shown}({arguments})\n--\n\n{doc}"
        resolve = lambda: view.address_of(name, entry)  # noqa: E731
        compiles = name.startswith(_COMPILERS)
        blocks = not _bindings.never_waits(name)
        return _bindings.function(shown, module, text, described, result, blocks, compiles, resolve, fail)

    if "returns" not in entry and all(param.role in NATIVE_ROLES for param in params):
        return native(params, fail if raises else None)
    from cupola.bindings._adapters import Adapter

    return Adapter(view, name, entry, params, native, fail if raises else None).as_function(shown, module, doc)


def _describe(view: Api, param: Param, params: list[Param]) -> tuple[Any, ...]:
    names = [each.name for each in params]
    sizes, extra = [], 0
    for size in param.refers:
        if size.isdigit():
            extra = int(size)
        else:
            name, _, less = size.partition("-")
            sizes.append(names.index(name))
            extra = -int(less or 0)
    if param.role == "in":
        type = value_type(param.name, param.type)
    elif param.role in ("source", "target", "out_bytes"):
        type = "void*"
    else:
        type = param.target.removesuffix("*") if param.role == "borrowed" else param.target
    name = _names.parameter_name(view.api, param.name)
    return name, NATIVE_ROLES[param.role], view.types.codec(type), sizes, extra, param.optional
