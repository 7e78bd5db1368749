"""Numbers of each type at which operations change their behaviour."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

INTEGERS = "int64 int32 uint32 uint8 int8 int16 uint16 uint64".split()
FLOATS = ["float64", "float32"]


@functools.cache
def edges(dtype: str) -> Any:
    if dtype == "bool":
        return np.array([False, True])
    if dtype in INTEGERS:
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        near = [0, 1, 2, 3, 5, 7, 31, 64, 100, 200, 40_000, 2**24 + 1, 2**31, 2**32 + 5, 2**53 + 1, most // 2 + 1, most]
        values = {each for size in near for each in (size, -size, ~size) if least <= each <= most}
        return np.array(sorted(values), dtype)
    sizes = [0.0, 1e-40, 0.1, 0.5, 1.0, 1.5, 2.5, 3.0, 7.25, 127.5, 300.0, 4e4, 7e4, 3e9, 1e19, 3e38, np.inf]
    with np.errstate(over="ignore"):
        return np.array([*sizes, *(-size for size in sizes), np.nan], dtype)
