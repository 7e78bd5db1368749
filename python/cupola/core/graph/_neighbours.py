"""The predecessors or successors of a node, as a set that edits the graph."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, MutableSet
from typing import Any

from cupola._graph import GraphNode
from cupola.core import _errors

_INVALID_VALUE = 1


class Neighbours(MutableSet[GraphNode]):
    def __init__(self, node: GraphNode, forward: bool) -> None:
        self._node, self._forward = node, forward

    @classmethod
    def _from_iterable(cls, nodes: Iterable[Any]) -> set[Any]:
        return set(nodes)

    def _nodes(self) -> list[GraphNode]:
        return self._node._successors() if self._forward else self._node._predecessors()

    def _edge(self, other: GraphNode) -> tuple[GraphNode, GraphNode]:
        return (self._node, other) if self._forward else (other, self._node)

    def _checked(self, nodes: Iterable[GraphNode]) -> list[GraphNode]:
        """All are checked before any edge changes."""
        nodes = list(nodes)
        for node in nodes:
            if not isinstance(node, GraphNode):
                raise TypeError(f"expected GraphNode, got {type(node).__name__}")
            if not (node.is_valid and self._node.is_valid):
                raise RuntimeError("a GraphNode has been destroyed, and can have no edges")
            if node.graph != self._node.graph:
                raise _errors.make(
                    "InvalidValueError", "nodes must belong to the same GraphDefinition", _INVALID_VALUE, ""
                )
        return nodes

    def _replace(self, nodes: Iterable[GraphNode]) -> None:
        wanted = self._checked(nodes)
        self.update(wanted)
        for node in set(self).difference(wanted):
            self.discard(node)

    def __contains__(self, node: object) -> bool:
        return node in self._nodes()

    def __iter__(self) -> Iterator[GraphNode]:
        return iter(self._nodes())

    def __len__(self) -> int:
        return len(self._nodes())

    def __repr__(self) -> str:
        return "{" + ", ".join(map(repr, self)) + "}"

    def add(self, value: GraphNode) -> None:
        self.update([value])

    def discard(self, value: GraphNode) -> None:
        if isinstance(value, GraphNode):
            GraphNode._disconnect(*self._edge(value))

    def update(self, *others: Iterable[GraphNode] | GraphNode) -> None:
        """Add an edge for each node in each of `others`."""
        groups = ([other] if isinstance(other, GraphNode) else other for other in others)
        for node in self._checked(node for group in groups for node in group):
            GraphNode._connect(*self._edge(node))
