# Written by scripts/stubs.py.
import builtins
from typing import Any, SupportsIndex

from cupola import types as _types

class _Dim3:
    x: int
    y: int
    z: int

import cupola.cuda.bf16 as _bf16
bf16 = _bf16
import cupola.cuda.block as _block
block = _block
import cupola.cuda.cg as _cg
cg = _cg
import cupola.cuda.core as _core
core = _core
import cupola.cuda.errors as _errors
errors = _errors
import cupola.cuda.experimental as _experimental
experimental = _experimental
import cupola.cuda.extending as _extending
extending = _extending
import cupola.cuda.fp16 as _fp16
fp16 = _fp16
import cupola.cuda.intrin as _intrin
intrin = _intrin
import cupola.cuda.kernels as _kernels
kernels = _kernels
import cupola.cuda.libdevice as _libdevice
libdevice = _libdevice
import cupola.cuda.misc as _misc
misc = _misc
import cupola.cuda.random as _random
random = _random
import cupola.cuda.tensor_map as _tensor_map
tensor_map = _tensor_map
types = _types
import cupola.cuda.vector as _vector
vector = _vector
import cupola.cuda.vector_types as _vector_types
vector_types = _vector_types
import cupola.cuda.warp as _warp
warp = _warp
from cupola import compute as compute
from cupola.compiler._external import ExternFunction as ExternFunction
from cupola.cuda._autotune import autotune as autotune
from cupola.cuda._compile import compile as compile
from cupola.cuda._compile import compile_all as compile_all
from cupola.cuda._compile import compile_cubin as compile_cubin
from cupola.cuda._compile import compile_for_current_device as compile_for_current_device
from cupola.cuda._compile import compile_mlir as compile_mlir
from cupola.cuda._compile import compile_ptx as compile_ptx
from cupola.cuda._compile import compile_ptx_for_current_device as compile_ptx_for_current_device
from cupola.cuda._debugger.post_mortem import post_mortem as post_mortem
from cupola.cuda._profile import profile as profile
from cupola.cuda._ufunc import guvectorize as guvectorize
from cupola.cuda._ufunc import vectorize as vectorize
from cupola.cuda.cudadrv.linkable_code import Archive as Archive
from cupola.cuda.cudadrv.linkable_code import CUSource as CUSource
from cupola.cuda.cudadrv.linkable_code import Cubin as Cubin
from cupola.cuda.cudadrv.linkable_code import Fatbin as Fatbin
from cupola.cuda.cudadrv.linkable_code import LTOIR as LTOIR
from cupola.cuda.cudadrv.linkable_code import LinkableCode as LinkableCode
from cupola.cuda.cudadrv.linkable_code import Object as Object
from cupola.cuda.cudadrv.linkable_code import PTXSource as PTXSource
from cupola.cuda.dispatcher import MLIRDispatcher as MLIRDispatcher
from cupola.cuda.kernels.reduction import Reduce as Reduce
reduce = Reduce
from cupola.types._annotations import Constant as Constant
from cupola.types import Array as Array
from cupola.types import CPointer as CPointer
from cupola.types import Record as Record
from cupola.types import Tuple as Tuple
from cupola.types import UniTuple as UniTuple
from cupola.types import from_dtype as from_dtype
from cupola.types import voidptr as voidptr
from cupola.types import b1 as b1
from cupola.types import bfloat16 as bfloat16
from cupola.types import bool as bool
from cupola.types import bool_ as bool_
from cupola.types import boolean as boolean
from cupola.types import byte as byte
from cupola.types import c8 as c8
from cupola.types import c16 as c16
from cupola.types import char as char
from cupola.types import complex32 as complex32
from cupola.types import complex64 as complex64
from cupola.types import complex128 as complex128
from cupola.types import double as double
from cupola.types import f2 as f2
from cupola.types import f4 as f4
from cupola.types import f8 as f8
from cupola.types import float16 as float16
from cupola.types import float32 as float32
from cupola.types import float64 as float64
from cupola.types import i1 as i1
from cupola.types import i2 as i2
from cupola.types import i4 as i4
from cupola.types import i8 as i8
from cupola.types import int8 as int8
from cupola.types import int16 as int16
from cupola.types import int32 as int32
from cupola.types import int64 as int64
from cupola.types import int_ as int_
from cupola.types import intc as intc
from cupola.types import intp as intp
from cupola.types import long_ as long_
from cupola.types import longlong as longlong
from cupola.types import none as none
from cupola.types import optional as optional
from cupola.types import short as short
from cupola.types import size_t as size_t
from cupola.types import ssize_t as ssize_t
from cupola.types import typeof as typeof
from cupola.types import u1 as u1
from cupola.types import u2 as u2
from cupola.types import u4 as u4
from cupola.types import u8 as u8
from cupola.types import uchar as uchar
from cupola.types import uint as uint
from cupola.types import uint8 as uint8
from cupola.types import uint16 as uint16
from cupola.types import uint32 as uint32
from cupola.types import uint64 as uint64
from cupola.types import uintc as uintc
from cupola.types import uintp as uintp
from cupola.types import ulong as ulong
from cupola.types import ulonglong as ulonglong
from cupola.types import ushort as ushort
from cupola.types import void as void
def activemask() -> int:
    """The lanes that are running this instruction together."""
