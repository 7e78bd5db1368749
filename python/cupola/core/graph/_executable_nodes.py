"""What `graph[node]` returns. An edit through it holds for future launches of that graph, and replaces all fields."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from cupola import _graph
from cupola._core import Buffer, Event, LaunchConfig


class ExecutableGraphNode:
    """A node of a definition, as one executable graph has it."""

    __slots__ = ("_graph", "_node")
    _graph: Any
    _node: Any

    def __init__(self) -> None:
        raise RuntimeError(f"{type(self).__name__} objects cannot be instantiated directly: use graph[node]")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} graph={self._graph!r} node={self._node!r}>"


class _Switchable(ExecutableGraphNode):
    __slots__ = ()

    @property
    def is_enabled(self) -> bool:
        return self._graph._is_enabled(self._node)

    def enable(self) -> None:
        self._graph._set_enabled(self._node, True)

    def disable(self) -> None:
        """Make the node do nothing. It keeps its edges and its parameters."""
        self._graph._set_enabled(self._node, False)


class ExecutableKernelNode(_Switchable):
    __slots__ = ()

    def update(self, *, config: LaunchConfig, kernel: Any, args: Sequence[Any]) -> None:
        """Replace the launch with one of a Kernel or of a `@cuda.jit` kernel."""
        self._graph._set_kernel(self._node, config, kernel, args)


class ExecutableMemsetNode(_Switchable):
    __slots__ = ()

    def update(self, *, dst: Buffer | int, value: Any, width: int, height: int = 1, pitch: int = 0) -> None:
        self._graph._set_fill(self._node, dst, value, width, height, pitch)


class ExecutableMemcpyNode(_Switchable):
    __slots__ = ()

    def update(self, *, dst: Buffer | int, src: Buffer | int, size: int) -> None:
        self._graph._set_copy(self._node, dst, src, size)


class ExecutableChildGraphNode(ExecutableGraphNode):
    __slots__ = ()

    def update(self, child: _graph.GraphDefinition) -> None:
        """Take the parameters of `child`, which must have the topology of the embedded graph."""
        self._graph._set_child(self._node, child)


class _EventView(ExecutableGraphNode):
    __slots__ = ()

    def update(self, event: Event) -> None:
        self._graph._set_event(self._node, event)


class ExecutableEventRecordNode(_EventView):
    __slots__ = ()


class ExecutableEventWaitNode(_EventView):
    __slots__ = ()


class ExecutableHostCallbackNode(ExecutableGraphNode):
    __slots__ = ()

    def update(self, fn: Callable[..., object], *, user_data: Any = None) -> None:
        self._graph._set_callback(self._node, fn, user_data)


_VIEWS: dict[type, type[ExecutableGraphNode]] = {
    _graph.KernelNode: ExecutableKernelNode,
    _graph.MemsetNode: ExecutableMemsetNode,
    _graph.MemcpyNode: ExecutableMemcpyNode,
    _graph.ChildGraphNode: ExecutableChildGraphNode,
    _graph.EventRecordNode: ExecutableEventRecordNode,
    _graph.EventWaitNode: ExecutableEventWaitNode,
    _graph.HostCallbackNode: ExecutableHostCallbackNode,
}


def view_of(graph: _graph.Graph, node: object) -> ExecutableGraphNode:
    if type(node) not in _VIEWS:
        raise TypeError(f"a {type(node).__name__} is not a node that supports executable updates")
    if graph.is_closed:
        raise RuntimeError("Graph has been closed")
    view = object.__new__(_VIEWS[type(node)])
    view._graph, view._node = graph, node
    return view
