"""The names of `cupola.cuda` that have a meaning only inside a kernel. The compiler supplies their behaviour."""
# mypy: disable-error-code="empty-body"

from __future__ import annotations

import importlib
from typing import Any

from cupola.compiler._external import declare_device as declare_device
from cupola.compiler._markers import Marker, builtin

__all__ = """
    activemask all_sync any_sync atomic ballot_sync blockDim blockIdx brev carray cbrt clz const declare_device eq_sync
    farray ffs fma grid gridDim gridsize inline_ptx laneid lanemask_lt ldca ldcg ldcs ldcv ldlu literal_unroll
    literally local local_array match_all_sync match_any_sync nanosleep popc selp set_conditional shared shared_array
    shfl_down_sync shfl_sync shfl_up_sync shfl_xor_sync stcg stcs stwb stwt syncthreads syncthreads_and
    syncthreads_count syncthreads_or syncwarp threadIdx threadfence threadfence_block threadfence_system warpsize
""".split()


def __getattr__(name: str) -> Any:
    """The vector types, such as `float4`."""
    found = importlib.import_module("cupola.cuda.vector_types").by_name.get(name) if name[-1:].isdigit() else None
    if found is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return found


class Dim3(Marker):
    """Three int32 values, `x`, `y` and `z`."""

    def __init__(self, name: str, doc: str) -> None:
        super().__init__(name, doc)
        self.x, self.y, self.z = (Marker(f"{name}.{axis}", doc) for axis in "xyz")


threadIdx: Any = Dim3("cuda.threadIdx", "The thread's position in its block.")
blockIdx: Any = Dim3("cuda.blockIdx", "The block's position in the grid.")
blockDim: Any = Dim3("cuda.blockDim", "The number of threads along each axis of a block.")
gridDim: Any = Dim3("cuda.gridDim", "The number of blocks along each axis of the grid.")
laneid: Any = Marker("cuda.laneid", "The thread's position in its warp.", is_reading=True)
warpsize: Any = Marker("cuda.warpsize", "The number of threads in a warp: 32.", is_reading=True)


@builtin("cuda.grid")
def grid(ndim: int) -> Any:
    """The thread's position in the whole grid: an int64 for `ndim` 1, else a tuple of 2 or 3."""


@builtin("cuda.gridsize")
def gridsize(ndim: int) -> Any:
    """The number of threads in the whole grid: an int64 for `ndim` 1, else a tuple of 2 or 3."""


class shared:
    """Memory that the threads of a block share."""

    @staticmethod
    @builtin("cuda.shared.array")
    def array(shape: Any, dtype: Any, alignment: int | None = None, alignas: int | None = None) -> Any:
        """Shape 0 gives all the launch's dynamic shared memory, and a shape that is no constant a part of it."""


class local:
    """Memory of one thread."""

    @staticmethod
    @builtin("cuda.local.array")
    def array(shape: Any, dtype: Any, alignment: int | None = None, alignas: int | None = None) -> Any:
        """An array of a constant shape, in registers where every index is known."""


class const:
    """Constant memory."""

    @staticmethod
    @builtin("cuda.const.array_like")
    def array_like(ndarray: Any) -> Any:
        """A read-only copy of a global or captured NumPy array, made when the kernel is compiled."""


shared_array, local_array = shared.array, local.array


def _atomic(name: str, doc: str) -> Any:
    def operation(array: Any, idx: Any, value: Any) -> Any: ...

    operation.__name__, operation.__doc__ = name, f"{doc}, atomically, and return the old value."
    return staticmethod(builtin(f"cuda.atomic.{name}")(operation))


