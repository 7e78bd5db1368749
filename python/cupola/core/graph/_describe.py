"""How nodes present themselves."""

from __future__ import annotations

import weakref
from typing import Any

# So that a node has one object for as long as anything refers to that object.
known_nodes: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

_ADDRESSES = ("dptr", "dst", "src")
_DETAILS = ("grid", "block", "bytesize", "size", "value", "width", "height", "event", "callback_fn", "condition")


def describe(node: Any) -> str:
    cls = type(node)
    if not node.is_valid:
        return f"<{cls.__name__} destroyed>"
    details = [f"{name}={getattr(node, name):#x}" for name in _ADDRESSES if hasattr(cls, name)]
    details += [f"{name}={getattr(node, name)!r}" for name in _DETAILS if hasattr(cls, name)]
    return f"<{' '.join([cls.__name__, f'handle={int(node.handle):#x}', *details])}>"


def type_member(number: int) -> Any:
    from cupola.bindings import driver

    return driver.CUgraphNodeType(number)
