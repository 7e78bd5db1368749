"""Functions that a kernel holds as values."""

from __future__ import annotations

from types import CodeType
from typing import Any, NamedTuple


class Nested(NamedTuple):
    """A function defined inside a kernel, or given to one. The `global_names` are passed to it after its captures."""

    code: CodeType
    namespace: dict[str, Any]
    global_names: tuple[str, ...] = ()
