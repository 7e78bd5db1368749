"""`cuda.autotune`: times a kernel's launch shapes and constants, and keeps to the fastest."""

from __future__ import annotations

import functools
import itertools
import math
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from cupola import _cuda, _jit, cuda
from cupola.cuda.args import ArgHint
from cupola.cuda.dispatcher import CUDADispatcher
from cupola.errors import CudaAPIError, TypingError

_MOST_CONFIGS = 4096
_MOST_RUNS = 9
_SECONDS_PER_CONFIG = 0.02


class Config(SimpleNamespace):
    """One choice: `block`, and a value for each parameter that is tuned."""


def _arrays_in(value: Any, depth: int = 0) -> Iterator[Any]:
    """All that a launch could write through an argument."""
    if isinstance(value, ArgHint):
        yield from _arrays_in(value.value, depth)
    elif isinstance(value, np.ndarray | np.void | cuda.devicearray.DeviceNDArrayBase):
        yield value
    elif isinstance(value, int | float | np.generic | type(None)) or depth > 64:
        return
    elif isinstance(value, tuple | list):
        yield from (array for member in value for array in _arrays_in(member, depth + 1))
    elif found := _cuda.members_of(value, depth):
        yield from (array for member, is_fixed in found[1] if not is_fixed for array in _arrays_in(member, depth + 1))
    elif _cuda.is_on_device(value):
        yield cuda.as_cuda_array(value)
    elif hasattr(type(value), "__dlpack__"):
        yield cuda.devicearray.host_array(value)


def _keep(array: Any, stream: Any) -> Callable[[], object]:
    """Copies an array, and gives what puts the copy back."""
    if isinstance(array, np.ndarray | np.void):
        host = np.asarray(array)
        return functools.partial(np.copyto, host, host.copy()) if host.flags.writeable else tuple
    if array.__cuda_array_interface__["data"][1]:
        return tuple
    saved = cuda.device_array(array.shape, array.dtype, stream=stream)
    saved.copy_to_device(array, stream)
    return functools.partial(array.copy_to_device, saved, stream)


