"""Random numbers in kernels, from the xoroshiro128+ generator. A seed gives the same sequences as in Numba.

Each thread owns one state, and neighbouring states lie 2**64 steps apart. The functions that draw a number
also run on the host, on a NumPy array of states, and under `numba.njit`.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import float32, float64, uint64

from cupola import cuda, types
from cupola._adapters import when_imported

xoroshiro128p_dtype = np.dtype([("s0", uint64), ("s1", uint64)], align=True)
xoroshiro128p_type = types.from_dtype(xoroshiro128p_dtype)

# The coefficients of the polynomial that advances the generator by 2**64 steps, lowest first.
_JUMP = (uint64(0xBEAC0467EBA5FACB), uint64(0xD86B048B86AA9922))
_TWO_PI = 2 * math.pi
_BELOW_ONE = float32(1 - 2.0**-24)


class _Shared:
    """A function that kernels can call, and the host too, where integers then wrap as silently as in a kernel."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self.py_func = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with np.errstate(over="ignore"):
            return self.py_func(*args, **kwargs)

    def __reduce__(self) -> str:
        return self.py_func.__name__


when_imported("numba", "numba_values.compile_random")


@_Shared
def _rotate(word: Any, count: int) -> Any:
    return (word << uint64(count)) | (word >> uint64(64 - count))


@_Shared
def _step(s0: Any, s1: Any) -> tuple[Any, Any]:
    mixed = s0 ^ s1
    return _rotate(s0, 55) ^ mixed ^ (mixed << uint64(14)), _rotate(mixed, 36)


@_Shared
def _jumped(s0: Any, s1: Any) -> tuple[Any, Any]:
    sum0 = sum1 = uint64(0)
    for word in _JUMP:
        for bit in range(64):
            if (word >> uint64(bit)) & uint64(1):
                sum0, sum1 = sum0 ^ s0, sum1 ^ s1
            s0, s1 = _step(s0, s1)
    return sum0, sum1


@_Shared
def init_xoroshiro128p_state(states: Any, index: int, seed: int) -> None:
    """Seeds `states[index]` with one round of SplitMix64."""
    mixed = uint64(seed) + uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> uint64(27))) * uint64(0x94D049BB133111EB)
    state = states[index]
    state["s0"] = state["s1"] = mixed ^ (mixed >> uint64(31))


@_Shared
def xoroshiro128p_next(states: Any, index: int) -> uint64:
    """The next 64 random bits of `states[index]`, which advances by one step."""
    state = states[index]
    s0, s1 = state["s0"], state["s1"]
    state["s0"], state["s1"] = _step(s0, s1)
    return s0 + s1


@_Shared
def xoroshiro128p_jump(states: Any, index: int) -> None:
    """Advances `states[index]` by 2**64 steps."""
    state = states[index]
    state["s0"], state["s1"] = _jumped(state["s0"], state["s1"])


@_Shared
def xoroshiro128p_uniform_float64(states: Any, index: int) -> float64:
    """A float64 that is uniform in [0, 1). Advances `states[index]` by one step."""
    return float64(xoroshiro128p_next(states, index) >> uint64(11)) * 2.0**-53


@_Shared
def _rounded_uniform(states: Any, index: int) -> float32:
    """Numba's uniform float32, which is 1.0 once in 2**25 draws. That does the normal distribution no harm."""
    return float32(xoroshiro128p_uniform_float64(states, index))


@_Shared
def xoroshiro128p_uniform_float32(states: Any, index: int) -> float32:
    """A float32 that is uniform in [0, 1). Advances `states[index]` by one step."""
    return min(_rounded_uniform(states, index), _BELOW_ONE)


@_Shared
def xoroshiro128p_normal_float32(states: Any, index: int) -> float32:
    """A float32 from the standard normal distribution, by Box-Muller. Advances `states[index]` by two steps."""
    radius = math.sqrt(float32(-2) * math.log(_rounded_uniform(states, index)))
    return float32(radius * math.cos(float32(_TWO_PI) * _rounded_uniform(states, index)))


@_Shared
def xoroshiro128p_normal_float64(states: Any, index: int) -> float64:
    """A float64 from the standard normal distribution, by Box-Muller. Advances `states[index]` by two steps.

    It is made from two float32 draws, as Numba's is.
    """
    radius = math.sqrt(float64(-2) * float32(math.log(_rounded_uniform(states, index))))
    return float64(radius * math.cos(_TWO_PI * float64(_rounded_uniform(states, index))))


class _Leap:
    """A number of jumps at once. They are linear over GF(2), so the images of the 128 unit states describe them.

    A state is a row of two words here.
    """

    def __init__(self, images: np.ndarray) -> None:
        self._images = images
        # For each of a state's 16 bytes, the image of each of its values.
        self._tables = np.zeros((16, 256, 2), uint64)
        for bit in range(8):
            self._tables[:, 1 << bit : 2 << bit] = self._tables[:, : 1 << bit] ^ images[bit::8, None]

    def __call__(self, states: np.ndarray) -> np.ndarray:
        result = np.zeros_like(states)
        for table, byte in zip(self._tables, states.view(np.uint8).T, strict=True):
            result ^= table.take(byte, axis=0)
        return result

    @staticmethod
    @functools.cache
    def of_power(exponent: int) -> _Leap:
        """2**exponent jumps."""
        if exponent == 0:
            units = np.packbits(np.eye(128, dtype=bool), axis=1, bitorder="little").view(uint64)
            return _Leap(np.stack(_jumped(*units.T), axis=1))
        half = _Leap.of_power(exponent - 1)
        return _Leap(half(half._images))


def _host_states(count: int, seed: int, subsequence_start: int) -> np.ndarray:
    start = operator.index(subsequence_start)
    if not 0 <= start < 2**64:
        raise ValueError(f"subsequence_start must be in [0, 2**64), and is {start}")
    states = np.empty(count, xoroshiro128p_dtype)
    if count == 0:
        return states
    init_xoroshiro128p_state(states, 0, int(seed) % 2**64)
    words = states.view(uint64).reshape(count, 2)
    for exponent in range(start.bit_length()):
        if start >> exponent & 1:
            words[:1] = _Leap.of_power(exponent)(words[:1])
    for exponent in range((len(states) - 1).bit_length()):
        following = words[1 << exponent : 2 << exponent]
        following[:] = _Leap.of_power(exponent)(words[: len(following)])
    return states


def init_xoroshiro128p_states(states: Any, seed: int, subsequence_start: int = 0, stream: Any = 0) -> None:
    """Seeds an array of states, on the device or the host.

    Args:
        states: A one-dimensional array of `xoroshiro128p_dtype`.
        seed: Any integer; its low 64 bits count.
        subsequence_start: How many jumps of 2**64 steps the first state lies from the seed's own.
        stream: The stream that copies the states to the device.
    """
    if states.dtype != xoroshiro128p_dtype or states.ndim != 1:
        raise TypeError(f"states must be a 1-D array of xoroshiro128p_dtype, not {states.ndim}-D of {states.dtype}")
    seeded = _host_states(len(states), seed, subsequence_start)
    if isinstance(states, np.ndarray):
        states[:] = seeded
    else:
        cuda.to_device(seeded, stream=stream, to=states)


def create_xoroshiro128p_states(n: int, seed: int, subsequence_start: int = 0, stream: Any = 0) -> Any:
    """A device array of `n` states, one for each thread. See `init_xoroshiro128p_states` for the arguments."""
    return cuda.to_device(_host_states(n, seed, subsequence_start), stream=stream)
