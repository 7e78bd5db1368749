"""What takes the place of some builtins under `numpy_rules`. It is compiled as the program is, under those rules."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from cupola.compiler.library import implements


def _folding(combine: Any, neutral: int) -> Any:
    def fold(iterable: Any, start: Any = neutral) -> Any:
        for item in iterable:
            start = combine(start, item)
        return start

    return lambda iterable, start=None: fold


implements("numpy_rules:sum")(_folding(operator.add, 0))
implements("numpy_rules:math.prod")(_folding(operator.mul, 1))


def _clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    above = a if a_min is None else np.maximum(a, a_min)
    return above if a_max is None else np.minimum(above, a_max)


implements("numpy_rules:numpy.clip")(lambda a, a_min=None, a_max=None: _clip)
