"""What programs ask of Numba-CUDA's compiler library, whose work Cupola's own compiler does."""

from cupola.cuda._devices import is_available
from cupola.cuda.cudadrv.error import NvvmError, NvvmSupportError

__all__ = ["NvvmError", "NvvmSupportError", "is_available"]
