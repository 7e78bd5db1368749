"""Clusters, mbarriers and bulk copies, most of which need compute capability 9.0; and functions written in MLIR.

An address is an array, a slice of one or a pointer. An mbarrier is a shared array of one int64.
"""
# mypy: disable-error-code="empty-body"

from __future__ import annotations

from typing import Any

from cupola.compiler._markers import builtin
from cupola.cuda._define import define as define
from cupola.cuda._language import nanosleep as nanosleep
from cupola.cuda._language import syncthreads

barrier = syncthreads


@builtin("cuda.intrin.breakpoint")
def breakpoint() -> None:
    """Stop in the debugger."""


@builtin("cuda.intrin.elect_sync")
def elect_sync() -> bool:
    """True in exactly one lane of the warp. Every lane must call it."""


@builtin("cuda.intrin.elect_sync_mask")
def elect_sync_mask(mask: int) -> bool:
    """True in exactly one of the lanes in `mask`, all of which must call it."""


@builtin("cuda.intrin.block_idx_in_cluster")
def block_idx_in_cluster() -> int:
    """The index along x of the block's cluster in the grid. For the block's place within it, see `cluster_ctarank`."""


@builtin("cuda.intrin.cluster_ctarank")
def cluster_ctarank() -> int:
    """The rank of the block in its cluster."""


@builtin("cuda.intrin.warp_idx")
def warp_idx() -> int:
    """`threadIdx.x` divided by 32."""


@builtin("cuda.intrin.cluster_arrive")
def cluster_arrive() -> None:
    """Arrive at the cluster's barrier, and release this thread's earlier writes."""


@builtin("cuda.intrin.cluster_arrive_relaxed")
def cluster_arrive_relaxed() -> None:
    """Arrive at the cluster's barrier, without ordering memory."""


@builtin("cuda.intrin.cluster_wait")
def cluster_wait() -> None:
    """Wait until every thread of the cluster has arrived."""


@builtin("cuda.intrin.mapa")
def mapa(array: Any, block: int) -> Any:
    """A shared array as it is in another block of the cluster."""


@builtin("cuda.intrin.mbarrier_init")
def mbarrier_init(mbarrier: Any, count: int) -> None:
    """Set up an mbarrier whose phases each take `count` arrivals."""


@builtin("cuda.intrin.fence_mbarrier_init")
def fence_mbarrier_init() -> None:
    """Make this thread's `mbarrier_init` visible to the cluster and to bulk copies."""


@builtin("cuda.intrin.fence_proxy_async")
def fence_proxy_async() -> None:
    """Make this thread's ordinary writes visible to bulk copies."""


@builtin("cuda.intrin.mbarrier_arrive")
def mbarrier_arrive(mbarrier: Any) -> None:
    """Count one arrival."""


@builtin("cuda.intrin.mbarrier_arrive_expect_tx")
def mbarrier_arrive_expect_tx(mbarrier: Any, size: int) -> None:
    """Count one arrival, and have the phase also wait for `size` bytes of bulk copies."""


@builtin("cuda.intrin.mbarrier_try_wait")
def mbarrier_try_wait(mbarrier: Any, phase: int) -> None:
    """Wait until the phase with this parity, 0 or 1, is complete."""


@builtin("cuda.intrin.cp_async_bulk_load")
def cp_async_bulk_load(destination: Any, source: Any, mbarrier: Any, size: int) -> None:
    """Start copying `size` bytes from global to shared memory. The size and both addresses are multiples of 16."""


@builtin("cuda.intrin.cp_async_bulk_store")
def cp_async_bulk_store(destination: Any, source: Any, size: int) -> None:
    """Copy `size` bytes from shared to global memory, and wait. The size and both addresses are multiples of 16."""


@builtin("cuda.intrin.cp_async_bulk_tensor_2d")
def cp_async_bulk_tensor_2d(destination: Any, tensor_map: Any, x: int, y: int, mbarrier: Any) -> None:
    """Start copying the box of a tensor map at column `x` and row `y` to shared memory aligned to 128 bytes."""
