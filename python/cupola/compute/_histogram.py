"""Counting samples in bins of one width."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cupola import cuda
from cupola.compute._operands import array, blocks_for, clear, count_of, kernel, multiprocessors, sequence

_KERNEL_LIBRARY = True

_THREADS = 512
_MOST_SHARED_BINS = 12288


def _bin_of(sample: Any, lower: Any, upper: Any, bins: int, scale: Any) -> Any:
    """`scale` is None where the levels are integers whose span, times the bins, has 64 bits."""
    if scale is None and isinstance(sample, np.integer):
        return np.int64(
            (np.uint64(sample) - np.uint64(lower)) * np.uint64(bins) // (np.uint64(upper) - np.uint64(lower))
        )
    if scale is None or isinstance(sample, np.integer):
        return min(int((np.float64(sample) - lower) * bins / (np.float64(upper) - lower)), bins - 1)
    return min(int((sample - lower) * scale), bins - 1)


@kernel(_THREADS)
def _count(samples: Any, count: int, totals: Any, levels: Any, in_shared: cuda.Constant[bool]) -> None:
    lower, upper, bins, _ = levels
    counts = cuda.shared.array(0, np.uint32) if in_shared else totals
    if in_shared:
        for bin_ in range(cuda.threadIdx.x, bins, _THREADS):
            counts[bin_] = 0
        cuda.syncthreads()
    for i in range(cuda.grid(1), count, cuda.gridsize(1)):
        if lower <= (sample := samples[i]) < upper:
            cuda.atomic.add(counts, np.uint64(_bin_of(sample, *levels)), 1)
    if in_shared:
        cuda.syncthreads()
        for bin_ in range(cuda.threadIdx.x, bins, _THREADS):
            if counts[bin_]:
                cuda.atomic.add(totals, bin_, counts[bin_])


def histogram_even(
    d_samples: Any,
    d_histogram: Any,
    num_output_levels: int,
    lower_level: Any,
    upper_level: Any,
    num_samples: int,
    stream: Any = None,
) -> None:
    """Counts the samples from `lower_level` up to but not including `upper_level`, in `num_output_levels - 1` bins."""
    count, bins, stream = (
        count_of("num_samples", num_samples),
        count_of("num_output_levels", num_output_levels) - 1,
        stream or 0,
    )
    lower, upper = (level.item() if isinstance(level, np.generic) else level for level in (lower_level, upper_level))
    if bins < 1 or not lower < upper or not math.isfinite(upper - lower):
        raise ValueError(f"there are no bins between {num_output_levels} levels from {lower} to {upper}")
    samples, totals = sequence("d_samples", d_samples, count), array("d_histogram", d_histogram, bins)
    if isinstance(upper - lower, int) and (upper - lower) * bins < 2**64:
        levels = lower, upper, bins, None
    else:
        real = np.result_type(
            lower_level, upper_level, np.float32 if isinstance(lower_level, np.floating) else np.float64
        ).type
        levels = real(lower), real(upper), bins, real(bins / (upper - lower))  # type: ignore[assignment]
    clear(totals, bins, stream)
    in_shared = bins <= _MOST_SHARED_BINS
    # A block's counts have 32 bits.
    if blocks := max(min(blocks_for(count, 16 * _THREADS), 4 * multiprocessors()), blocks_for(count, 2**31)):
        _count[blocks, _THREADS, stream, 4 * bins * in_shared](samples, count, totals, levels, in_shared)
