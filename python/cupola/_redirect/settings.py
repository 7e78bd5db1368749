"""Lets a program change the settings of `cupola.cuda` through `numba.config`, where Numba-CUDA has them too."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from cupola.cuda import config

_SWITCHES = ("CUDA_ARRAY_INTERFACE_SYNC", "CUDA_LOW_OCCUPANCY_WARNINGS", "CUDA_WARN_ON_IMPLICIT_COPY")


class _Followed(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in _SWITCHES:
            setattr(config, name, value)


def follow(numba_config: ModuleType) -> None:
    """Takes over what has been switched off there, and what is assigned from now on."""
    for name in _SWITCHES:
        if not getattr(numba_config, name, True):
            setattr(config, name, 0)
    numba_config.__class__ = _Followed