class atomic:
    """Atomic operations on `array[idx]`, where `idx` is an integer or a tuple."""

    add = _atomic("add", "Add `value`")
    sub = _atomic("sub", "Subtract `value`")
    and_ = _atomic("and_", "Clear the bits that `value` lacks")
    or_ = _atomic("or_", "Set the bits of `value`")
    xor = _atomic("xor", "Flip the bits of `value`")
    inc = _atomic("inc", "Add 1 to an unsigned item, or reset it to 0 if it has reached `value`")
    dec = _atomic("dec", "Take 1 from an unsigned item, or set it to `value` if it is 0 or above `value`")
    exch = _atomic("exch", "Store `value`")
    max = _atomic("max", "Store `value` if it is greater")
    min = _atomic("min", "Store `value` if it is less")
    nanmax = _atomic("nanmax", "Store `value` if it is greater or the item is NaN")
    nanmin = _atomic("nanmin", "Store `value` if it is less or the item is NaN")

    @staticmethod
    @builtin("cuda.atomic.cas")
    def cas(array: Any, idx: Any, old: Any, value: Any) -> Any:
        """Store `value` if the item equals `old`, atomically, and return what was there."""

    @staticmethod
    @builtin("cuda.atomic.compare_and_swap")
    def compare_and_swap(array: Any, old: Any, value: Any) -> Any:
        """`cas` on the first item."""


@builtin("cuda.syncthreads")
def syncthreads() -> None:
    """Wait until every thread of the block is here, and make their earlier writes visible."""


@builtin("cuda.syncthreads_count")
def syncthreads_count(predicate: Any) -> int:
    """`syncthreads`, returning the number of threads whose `predicate` is true."""


@builtin("cuda.syncthreads_and")
def syncthreads_and(predicate: Any) -> int:
    """`syncthreads`, returning 1 if `predicate` is true in every thread."""


@builtin("cuda.syncthreads_or")
def syncthreads_or(predicate: Any) -> int:
    """`syncthreads`, returning 1 if `predicate` is true in any thread."""


@builtin("cuda.syncwarp")
def syncwarp(mask: int = 0xFFFFFFFF) -> None:
    """Wait for the lanes of the warp that `mask` names."""


@builtin("cuda.threadfence")
def threadfence() -> None:
    """Order this thread's memory accesses as every thread of the device sees them."""


@builtin("cuda.threadfence_block")
def threadfence_block() -> None:
    """Order this thread's memory accesses as its block sees them."""


@builtin("cuda.threadfence_system")
def threadfence_system() -> None:
    """Order this thread's memory accesses as the host and other devices see them."""


@builtin("cuda.shfl_sync")
def shfl_sync(mask: int, value: Any, src_lane: int) -> Any:
    """The `value` of lane `src_lane`. It may be any number, or a tuple or vector of them."""


@builtin("cuda.shfl_up_sync")
def shfl_up_sync(mask: int, value: Any, delta: int) -> Any:
    """The `value` of the lane `delta` below, or this lane's own if there is none."""


@builtin("cuda.shfl_down_sync")
def shfl_down_sync(mask: int, value: Any, delta: int) -> Any:
    """The `value` of the lane `delta` above, or this lane's own if there is none."""


@builtin("cuda.shfl_xor_sync")
def shfl_xor_sync(mask: int, value: Any, lane_mask: int) -> Any:
    """The `value` of lane `laneid ^ lane_mask`."""


@builtin("cuda.all_sync")
def all_sync(mask: int, predicate: Any) -> bool:
    """Whether `predicate` is true in all the lanes of `mask`."""


@builtin("cuda.any_sync")
def any_sync(mask: int, predicate: Any) -> bool:
    """Whether `predicate` is true in any lane of `mask`."""


@builtin("cuda.eq_sync")
def eq_sync(mask: int, predicate: Any) -> bool:
    """Whether the lanes of `mask` agree on `predicate`."""


@builtin("cuda.ballot_sync")
def ballot_sync(mask: int, predicate: Any) -> int:
    """The lanes of `mask` in which `predicate` is true, as the bits of an int32."""


@builtin("cuda.match_any_sync")
def match_any_sync(mask: int, value: Any) -> int:
    """The lanes of `mask` that hold the same `value` as this one."""


