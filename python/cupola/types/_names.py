"""The classes of types, and every name of a type."""
# ruff: noqa: F401

from cupola.types._arrays import Array, CPointer, NestedArray, RawPointer, Record, TensorMap, voidptr
from cupola.types._base import Type
from cupola.types._classes import ClassRecord, Structure
from cupola.types._constants import (
    Any,
    BooleanLiteral,
    Closure,
    DType,
    DTypeSpec,
    IntegerLiteral,
    Literal,
    NoneType,
    NumberClass,
    NumberLiteral,
    Omitted,
    Opaque,
    Optional,
    PythonNumber,
    StringLiteral,
    UnicodeType,
    literal,
    none,
    unicode_type,
    unliteral,
)
from cupola.types._scalars import (
    Boolean,
    CharSeq,
    Complex,
    EnumMember,
    Float,
    Integer,
    IntEnumMember,
    NPDatetime,
    NPTimedelta,
    Number,
    UnicodeCharSeq,
    bfloat16,
    boolean,
    complex32,
    complex64,
    complex128,
    f4E2M1FN,
    f6E2M3FN,
    f6E3M2FN,
    f8E3M4,
    f8E4M3,
    f8E4M3B11FNUZ,
    f8E4M3FN,
    f8E4M3FNUZ,
    f8E5M2,
    f8E5M2FNUZ,
    f8E8M0FNU,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    tf32,
    uint8,
    uint16,
    uint32,
    uint64,
)
from cupola.types._tuples import BaseNamedTuple, BaseTuple, NamedTuple, NamedUniTuple, Tuple, UniTuple
from cupola.types._vectors import MatrixType, VectorBase, VectorType

b1 = bool = bool_ = boolean
i1 = char = int8
i2 = i16 = short = int16
i4 = i32 = intc = int32
i8 = i64 = int_ = intp = long_ = longlong = ssize_t = int64
u1 = byte = uchar = uint8
u2 = u16 = ushort = uint16
u4 = u32 = uintc = uint32
u8 = u64 = size_t = uint = uintp = ulong = ulonglong = uint64
f2 = f16 = float16
f4 = f32 = float32
f8 = f64 = double = float64
bf16 = bfloat16
nvfp4 = f4E2M1FN
c8 = complex64
c16 = complex128
void = none
ptr = voidptr
ptr_to = CPointer
string = unicode_type
optional = Optional

signed_domain = frozenset({int8, int16, int32, int64})
unsigned_domain = frozenset({uint8, uint16, uint32, uint64})
integer_domain = signed_domain | unsigned_domain
real_domain = frozenset({float32, float64})
complex_domain = frozenset({complex64, complex128})
number_domain = integer_domain | real_domain | complex_domain
