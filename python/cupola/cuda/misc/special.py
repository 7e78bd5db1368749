"""Numba-CUDA's home for `literal_unroll` and `literally`."""

from cupola.cuda._language import literal_unroll, literally

__all__ = ["literal_unroll", "literally"]
