"""Numba-CUDA's home for `literal_unroll`."""

from cupola.cuda._language import literal_unroll

__all__ = ["literal_unroll"]
