"""Times a tile kernel with each of some configurations."""

from __future__ import annotations

import contextlib
import functools
import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from cupola import cuda
from cupola.cuda.cudadrv.driver import device_memset
from cupola.tile._kernel import kernel as _kernel
from cupola.tile._kernel import launch

__all__ = ["Measurement", "TuningResult", "exhaustive_search"]

_T = TypeVar("_T")

_WARM_RUNS, _RUNS_PER_ROUND, _MOST_RUNS = 2, 5, 1000
_MOST_MICROSECONDS = 1e6
_PAUSE_NANOSECONDS = 50_000


@dataclass(frozen=True, kw_only=True)
class Measurement(Generic[_T]):
    """A configuration's time in microseconds, which lies within `error_margin_us` of `mean_us` with 95% confidence."""

    config: _T
    mean_us: float
    num_samples: int
    error_margin_us: float


@dataclass(frozen=True, kw_only=True)
class TuningResult(Generic[_T]):
    """What a search has found. Each of the `failures` is a configuration, an exception's class, and its message."""

    best: Measurement[_T]
    successes: Sequence[Measurement[_T]]
    failures: Sequence[tuple[_T, type[BaseException], str]]

    def summary(self, *, top_k: int = 10, bottom_k: int = 2) -> str:
        """A table of the `top_k` fastest and the `bottom_k` slowest, and of the first `top_k` failures."""
        rows = [
            f"{'*' if each == self.best else ' '} {each.mean_us:10.1f} ± {each.error_margin_us:<6.1f} us  {each.config}"
            for each in sorted(self.successes, key=lambda each: each.mean_us)
        ]
        if (hidden := len(rows) - top_k - bottom_k) > 1:
            rows[top_k : top_k + hidden] = [f"  and {hidden} others"]
        for config, cls, message in self.failures[:top_k]:
            rows.append(f"  {config}: {cls.__name__}: " + message.partition("\n")[0])
        return "\n".join([f"{len(self.successes)} succeeded, {len(self.failures)} failed", *rows])

    def __str__(self) -> str:
        return self.summary()


@dataclass
class _Candidate:
    config: Any
    kernel: Any
    grid: Any
    times: list[float] = field(default_factory=list)

    def measurement(self) -> Measurement[Any]:
        count = len(self.times)
        margin = 1.96 * statistics.stdev(self.times) / math.sqrt(count)
        return Measurement(
            config=self.config, mean_us=statistics.fmean(self.times), num_samples=count, error_margin_us=margin
        )


def _needs_more_runs(own: Measurement[Any], best: Measurement[Any]) -> bool:
    is_precise = own.error_margin_us <= max(0.01 * own.mean_us, 0.5)
    is_beaten = own.mean_us - own.error_margin_us > best.mean_us + best.error_margin_us
    is_spent = own.num_samples >= _MOST_RUNS or own.num_samples * own.mean_us > _MOST_MICROSECONDS
    return not (is_precise or is_beaten or is_spent)


@functools.cache
def _pause() -> Any:
    """It holds up a stream until the host has queued what is timed."""

    def pause() -> None:
        cuda.nanosleep(_PAUSE_NANOSECONDS)

    made = cuda.jit(pause)
    made._allow_small_grids()
    return made


class _Stopwatch:
    def __init__(self, stream: Any, flush_l2: bool) -> None:
        self._stream, self._start, self._stop = stream, cuda.event(), cuda.event()
        self._filler = cuda.device_array(2 * cuda.get_current_device().L2_CACHE_SIZE * flush_l2, "u1")

    def microseconds(self, candidate: _Candidate, args: Any) -> float:
        if self._filler.size:
            device_memset(self._filler, 0, self._filler.size, self._stream or cuda.default_stream())
        _pause()[1, 1, self._stream]()
        self._start.record(self._stream)
        launch(self._stream, candidate.grid, candidate.kernel, args)
        self._stop.record(self._stream)
        self._stop.synchronize()
        return 1e3 * float(self._start.elapsed_time(self._stop))


def exhaustive_search(
    search_space: Sequence[_T],
    stream: Any,
    grid_fn: Callable[[_T], tuple[int, ...]],
    kernel: Any,
    args_fn: Callable[[_T], tuple[Any, ...]],
    hints_fn: Callable[[_T], dict[str, Any]] | None = None,
    *,
    quiet: bool = False,
    single_run_timeout_sec: float | None = None,
    flush_l2: bool = True,
) -> TuningResult[_T]:
    """Times every configuration. Those that might be the fastest are run until their times are known to 1%.

    Args:
        search_space: The configurations, which may be any objects.
        grid_fn: Gives the grid for one.
        kernel: A tile kernel, or a function that gives one for a configuration.
        args_fn: Gives its arguments. It is called for each run, since nothing undoes what the kernel writes.
        hints_fn: Gives its hints, as `replace_hints` takes them.
        quiet: Do not print the result.
        single_run_timeout_sec: First run each in another process, on copies of the arrays. One that takes longer than
            this is stopped there, and fails with `TimeoutError`.
        flush_l2: Empty the L2 cache before each run.

    Raises:
        ValueError: If there is no configuration, or all of them fail.
    """
    if len(search_space) == 0:
        raise ValueError("the search space is empty")
    stopwatch = _Stopwatch(stream, bool(flush_l2))
    running: list[_Candidate] = []
    failures: list[tuple[_T, type[BaseException], str]] = []

    def run_round(candidate: _Candidate, before: Callable[[_Candidate], None] | None = None) -> bool:
        try:
            if before:
                before(candidate)
            for _ in range(_RUNS_PER_ROUND):
                candidate.times.append(stopwatch.microseconds(candidate, args_fn(candidate.config)))
        except Exception as error:
            failures.append((candidate.config, type(error), str(error)))
            return False
        return True

    def warm_up(candidate: _Candidate) -> None:
        if trials:
            trials.run(candidate.kernel, candidate.grid, args_fn(candidate.config))
        for _ in range(_WARM_RUNS):
            stopwatch.microseconds(candidate, args_fn(candidate.config))

    with contextlib.ExitStack() as stack:
        trials = None
        if single_run_timeout_sec is not None:
            from cupola.tile.tune._trials import Trials

            trials = stack.enter_context(contextlib.closing(Trials(single_run_timeout_sec)))
        for config in search_space:
            chosen = kernel if isinstance(kernel, _kernel) else kernel(config)
            hints = hints_fn(config) if hints_fn else None
            candidate = _Candidate(config, chosen.replace_hints(**hints) if hints else chosen, grid_fn(config))
            if run_round(candidate, warm_up):
                running.append(candidate)

    while running:
        measured = [candidate.measurement() for candidate in running]
        best = min(measured, key=lambda each: each.mean_us)
        unsure = [_needs_more_runs(each, best) for each in measured]
        if not any(unsure):
            result = TuningResult(best=best, successes=tuple(measured), failures=tuple(failures))
            if not quiet:
                print(result)
            return result
        running = [each for each, is_unsure in zip(running, unsure, strict=True) if not is_unsure or run_round(each)]
    config, cls, message = failures[0]
    raise ValueError(f"every configuration failed. The first, {config}, raised {cls.__name__}: {message}")
