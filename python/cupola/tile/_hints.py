"""The hints of a tile kernel, which may differ from GPU to GPU."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

_T = TypeVar("_T")

#: The values of each hint, besides None.
HINTS: dict[str, Sequence[int]] = {
    "num_ctas": (1, 2, 4, 8, 16),
    "occupancy": range(1, 33),
    "opt_level": range(4),
    "num_worker_warps": (1, 2, 4, 8, 16, 32),
}


class ByTarget(Generic[_T]):
    """A hint with a value for each GPU, as in `ByTarget(sm_90=2, default=1)`. The others get no hint, or `default`."""

    def __init__(self, **values: _T) -> None:
        for name in values:
            if not re.fullmatch(r"sm_[0-9]+|default", name):
                raise ValueError(f"{name!r} is neither `default` nor the name of an architecture, such as sm_90")
        self._values = values

    def __repr__(self) -> str:
        return f"ByTarget({', '.join(f'{name}={value!r}' for name, value in self._values.items())})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ByTarget) and self._values == other._values

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))


def check_hints(options: Mapping[str, Any]) -> None:
    """Raises for a hint that no GPU could take."""
    for name, allowed in HINTS.items():
        given = options[name]
        for value in given._values.values() if isinstance(given, ByTarget) else [given]:
            if value is not None and not hasattr(value, "__index__"):
                raise TypeError(f"{name} must be an integer, None or a ByTarget, not {value!r}")
            if value is not None and value not in allowed:
                kind = "an integer" if isinstance(allowed, range) else "a power of 2"
                raise ValueError(f"{name} must be {kind} from {allowed[0]} to {allowed[-1]}, not {value}")


def hint_for(given: Any, cc: Sequence[int]) -> int | None:
    """A hint's value for this compute capability."""
    if isinstance(given, ByTarget):
        given = given._values.get(f"sm_{cc[0]}{cc[1]}", given._values.get("default"))
    return None if given is None else int(given)
