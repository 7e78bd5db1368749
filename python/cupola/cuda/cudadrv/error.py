"""The errors that come from the driver or the toolkit, or from the lack of one."""

from cupola.errors import CudaDriverError, CudaSupportError, LoweringError

#: Programs written for Numba-CUDA catch these beside the others.
CudaRuntimeError, NvvmError, NvvmSupportError = CudaDriverError, LoweringError, CudaSupportError

__all__ = ["CudaDriverError", "CudaRuntimeError", "CudaSupportError", "NvvmError", "NvvmSupportError"]
