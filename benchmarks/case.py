"""What the benchmark kernels share: the module under test, the size of the data, and the form of a case.

CUDA_MODULE names the module. With BENCHMARK_SIZE=small the data are small NumPy arrays, which is how the tests run.
"""

import importlib
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

cuda = importlib.import_module(os.environ.get("CUDA_MODULE", "cupola.cuda"))
SMALL = os.environ.get("BENCHMARK_SIZE") == "small"
xp = importlib.import_module("numpy" if SMALL else "cupy")
f32 = np.float32


class Case(NamedTuple):
    """A kernel as users write it, beside a CUDA C++ twin of the same algorithm and launch shape."""

    kernel: Any
    twin: str
    """The parameters and body. It gets the kernel's arguments, arrays as pointers and integers as int, then `sizes`."""
    grid: tuple[int, ...]
    block: tuple[int, ...]
    args: list[Any]
    """The last is the output."""
    sizes: list[int]
    expected: Callable[[], Any]
    """Computes the output with NumPy, for small data."""


def size(full: int, small: int) -> int:
    return small if SMALL else full


def rand(*shape: int, dtype: type = f32) -> Any:
    return xp.random.default_rng(sum(shape)).random(shape, dtype=dtype)


def randint(limit: int, *shape: int, dtype: type = np.int32) -> Any:
    return (rand(*shape, dtype=np.float64) * limit).astype(dtype)
