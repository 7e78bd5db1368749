"""The errors that come from the driver, or from the lack of one."""

from cupola.errors import CudaDriverError, CudaSupportError

__all__ = ["CudaDriverError", "CudaSupportError"]
