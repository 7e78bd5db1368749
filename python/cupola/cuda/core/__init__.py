"""Numba-CUDA's places for its errors and settings."""

from cupola.cuda import config
from cupola.cuda.core import errors

__all__ = ["config", "errors"]
