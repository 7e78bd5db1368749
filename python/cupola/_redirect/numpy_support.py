"""What programs take from Numba-CUDA's `np` and `np.numpy_support`."""

from cupola.cuda import carray, farray
from cupola.types import as_dtype, from_dtype

__all__ = ["as_dtype", "carray", "farray", "from_dtype"]
__path__: list[str] = []  # It stands for the package too.
