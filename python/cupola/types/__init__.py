"""The types of the kernel language, under Numba's names: `float32[:, ::1]`, `void(int32, f8[:])`.

Short names up to 8 count bytes, so `i8` is `int64` and `f8` is `float64`. From `i16` and `f16` on they count bits.
"""

from cupola.types._conversion import as_dtype, from_dtype
from cupola.types._names import *  # noqa: F403
from cupola.types._signature import Signature, is_signature, normalize_signature, signature
from cupola.types._spellings import as_type
from cupola.types._typeof import typeof
