"""Numba-CUDA's home for `literal_unroll`."""

from cupola.cuda.misc import special

__all__ = ["special"]
