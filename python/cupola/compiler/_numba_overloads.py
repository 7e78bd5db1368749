"""Overloads that a program registered with Numba itself, through `numba.extending`, serve kernels too."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from cupola import types


def _to_numba(ours: Any) -> Any:
    """Numba's object for a type, since its choosers test for Numba's classes. One that it lacks stays ours."""
    theirs = sys.modules["numba.core.types"]
    match ours:
        case types.Literal():
            return theirs.literal(ours.literal_value)
        case types.Boolean() | types.Number() | types.NoneType() | types.UnicodeType():
            return getattr(theirs, str(ours), ours)
        case types.Array():
            return theirs.Array(_to_numba(ours.dtype), ours.ndim, ours.layout, readonly=ours.readonly)
        case types.BaseTuple():
            return theirs.BaseTuple.from_types([_to_numba(member) for member in ours.types], ours.instance_class)
        case types.Optional():
            return theirs.Optional(_to_numba(ours.type))
        case types.NumberClass():
            return theirs.NumberClass(_to_numba(ours.instance_type))
        case types.Record() | types.NPDatetime() | types.NPTimedelta():
            return sys.modules["numba"].from_dtype(types.as_dtype(ours))
    return ours


def _adapt(choose: Callable[..., Any]) -> Callable[..., Any]:
    def adapted(*given: Any, **named: Any) -> Any:
        return choose(*map(_to_numba, given), **{name: _to_numba(each) for name, each in named.items()})

    return adapted


def choosers(function: Any) -> list[Callable[..., Any]]:
    """Those of `@overload` and `@register_jitable`. Numba's own library is for the CPU, and is left out."""
    if (getattr(function, "__module__", None) or "").partition(".")[0] in ("numpy", "numba"):
        return []
    registry = getattr(sys.modules.get("numba.core.typing.templates"), "builtin_registry", None)
    entries = (entry for key, entry in getattr(registry, "globals", ()) if key is function)
    templates = (template for entry in entries for template in getattr(entry, "templates", ()))
    return [_adapt(template._overload_func) for template in templates if hasattr(template, "_overload_func")]
