"""`cuda.autotune` for a tile kernel, whose choices are constants and hints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cupola.cuda._autotune import Autotuned, Config
from cupola.tile._errors import TileError
from cupola.tile._hints import HINTS


class AutotunedTiles(Autotuned):
    """It is started by `launch`, whose grid may then be a function of the `Config`."""

    _REFUSALS = (TileError,)

    def __init__(self, kernel: Any, configs: list[Config], key: Sequence[str]) -> None:
        super().__init__(kernel, configs, key)
        self._kernels: dict[tuple[Any, ...], Any] = {(): kernel}

    def _settings(self) -> set[str]:
        return HINTS.keys() - self._parameters

    def _kernel_for(self, config: Config) -> Any:
        settings = self._settings()
        hints = tuple(each for each in vars(config).items() if each[0] in settings)
        if hints not in self._kernels:
            self._kernels[hints] = self._kernels[()].replace_hints(**dict(hints))
        return self._kernels[hints]

    def _configure(self, config: Config, grid: Any, stream: Any, shared: Any) -> Any:
        return self._kernel_for(config)._for_tiles(grid, stream)

    def __getitem__(self, shape: Any) -> Any:
        return self.kernel()

    def forall(self, *args: Any, **keywords: Any) -> Any:
        """A tile kernel has no threads to count."""
        return self.kernel()
