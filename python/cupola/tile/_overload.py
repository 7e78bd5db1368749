"""A tile kernel compiled for one tuple of argument types."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from cupola.cuda import _binding, config
from cupola.cuda._overload import Overload
from cupola.tile._errors import TileUnsupportedFeatureError
from cupola.tile._hints import hint_for
from cupola.tile._lowering import lower

PATH_VARIABLE = "CUPOLA_TILE_PATH"


def is_portable(options: Mapping[str, Any]) -> bool:
    """Whether the code must do without what only compute capability 9.0 has."""
    setting = os.environ.get(PATH_VARIABLE, "")
    if setting not in ("", "auto", "portable"):
        raise ValueError(f"{PATH_VARIABLE} must be auto or portable, not {setting!r}")
    return bool(options["portable"]) or setting == "portable"


def options_for(options: Mapping[str, Any], cc: Sequence[int]) -> dict[str, Any]:
    """A kernel's options in the form that builds take, with its hints for this GPU."""
    if cc[0] < 8:
        raise TileUnsupportedFeatureError(f"tile kernels need compute capability 8.0 or later, not {cc[0]}.{cc[1]}")
    warps, occupancy = (hint_for(options[name], cc) for name in ("num_worker_warps", "occupancy"))
    return {"cache": options["cache"], "frontend": functools.partial(lower, warps=warps, occupancy=occupancy)}


class TileOverload(Overload):
    """One entry of a tile kernel's `overloads`."""

    def __init__(
        self, func: Any, argtypes: tuple[Any, ...], options: Mapping[str, Any], capability: tuple[int, int]
    ) -> None:
        _binding.check_parameter_size(argtypes)
        cc: Any = tuple(config.FORCE_CUDA_CC or capability)
        target = (*cc, "a") if not is_portable(options) and cc == capability == (9, 0) else cc
        super().__init__(func, argtypes, options_for(options, cc), cc=target, runs_on=capability)

    @property
    def shared_mem_per_block(self) -> int:
        """The bytes of shared memory that a block has."""
        return super().shared_mem_per_block + int(self._tile_plan()[1])

    def report(self, block: int | None = None, sharedmem: int = 0) -> Any:
        """Registers, spills, shared memory and occupancy, and how the kernel is launched."""
        if block or sharedmem:
            raise TypeError("the compiler chooses a tile kernel's block and its shared memory")
        return super().report(*self._tile_plan()[:2])

    def _lowered_with_lines(self) -> Any:
        return self._build.lowering.lowered

    def _describe_tuning(self, lowered: Any) -> dict[str, Any]:
        _, _, is_persistent, maps, remarks = self._tile_plan()
        plan = [
            f"compiled for {self._build._options.arch}",
            maps and f"{maps} tensor map{'s' * (maps > 1)}",
            is_persistent and "resident blocks take turns at those of the grid",
        ]
        return {"tile_plan": (*filter(None, plan), *remarks)}

    def _traced_version(self) -> NoReturn:
        raise RuntimeError("a tile kernel cannot be stepped through: print its tiles")