@builtin("cuda.match_all_sync")
def match_all_sync(mask: int, value: Any) -> tuple[int, bool]:
    """The lanes of `mask` and True if they all hold the same `value`, else 0 and False."""


@builtin("cuda.activemask")
def activemask() -> int:
    """The lanes that are running this instruction together."""


@builtin("cuda.lanemask_lt")
def lanemask_lt() -> int:
    """The lanes below this one, as a mask."""


@builtin("cuda.nanosleep")
def nanosleep(ns: int) -> None:
    """Suspend the thread for roughly `ns` nanoseconds."""


@builtin("cuda.popc")
def popc(x: int) -> int:
    """The number of set bits."""


@builtin("cuda.brev")
def brev(x: int) -> int:
    """The bits in reverse order, as an unsigned integer of the same width."""


@builtin("cuda.clz")
def clz(x: int) -> int:
    """The number of zeros above the highest set bit."""


@builtin("cuda.ffs")
def ffs(x: int) -> int:
    """The position of the lowest set bit, counted from 1; 0 for 0."""


@builtin("cuda.selp")
def selp(test: Any, a: Any, b: Any) -> Any:
    """`a if test else b`, without a branch."""


@builtin("cuda.fma")
def fma(a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` with one rounding."""


@builtin("cuda.cbrt")
def cbrt(x: Any) -> Any:
    """The cube root."""


def _hinted(name: str, effect: str) -> Any:
    def load(array: Any, i: Any) -> Any: ...

    def store(array: Any, i: Any, value: Any) -> None: ...

    function: Any = load if name.startswith("ld") else store
    function.__name__, function.__doc__ = name, f"{function.__name__.title()} `array[i]` in global memory, {effect}."
    return builtin(f"cuda.{name}")(function)


ldca = _hinted("ldca", "cached at every level")
ldcg = _hinted("ldcg", "cached in L2 only")
ldcs = _hinted("ldcs", "as data that is read once")
ldlu = _hinted("ldlu", "for the last time")
ldcv = _hinted("ldcv", "ignoring any cached copy")
stcg = _hinted("stcg", "cached in L2 only")
stcs = _hinted("stcs", "as data that is not read again soon")
stwb = _hinted("stwb", "written back from the caches later")
stwt = _hinted("stwt", "written through to memory")


@builtin("cuda.carray")
def carray(ptr: Any, shape: Any, dtype: Any = None) -> Any:
    """The memory at `ptr` as an array in C order. A void pointer needs `dtype`."""


@builtin("cuda.farray")
def farray(ptr: Any, shape: Any, dtype: Any = None) -> Any:
    """The memory at `ptr` as an array in Fortran order. A void pointer needs `dtype`."""


@builtin("cuda.inline_ptx")
def inline_ptx(format_string: str, *args: Any) -> Any:
    """Run PTX, written as for `asm` in CUDA C++.

    `args` are pairs of a constraint and an operand, which the text names "%0", "%1" and so on. The constraints are
    "h", "r" and "l" for 16, 32 and 64 bits, "f" and "d" for floats, "b" for a predicate and "n" for a constant. With
    "=" before it the operand is a result, and is given as its type; with "+" it is both. An array is its address: a
    generic one for "l", and one in shared memory for "r".

    Returns:
        None, the one result, or a tuple of them.
    """


@builtin("cuda.set_conditional")
def set_conditional(condition: Any, value: int) -> None:
    """Set the condition of a graph's if, while or switch node, from a kernel that runs in that graph."""


def literal_unroll(container: Any) -> Any:
    """Have a `for` loop over a tuple compiled once for each item, so that each item is a constant of its own type."""
    return container


literal_unroll._builtin_name = "literal_unroll"  # type: ignore[attr-defined]


@builtin("literally")
def literally(obj: Any) -> Any:
    """`obj` as a constant. The kernel is compiled for each value of the arguments that it comes from."""