class Autotuned:
    """A kernel that chooses among `configs`. It is launched as `kernel[grid, stream, sharedmem](...)` or by `forall`.

    `grid` and `sharedmem` may be functions of the `Config`. The stream and `sharedmem` are optional.

    Attributes:
        best: The `Config` of the last launch.
        timings: The seconds that each config took when they were last timed. Infinity stands for one that failed.
    """

    _REFUSALS: tuple[type[Exception], ...] = (TypingError,)

    def __init__(self, kernel: CUDADispatcher, configs: list[Config], key: Sequence[str]) -> None:
        code = kernel.py_func.__code__
        self._parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        named = {*key, *(name for config in configs for name in vars(config))}
        for name in named - {*self._settings(), *self._parameters}:
            raise TypeError(f"{kernel.__name__}() has no parameter {name!r} to tune or to go by")
        functools.update_wrapper(self, kernel.py_func)  # type: ignore[arg-type]
        self.kernel, self.configs, self._key = kernel, configs, tuple(key)
        self.best: Config | None = None
        self.timings: list[float] = []
        self._chosen: dict[Any, Config] = {}
        self._lock = threading.Lock()

    def __getitem__(self, shape: Any) -> Callable[..., None]:
        """A grid of several axes with no stream is written `kernel[(x, y),]`, or given by a function."""
        grid, stream, shared, *rest = (*(shape if isinstance(shape, tuple) else (shape,)), 0, 0)
        if len(rest) > 2 or (isinstance(stream, int) and stream != 0):
            raise ValueError("a tuned kernel chooses its own block: launch it as kernel[grid, stream, sharedmem]")
        return functools.partial(self._launch, grid, stream, shared)

    def forall(self, ntasks: Any, stream: Any = 0, sharedmem: Any = 0) -> Callable[..., None]:
        """A launch with at least `ntasks` threads, which may be a tuple with a number for each axis."""
        tasks = ntasks if isinstance(ntasks, tuple) else (ntasks,)

        def grid(config: Config) -> tuple[int, ...]:
            block = config.block if isinstance(config.block, tuple) else (config.block,)
            return tuple(-(-count // size) for count, size in zip(tasks, (*block, 1, 1), strict=False))

        return self[grid, stream, sharedmem] if all(tasks) else lambda *args, **keywords: None

    def _settings(self) -> set[str]:
        """The names in a config that are not passed to the kernel."""
        return {"block"}

    def _constants(self, config: Config) -> dict[str, Any]:
        settings = self._settings()
        return {name: value for name, value in vars(config).items() if name not in settings}

    def _kernel_for(self, config: Config) -> Any:
        return self.kernel

    def _configure(self, config: Config, grid: Any, stream: Any, shared: Any) -> Any:
        return self.kernel[grid, config.block, stream, shared]

    def _launch(self, grid: Any, stream: Any, shared: Any, /, *args: Any, **keywords: Any) -> None:
        def run(config: Config) -> None:
            blocks, size = (each(config) if callable(each) else each for each in (grid, shared))
            self._configure(config, blocks, stream, size)(*args, **keywords, **self._constants(config))

        arrays = list(_arrays_in((args, tuple(keywords.values()))))
        named = dict(zip(self._parameters, args, strict=False)) | keywords
        sizes = [(array.dtype, *(extent.bit_length() for extent in array.shape)) for array in arrays]
        key = _cuda.active_context(), *sizes, *(named.get(name) for name in self._key)
        if (config := self._chosen.get(key)) is None:
            with self._lock:
                config = self._choose(key, run, arrays, stream, args, keywords)
        self.best = config
        run(config)

    def _compile(self, args: Any, keywords: dict[str, Any]) -> dict[int, Any]:
        """The overload of each config that has one."""
        overloads, errors = {}, []
        for position, config in enumerate(self.configs):
            named = keywords | self._constants(config)
            try:
                overloads[position] = self._kernel_for(config)._overload_of([*args, *named.values()], list(named))
            except self._REFUSALS as error:
                errors.append(error)
        if not overloads:
            raise errors[0]
        return overloads

    def _choose(self, key: Any, run: Any, arrays: list[Any], stream: Any, args: Any, keywords: Any) -> Config:
        overloads = self._compile(args, keywords)
        code = [overload.inspect_mlir() for overload in overloads.values()]
        options = sorted((name, repr(value)) for name, value in self.kernel.targetoptions.items())
        entry = f"autotune {cuda.get_current_device().name!r} {self.configs} {key[1:]} {options} {code}"
        on_disk = self.kernel.targetoptions.get("cache") is not False
        stored = _jit.load_from_cache(entry) if on_disk else None
        if stored is None and _cuda.is_capturing(stream):  # Nothing can be timed now.
            return self.configs[next(iter(overloads))]
        if stored is None:
            captured = [each for overload in overloads.values() for each in overload._build.lowering.keep_alive]
            self.timings = self._time(
                run,
                list(overloads),
                [*arrays, *_arrays_in(tuple({id(each): each for each in captured}.values()))],
                stream,
            )
            stored = str(self.timings.index(min(self.timings)))
            if on_disk:
                _jit.store_in_cache(entry, stored)
        return self._chosen.setdefault(key, self.configs[int(stored)])

    def _time(self, run: Any, candidates: list[int], arrays: list[Any], stream: Any) -> list[float]:
        wait = functools.partial(_cuda.synchronize_stream, stream or cuda.default_stream())
        wait()
        undo = [_keep(array, stream) for array in arrays]
        timings, errors, start, stop = [math.inf] * len(self.configs), [], cuda.event(), cuda.event()

        def trial(config: Config) -> float:
            try:
                start.record(stream)
                run(config)
                stop.record(stream)
                wait()
                return float(start.elapsed_time(stop)) / 1e3
            finally:
                for restore in undo:
                    restore()

        # Too many threads or bytes, or ruled out.
        refusals: tuple[type[Exception], ...] = CudaAPIError, ValueError, AssertionError, *self._REFUSALS
        for position in candidates:
            try:
                trial(self.configs[position])  # This one compiles.
                times = [trial(self.configs[position])]
                while len(times) < _MOST_RUNS and sum(times) < _SECONDS_PER_CONFIG:
                    times.append(trial(self.configs[position]))
                timings[position] = min(times)
            except refusals as error:
                errors.append(error)
        if len(errors) == len(candidates):
            raise errors[0]
        return timings


def autotune(
    *, configs: Sequence[Mapping[str, Any]] = ({},), key: Sequence[str] = (), **choices: Sequence[Any]
) -> Callable[[Any], Autotuned]:
    """Makes a kernel choose its block, and the values of some parameters, by timing each on its first launch.

    The arrays are put back after each trial. The choice is made again for another device, other dtypes, or extents that
    pass a power of two, and is kept in the disk cache.

    Args:
        configs: Choices that belong together, each a dictionary.
        key: The parameters whose values call for a choice of their own.
        **choices: A list for `block`, or for a tile kernel's hints, and for any parameter. Every combination is tried,
            with each of `configs`.
    """
    for name, values in choices.items():
        if not isinstance(values, list | range | tuple) or not values:
            raise TypeError(f"{name} must be a list of the values to try, not {values!r}")
    if not 0 < (count := len(configs) * math.prod(map(len, choices.values()))) <= _MOST_CONFIGS:
        raise ValueError(f"there must be from 1 to {_MOST_CONFIGS} combinations to try, not {count}")
    combinations = [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]
    made = [Config(**each, **combination) for each in configs for combination in combinations]

    def decorate(kernel: Any) -> Any:
        if hasattr(kernel, "_autotuned"):  # A tile kernel.
            return kernel._autotuned(made, key)
        if not all(hasattr(config, "block") for config in made):
            raise TypeError("autotune needs the blocks to try, as in block=[128, 256]")
        return Autotuned(kernel if isinstance(kernel, CUDADispatcher) else cuda.jit(kernel), made, key)

    return decorate