def all_sync(mask: SupportsIndex, predicate: Any) -> builtins.bool:
    """Whether `predicate` is true in all the lanes of `mask`."""
def any_sync(mask: SupportsIndex, predicate: Any) -> builtins.bool:
    """Whether `predicate` is true in any lane of `mask`."""
class atomic:
    """Atomic operations on `array[idx]`, where `idx` is an integer or a tuple."""
    @staticmethod
    def add(array: Any, idx: Any, value: Any) -> Any:
        """Add `value`, atomically, and return the old value."""
    @staticmethod
    def sub(array: Any, idx: Any, value: Any) -> Any:
        """Subtract `value`, atomically, and return the old value."""
    @staticmethod
    def and_(array: Any, idx: Any, value: Any) -> Any:
        """Clear the bits that `value` lacks, atomically, and return the old value."""
    @staticmethod
    def or_(array: Any, idx: Any, value: Any) -> Any:
        """Set the bits of `value`, atomically, and return the old value."""
    @staticmethod
    def xor(array: Any, idx: Any, value: Any) -> Any:
        """Flip the bits of `value`, atomically, and return the old value."""
    @staticmethod
    def inc(array: Any, idx: Any, value: Any) -> Any:
        """Add 1 to an unsigned item, or reset it to 0 if it has reached `value`, atomically, and return the old value."""
    @staticmethod
    def dec(array: Any, idx: Any, value: Any) -> Any:
        """Take 1 from an unsigned item, or set it to `value` if it is 0 or above `value`, atomically, and return the old value."""
    @staticmethod
    def exch(array: Any, idx: Any, value: Any) -> Any:
        """Store `value`, atomically, and return the old value."""
    @staticmethod
    def max(array: Any, idx: Any, value: Any) -> Any:
        """Store `value` if it is greater, atomically, and return the old value."""
    @staticmethod
    def min(array: Any, idx: Any, value: Any) -> Any:
        """Store `value` if it is less, atomically, and return the old value."""
    @staticmethod
    def nanmax(array: Any, idx: Any, value: Any) -> Any:
        """Store `value` if it is greater or the item is NaN, atomically, and return the old value."""
    @staticmethod
    def nanmin(array: Any, idx: Any, value: Any) -> Any:
        """Store `value` if it is less or the item is NaN, atomically, and return the old value."""
    @staticmethod
    def cas(array: Any, idx: Any, old: Any, value: Any) -> Any:
        """Store `value` if the item equals `old`, atomically, and return what was there."""
    @staticmethod
    def compare_and_swap(array: Any, old: Any, value: Any) -> Any:
        """`cas` on the first item."""
def ballot_sync(mask: SupportsIndex, predicate: Any) -> int:
    """The lanes of `mask` in which `predicate` is true, as the bits of an int32."""
