"""The vector types, such as `float32x4`, and their names from CUDA C++, such as `float4`; and matrices."""

from __future__ import annotations

from cupola import types

_ELEMENTS = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()

vector_types: dict[str, types.VectorType] = {
    f"{element}x{count}": types.VectorType(getattr(types, element), count)
    for element in _ELEMENTS
    for count in (1, 2, 3, 4)
}
"""Each vector type, by its name."""

by_name: dict[str, types.VectorBase] = {
    name: each for each in vector_types.values() for name in (each.name, *each.aliases)
}
by_name |= {
    f"{element}x{rows}x{columns}": types.MatrixType(getattr(types, element), rows, columns)
    for element in _ELEMENTS
    for rows in (2, 3, 4)
    for columns in (2, 3, 4)
}

globals().update(by_name)
__all__ = ["vector_types", *by_name]
