"""The float16 intrinsics of CUDA C++, without their leading underscores. Operators and `math` take float16 too."""

from cupola import types
from cupola.cuda import _half

globals().update(_INTRINSICS := _half.common_intrinsics(types.float16, __name__))
__all__ = sorted(_INTRINSICS)