blockDim: _Dim3
"""The number of threads along each axis of a block."""
blockIdx: _Dim3
"""The block's position in the grid."""
def brev(x: SupportsIndex) -> int:
    """The bits in reverse order, as an unsigned integer of the same width."""
def carray(ptr: Any, shape: Any, dtype: Any = None) -> Any:
    """The memory at `ptr` as an array in C order. A void pointer needs `dtype`."""
def cbrt(x: Any) -> Any:
    """The cube root."""
def clz(x: SupportsIndex) -> int:
    """The number of zeros above the highest set bit."""
class const:
    """Constant memory."""
    @staticmethod
    def array_like(ndarray: Any) -> Any:
        """A read-only copy of a global or captured NumPy array, made when the kernel is compiled."""
from cupola.cuda._language import declare_device as declare_device
def eq_sync(mask: SupportsIndex, predicate: Any) -> builtins.bool:
    """Whether the lanes of `mask` agree on `predicate`."""
def farray(ptr: Any, shape: Any, dtype: Any = None) -> Any:
    """The memory at `ptr` as an array in Fortran order. A void pointer needs `dtype`."""
def ffs(x: SupportsIndex) -> int:
    """The position of the lowest set bit, counted from 1; 0 for 0."""
def fma(a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` with one rounding."""
def grid(ndim: SupportsIndex) -> Any:
    """The thread's position in the whole grid: an int64 for `ndim` 1, else a tuple of 2 or 3."""
gridDim: _Dim3
"""The number of blocks along each axis of the grid."""
def gridsize(ndim: SupportsIndex) -> Any:
    """The number of threads in the whole grid: an int64 for `ndim` 1, else a tuple of 2 or 3."""
def inline_ptx(format_string: str, *args: Any) -> Any:
    """Run PTX, written as for `asm` in CUDA C++.

    `args` are pairs of a constraint and an operand, which the text names "%0", "%1" and so on. The constraints are
    "h", "r" and "l" for 16, 32 and 64 bits, "f" and "d" for floats, "b" for a predicate and "n" for a constant. With
    "=" before it the operand is a result, and is given as its type; with "+" it is both. An array is its address: a
    generic one for "l", and one in shared memory for "r".

    Returns:
        None, the one result, or a tuple of them."""
laneid: int
"""The thread's position in its warp."""
def lanemask_lt() -> int:
    """The lanes below this one, as a mask."""
def ldca(array: Any, i: Any) -> Any:
    """Load `array[i]` in global memory, cached at every level."""
def ldcg(array: Any, i: Any) -> Any:
    """Load `array[i]` in global memory, cached in L2 only."""
def ldcs(array: Any, i: Any) -> Any:
    """Load `array[i]` in global memory, as data that is read once."""
def ldcv(array: Any, i: Any) -> Any:
    """Load `array[i]` in global memory, ignoring any cached copy."""
def ldlu(array: Any, i: Any) -> Any:
    """Load `array[i]` in global memory, for the last time."""
def literal_unroll(container: Any) -> Any:
    """Have a `for` loop over a tuple compiled once for each item, so that each item is a constant of its own type."""
def literally(obj: Any) -> Any:
    """`obj` as a constant. The kernel is compiled for each value of the arguments that it comes from."""
class local:
    """Memory of one thread."""
    @staticmethod
    def array(shape: Any, dtype: Any, alignment: SupportsIndex | None = None, alignas: SupportsIndex | None = None) -> Any:
        """An array of a constant shape, in registers where every index is known."""
def local_array(shape: Any, dtype: Any, alignment: SupportsIndex | None = None, alignas: SupportsIndex | None = None) -> Any:
    """An array of a constant shape, in registers where every index is known."""
def match_all_sync(mask: SupportsIndex, value: Any) -> tuple[int, builtins.bool]:
    """The lanes of `mask` and True if they all hold the same `value`, else 0 and False."""
def match_any_sync(mask: SupportsIndex, value: Any) -> int:
    """The lanes of `mask` that hold the same `value` as this one."""
def nanosleep(ns: SupportsIndex) -> None:
    """Suspend the thread for roughly `ns` nanoseconds."""
def popc(x: SupportsIndex) -> int:
    """The number of set bits."""
def selp(test: Any, a: Any, b: Any) -> Any:
    """`a if test else b`, without a branch."""
def set_conditional(condition: Any, value: SupportsIndex) -> None:
    """Set the condition of a graph's if, while or switch node, from a kernel that runs in that graph."""
class shared:
    """Memory that the threads of a block share."""
    @staticmethod
    def array(shape: Any, dtype: Any, alignment: SupportsIndex | None = None, alignas: SupportsIndex | None = None) -> Any:
        """Shape 0 gives all the launch's dynamic shared memory, and a shape that is no constant a part of it."""
def shared_array(shape: Any, dtype: Any, alignment: SupportsIndex | None = None, alignas: SupportsIndex | None = None) -> Any:
    """Shape 0 gives all the launch's dynamic shared memory, and a shape that is no constant a part of it."""
def shfl_down_sync(mask: SupportsIndex, value: Any, delta: SupportsIndex) -> Any:
    """The `value` of the lane `delta` above, or this lane's own if there is none."""
def shfl_sync(mask: SupportsIndex, value: Any, src_lane: SupportsIndex) -> Any:
    """The `value` of lane `src_lane`. It may be any number, or a tuple or vector of them."""
def shfl_up_sync(mask: SupportsIndex, value: Any, delta: SupportsIndex) -> Any:
    """The `value` of the lane `delta` below, or this lane's own if there is none."""
def shfl_xor_sync(mask: SupportsIndex, value: Any, lane_mask: SupportsIndex) -> Any:
    """The `value` of lane `laneid ^ lane_mask`."""
def stcg(array: Any, i: Any, value: Any) -> None:
    """Store `array[i]` in global memory, cached in L2 only."""
def stcs(array: Any, i: Any, value: Any) -> None:
    """Store `array[i]` in global memory, as data that is not read again soon."""
def stwb(array: Any, i: Any, value: Any) -> None:
    """Store `array[i]` in global memory, written back from the caches later."""
def stwt(array: Any, i: Any, value: Any) -> None:
    """Store `array[i]` in global memory, written through to memory."""
def syncthreads() -> None:
    """Wait until every thread of the block is here, and make their earlier writes visible."""
def syncthreads_and(predicate: Any) -> int:
    """`syncthreads`, returning 1 if `predicate` is true in every thread."""
def syncthreads_count(predicate: Any) -> int:
    """`syncthreads`, returning the number of threads whose `predicate` is true."""
def syncthreads_or(predicate: Any) -> int:
    """`syncthreads`, returning 1 if `predicate` is true in any thread."""
def syncwarp(mask: SupportsIndex = 4294967295) -> None:
    """Wait for the lanes of the warp that `mask` names."""
threadIdx: _Dim3
"""The thread's position in its block."""
def threadfence() -> None:
    """Order this thread's memory accesses as every thread of the device sees them."""
def threadfence_block() -> None:
    """Order this thread's memory accesses as its block sees them."""
def threadfence_system() -> None:
    """Order this thread's memory accesses as the host and other devices see them."""
warpsize: int
"""The number of threads in a warp: 32."""
int8x1: _types.VectorType
"""1 of int8."""
char1: _types.VectorType
"""1 of int8."""
int8x2: _types.VectorType
"""2 of int8."""
char2: _types.VectorType
"""2 of int8."""
int8x3: _types.VectorType
"""3 of int8."""
char3: _types.VectorType
"""3 of int8."""
int8x4: _types.VectorType
"""4 of int8."""
char4: _types.VectorType
"""4 of int8."""
int16x1: _types.VectorType
"""1 of int16."""
short1: _types.VectorType
"""1 of int16."""
int16x2: _types.VectorType
"""2 of int16."""
short2: _types.VectorType
"""2 of int16."""
int16x3: _types.VectorType
"""3 of int16."""
short3: _types.VectorType
"""3 of int16."""
int16x4: _types.VectorType
"""4 of int16."""
short4: _types.VectorType
"""4 of int16."""
int32x1: _types.VectorType
"""1 of int32."""
int1: _types.VectorType
"""1 of int32."""
int32x2: _types.VectorType
"""2 of int32."""
int2: _types.VectorType
"""2 of int32."""
int32x3: _types.VectorType
"""3 of int32."""
int3: _types.VectorType
"""3 of int32."""
int32x4: _types.VectorType
"""4 of int32."""
int4: _types.VectorType
"""4 of int32."""
int64x1: _types.VectorType
"""1 of int64."""
long1: _types.VectorType
"""1 of int64."""
longlong1: _types.VectorType
"""1 of int64."""
int64x2: _types.VectorType
"""2 of int64."""
long2: _types.VectorType
"""2 of int64."""
longlong2: _types.VectorType
"""2 of int64."""
int64x3: _types.VectorType
"""3 of int64."""
long3: _types.VectorType
"""3 of int64."""
longlong3: _types.VectorType
"""3 of int64."""
int64x4: _types.VectorType
"""4 of int64."""
long4: _types.VectorType
"""4 of int64."""
longlong4: _types.VectorType
"""4 of int64."""
uint8x1: _types.VectorType
"""1 of uint8."""
uchar1: _types.VectorType
"""1 of uint8."""
uint8x2: _types.VectorType
"""2 of uint8."""
uchar2: _types.VectorType
"""2 of uint8."""
uint8x3: _types.VectorType
"""3 of uint8."""
uchar3: _types.VectorType
"""3 of uint8."""
uint8x4: _types.VectorType
"""4 of uint8."""
uchar4: _types.VectorType
"""4 of uint8."""
uint16x1: _types.VectorType
"""1 of uint16."""
ushort1: _types.VectorType
"""1 of uint16."""
uint16x2: _types.VectorType
"""2 of uint16."""
ushort2: _types.VectorType
"""2 of uint16."""
uint16x3: _types.VectorType
"""3 of uint16."""
ushort3: _types.VectorType
"""3 of uint16."""
uint16x4: _types.VectorType
"""4 of uint16."""
ushort4: _types.VectorType
"""4 of uint16."""
uint32x1: _types.VectorType
"""1 of uint32."""
uint1: _types.VectorType
"""1 of uint32."""
uint32x2: _types.VectorType
"""2 of uint32."""
uint2: _types.VectorType
"""2 of uint32."""
uint32x3: _types.VectorType
"""3 of uint32."""
uint3: _types.VectorType
"""3 of uint32."""
uint32x4: _types.VectorType
"""4 of uint32."""
uint4: _types.VectorType
"""4 of uint32."""
uint64x1: _types.VectorType
"""1 of uint64."""
ulong1: _types.VectorType
"""1 of uint64."""
ulonglong1: _types.VectorType
"""1 of uint64."""
uint64x2: _types.VectorType
"""2 of uint64."""
ulong2: _types.VectorType
"""2 of uint64."""
ulonglong2: _types.VectorType
"""2 of uint64."""
uint64x3: _types.VectorType
"""3 of uint64."""
ulong3: _types.VectorType
"""3 of uint64."""
ulonglong3: _types.VectorType
"""3 of uint64."""
uint64x4: _types.VectorType
"""4 of uint64."""
ulong4: _types.VectorType
"""4 of uint64."""
ulonglong4: _types.VectorType
"""4 of uint64."""
float16x1: _types.VectorType
"""1 of float16."""
half1: _types.VectorType
"""1 of float16."""
float16x2: _types.VectorType
"""2 of float16."""
half2: _types.VectorType
"""2 of float16."""
float16x3: _types.VectorType
"""3 of float16."""
half3: _types.VectorType
"""3 of float16."""
float16x4: _types.VectorType
"""4 of float16."""
half4: _types.VectorType
"""4 of float16."""
float32x1: _types.VectorType
"""1 of float32."""
float1: _types.VectorType
"""1 of float32."""
float32x2: _types.VectorType
"""2 of float32."""
float2: _types.VectorType
"""2 of float32."""
float32x3: _types.VectorType
"""3 of float32."""
float3: _types.VectorType
"""3 of float32."""
float32x4: _types.VectorType
"""4 of float32."""
float4: _types.VectorType
"""4 of float32."""
float64x1: _types.VectorType
"""1 of float64."""
double1: _types.VectorType
"""1 of float64."""
float64x2: _types.VectorType
"""2 of float64."""
double2: _types.VectorType
"""2 of float64."""
float64x3: _types.VectorType
"""3 of float64."""
double3: _types.VectorType
"""3 of float64."""
float64x4: _types.VectorType
"""4 of float64."""
double4: _types.VectorType
"""4 of float64."""
int8x2x2: _types.MatrixType
"""2 by 2 of int8."""
int8x2x3: _types.MatrixType
"""2 by 3 of int8."""
int8x2x4: _types.MatrixType
"""2 by 4 of int8."""
int8x3x2: _types.MatrixType
"""3 by 2 of int8."""
int8x3x3: _types.MatrixType
"""3 by 3 of int8."""
int8x3x4: _types.MatrixType
"""3 by 4 of int8."""
int8x4x2: _types.MatrixType
"""4 by 2 of int8."""
int8x4x3: _types.MatrixType
"""4 by 3 of int8."""
int8x4x4: _types.MatrixType
"""4 by 4 of int8."""
int16x2x2: _types.MatrixType
"""2 by 2 of int16."""
int16x2x3: _types.MatrixType
"""2 by 3 of int16."""
int16x2x4: _types.MatrixType
"""2 by 4 of int16."""
int16x3x2: _types.MatrixType
"""3 by 2 of int16."""
int16x3x3: _types.MatrixType
"""3 by 3 of int16."""
int16x3x4: _types.MatrixType
"""3 by 4 of int16."""
int16x4x2: _types.MatrixType
"""4 by 2 of int16."""
int16x4x3: _types.MatrixType
"""4 by 3 of int16."""
int16x4x4: _types.MatrixType
"""4 by 4 of int16."""
int32x2x2: _types.MatrixType
"""2 by 2 of int32."""
int32x2x3: _types.MatrixType
"""2 by 3 of int32."""
int32x2x4: _types.MatrixType
"""2 by 4 of int32."""
int32x3x2: _types.MatrixType
"""3 by 2 of int32."""
int32x3x3: _types.MatrixType
"""3 by 3 of int32."""
int32x3x4: _types.MatrixType
"""3 by 4 of int32."""
int32x4x2: _types.MatrixType
"""4 by 2 of int32."""
int32x4x3: _types.MatrixType
"""4 by 3 of int32."""
int32x4x4: _types.MatrixType
"""4 by 4 of int32."""
int64x2x2: _types.MatrixType
"""2 by 2 of int64."""
int64x2x3: _types.MatrixType
"""2 by 3 of int64."""
int64x2x4: _types.MatrixType
"""2 by 4 of int64."""
int64x3x2: _types.MatrixType
"""3 by 2 of int64."""
int64x3x3: _types.MatrixType
"""3 by 3 of int64."""
int64x3x4: _types.MatrixType
"""3 by 4 of int64."""
int64x4x2: _types.MatrixType
"""4 by 2 of int64."""
int64x4x3: _types.MatrixType
"""4 by 3 of int64."""
int64x4x4: _types.MatrixType
"""4 by 4 of int64."""
uint8x2x2: _types.MatrixType
"""2 by 2 of uint8."""
uint8x2x3: _types.MatrixType
"""2 by 3 of uint8."""
uint8x2x4: _types.MatrixType
"""2 by 4 of uint8."""
uint8x3x2: _types.MatrixType
"""3 by 2 of uint8."""
uint8x3x3: _types.MatrixType
"""3 by 3 of uint8."""
uint8x3x4: _types.MatrixType
"""3 by 4 of uint8."""
uint8x4x2: _types.MatrixType
"""4 by 2 of uint8."""
uint8x4x3: _types.MatrixType
"""4 by 3 of uint8."""
uint8x4x4: _types.MatrixType
"""4 by 4 of uint8."""
uint16x2x2: _types.MatrixType
"""2 by 2 of uint16."""
uint16x2x3: _types.MatrixType
"""2 by 3 of uint16."""
uint16x2x4: _types.MatrixType
"""2 by 4 of uint16."""
uint16x3x2: _types.MatrixType
"""3 by 2 of uint16."""
uint16x3x3: _types.MatrixType
"""3 by 3 of uint16."""
uint16x3x4: _types.MatrixType
"""3 by 4 of uint16."""
uint16x4x2: _types.MatrixType
"""4 by 2 of uint16."""
uint16x4x3: _types.MatrixType
"""4 by 3 of uint16."""
uint16x4x4: _types.MatrixType
"""4 by 4 of uint16."""
uint32x2x2: _types.MatrixType
"""2 by 2 of uint32."""
uint32x2x3: _types.MatrixType
"""2 by 3 of uint32."""
uint32x2x4: _types.MatrixType
"""2 by 4 of uint32."""
uint32x3x2: _types.MatrixType
"""3 by 2 of uint32."""
uint32x3x3: _types.MatrixType
"""3 by 3 of uint32."""
uint32x3x4: _types.MatrixType
"""3 by 4 of uint32."""
uint32x4x2: _types.MatrixType
"""4 by 2 of uint32."""
uint32x4x3: _types.MatrixType
"""4 by 3 of uint32."""
uint32x4x4: _types.MatrixType
"""4 by 4 of uint32."""
uint64x2x2: _types.MatrixType
"""2 by 2 of uint64."""
uint64x2x3: _types.MatrixType
"""2 by 3 of uint64."""
uint64x2x4: _types.MatrixType
"""2 by 4 of uint64."""
uint64x3x2: _types.MatrixType
"""3 by 2 of uint64."""
uint64x3x3: _types.MatrixType
"""3 by 3 of uint64."""
uint64x3x4: _types.MatrixType
"""3 by 4 of uint64."""
uint64x4x2: _types.MatrixType
"""4 by 2 of uint64."""
uint64x4x3: _types.MatrixType
"""4 by 3 of uint64."""
uint64x4x4: _types.MatrixType
"""4 by 4 of uint64."""
float16x2x2: _types.MatrixType
"""2 by 2 of float16."""
float16x2x3: _types.MatrixType
"""2 by 3 of float16."""
float16x2x4: _types.MatrixType
"""2 by 4 of float16."""
float16x3x2: _types.MatrixType
"""3 by 2 of float16."""
float16x3x3: _types.MatrixType
"""3 by 3 of float16."""
float16x3x4: _types.MatrixType
"""3 by 4 of float16."""
float16x4x2: _types.MatrixType
"""4 by 2 of float16."""
float16x4x3: _types.MatrixType
"""4 by 3 of float16."""
float16x4x4: _types.MatrixType
"""4 by 4 of float16."""
float32x2x2: _types.MatrixType
"""2 by 2 of float32."""
float32x2x3: _types.MatrixType
"""2 by 3 of float32."""
float32x2x4: _types.MatrixType
"""2 by 4 of float32."""
float32x3x2: _types.MatrixType
"""3 by 2 of float32."""
float32x3x3: _types.MatrixType
"""3 by 3 of float32."""
float32x3x4: _types.MatrixType
"""3 by 4 of float32."""
float32x4x2: _types.MatrixType
"""4 by 2 of float32."""
float32x4x3: _types.MatrixType
"""4 by 3 of float32."""
float32x4x4: _types.MatrixType
"""4 by 4 of float32."""
float64x2x2: _types.MatrixType
"""2 by 2 of float64."""
float64x2x3: _types.MatrixType
"""2 by 3 of float64."""
float64x2x4: _types.MatrixType
"""2 by 4 of float64."""
float64x3x2: _types.MatrixType
"""3 by 2 of float64."""
float64x3x3: _types.MatrixType
"""3 by 3 of float64."""
float64x3x4: _types.MatrixType
"""3 by 4 of float64."""
float64x4x2: _types.MatrixType
"""4 by 2 of float64."""
float64x4x3: _types.MatrixType
"""4 by 3 of float64."""
float64x4x4: _types.MatrixType
"""4 by 4 of float64."""
