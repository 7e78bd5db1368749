"""Runs one function as a tile kernel, and block by block under CPython with NumPy."""

from __future__ import annotations

import zlib
from typing import Any, NamedTuple

import numpy as np
from cupola import cuda, tile

from judges import tile_model
from judges.verdict import Verdict, define, run_both


class Array(NamedTuple):
    """A view of memory that holds random whole numbers of up to `limit`. Strides and the offset count items."""

    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    limit: int

    def memory(self, position: int) -> Any:
        """It goes on beyond the view, so that a stray store shows."""
        size = self.offset + sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True)) + 17
        least = 0 if self.dtype.startswith(("u", "bool")) else -self.limit
        random = np.random.default_rng([position, zlib.crc32(repr(self).encode())])
        return random.integers(least, self.limit + 1, size).astype(getattr(tile_model, self.dtype))

    def view(self, memory: Any) -> Any:
        strides = tuple(step * memory.dtype.itemsize for step in self.strides)
        if isinstance(memory, np.ndarray):
            return np.ndarray(self.shape, memory.dtype, memory.view(np.uint8), self.offset * memory.itemsize, strides)
        data = memory[self.offset :].gpu_data
        return cuda.devicearray.DeviceNDArray(self.shape, strides, memory.dtype, gpu_data=data)


class Program(NamedTuple):
    """Source that defines `kernel`, its `options`, its `grid`, and its `arguments`: each a number or an `Array`."""

    source: str

    def __str__(self) -> str:
        return self.source


def _arguments(names: dict[str, Any], place: Any) -> tuple[list[Any], dict[str, Any]]:
    """The arguments, and the memory behind each array."""
    given = names["arguments"].items()
    memories = {name: place(each.memory(i)) for i, (name, each) in enumerate(given) if isinstance(each, Array)}
    return [each.view(memories[name]) if name in memories else each for name, each in given], memories


def run_with_numpy(program: Program) -> dict[str, Any]:
    names = define(program.source, ct=tile_model, Array=Array)
    arguments, memories = _arguments(names, np.asarray)
    for block in np.ndindex(names["grid"]):
        tile_model.block[: len(block)] = block
        names["kernel"](*arguments)
    return memories


def run_with_cupola(program: Program) -> dict[str, Any]:
    names = define(program.source, ct=tile, Array=Array)
    arguments, memories = _arguments(names, cuda.to_device)
    kernel = tile.kernel(names["kernel"], cache=False, **names["options"])
    tile.launch(cuda.default_stream(), names["grid"], kernel, tuple(arguments))
    return {name: memory.copy_to_host() for name, memory in memories.items()}


def _difference(name: str, array: Array, ours: Any, theirs: Any) -> str:
    differs = ours != theirs
    if not differs.any():
        return ""
    if not (inside := array.view(differs)).any():
        return f"the memory around {name} has changed, at item {differs.argmax() - array.offset}"
    place = tuple(np.argwhere(inside)[0].tolist())
    own, wanted = array.view(ours)[place], array.view(theirs)[place]
    return f"{name} has {own} at {place}, not {wanted}; {inside.sum()} of {inside.size} items differ"


def judge(program: Program) -> Verdict:
    if isinstance(results := run_both(program, run_with_numpy, run_with_cupola), Verdict):
        # The largest tiles of 64-bit numbers fill all of a block's registers, and some cannot change their layout.
        is_beyond_the_card = "they need 256 KiB of shared memory" in results.detail
        return results._replace(outcome="undecided") if is_beyond_the_card else results
    theirs, ours = results
    arrays = define(program.source, Array=Array)["arguments"]
    found = (_difference(name, arrays[name], ours[name], theirs[name]) for name in theirs)
    return next((Verdict("mismatch", each) for each in found if each), Verdict("agreed"))
