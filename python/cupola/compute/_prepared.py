"""The `make_*` form of each algorithm."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

# The objects take these from arrays of one item on the host.
_RENAMED = {"h_num_output_levels": "num_output_levels", "h_lower_level": "lower_level", "h_upper_level": "upper_level"}


def prepared(algorithm: Callable[..., None]) -> Callable[..., Callable[..., int]]:
    """The function that makes an object for `algorithm`."""

    def make(*, compute_capability: Any = None, **first: Any) -> Callable[..., int]:
        def run(*, temp_storage: Any = ..., **given: Any) -> int:
            if temp_storage is not None:
                named = ((_RENAMED.get(name, name), name, value) for name, value in (first | given).items())
                algorithm(**{ours: value if ours == name else np.ravel(value)[0] for ours, name, value in named})
            return 1

        return run

    make.__name__ = f"make_{algorithm.__name__}"
    make.__doc__ = f"""An object that runs `{algorithm.__name__}` with these keywords, and those of its own call.

    With `temp_storage=None` it only gives the bytes that it needs. That is 1, as scratch memory comes from the heap.
    """
    return make
