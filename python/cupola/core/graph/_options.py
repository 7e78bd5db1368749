"""The options of graphs. Wherever one of these is taken, so is a dict of its fields."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

from cupola._core import Device, Stream
from cupola.core.typing import GraphMemoryType


@dataclass
class GraphCompleteOptions:
    """How a graph becomes executable.

    With `auto_free_on_launch`, a launch frees what the last one allocated and left. With `upload_stream`, the graph is
    uploaded at once. `device_launch` lets kernels launch it, and `use_node_priority` puts its nodes' priorities before
    the stream's.
    """

    auto_free_on_launch: bool = False
    upload_stream: Stream | None = None
    device_launch: bool = False
    use_node_priority: bool = False


@dataclass
class GraphDebugPrintOptions:
    """What a drawing shows beyond nodes and edges. `verbose` stands for all the others."""

    # In the order of the driver's flags.
    verbose: bool = False
    runtime_types: bool = False
    kernel_node_params: bool = False
    memcpy_node_params: bool = False
    memset_node_params: bool = False
    host_node_params: bool = False
    event_node_params: bool = False
    ext_semas_signal_node_params: bool = False
    ext_semas_wait_node_params: bool = False
    kernel_node_attributes: bool = False
    handles: bool = False
    mem_alloc_node_params: bool = False
    mem_free_node_params: bool = False
    batch_mem_op_node_params: bool = False
    extra_topo_info: bool = False
    conditional_node_params: bool = False

    def _to_flags(self) -> int:
        return sum(1 << bit for bit, field in enumerate(fields(GraphDebugPrintOptions)) if getattr(self, field.name))


@dataclass
class GraphAllocOptions:
    """The keywords of `allocate`, for its former spelling `alloc`."""

    device: Device | int | None = None
    memory_type: GraphMemoryType | str = GraphMemoryType.DEVICE
    peer_access: Sequence[Device | int] | None = None
