"""How nodes present themselves."""

from __future__ import annotations

import weakref
from typing import Any

# So that a node has one object for as long as anything refers to that object.
known_nodes: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

_ADDRESSES = ("dptr", "dst", "src")
_NUMBERS = {"grid": "grid", "block": "block", "bytesize": "size", "size": "size"}
_NUMBERS |= {"value": "value", "width": "width", "height": "height"}
_OBJECTS = {"event": "event", "condition": "condition", "child_graph": "child"}


def describe(node: Any) -> str:
    cls = type(node)
    if not node.is_valid:
        return f"<{cls.__name__} destroyed>"
    details = [f"{name}={getattr(node, name):#x}" for name in _ADDRESSES if hasattr(cls, name)]
    details += [f"{shown}={getattr(node, name)}" for name, shown in _NUMBERS.items() if hasattr(cls, name)]
    objects = {shown: getattr(node, name, None) for name, shown in _OBJECTS.items()}
    details += [f"{shown}={int(each.handle):#x}" for shown, each in objects.items() if each is not None]
    if callback := getattr(node, "callback_fn", None):
        details.append(f"callback={getattr(callback, '__name__', callback)}")
    return f"<{' '.join([cls.__name__, f'handle={int(node.handle):#x}', *details])}>"


def type_member(number: int) -> Any:
    from cupola.bindings import driver

    return driver.CUgraphNodeType(number)
