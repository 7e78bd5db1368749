"""Times work on the device."""

import statistics
import time
from collections.abc import Callable

from cupola import cuda


def milliseconds(work: Callable[[], object], rounds: int = 9, warm: float = 0) -> float:
    """The median time of `work`, which is queued behind more of itself so that the host's share stays out.

    First it runs for `warm` seconds, in which its kernels are tuned.
    """
    work()
    until = time.perf_counter() + warm
    while time.perf_counter() < until:
        work()
        cuda.synchronize()
    times = []
    for _ in range(rounds):
        start, end = cuda.event(), cuda.event()
        work()
        start.record()
        for _ in range(3):
            work()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / 3)
    return statistics.median(times)
