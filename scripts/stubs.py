"""Writes the stub of the names that cupola.cuda loads on first use: python scripts/stubs.py [FILE]."""

import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cupola import cuda
from cupola.compiler._markers import Marker, builtin_name
from cupola.cuda import _language, vector_types

HEAD = """# Written by scripts/stubs.py.
import builtins
from typing import Any, SupportsIndex

from cupola import types as _types

class _Dim3:
    x: int
    y: int
    z: int
"""


def docstring(value: Any) -> str:
    return f'"""{inspect.getdoc(value)}"""'


def declare(name: str, value: Any, decorator: str = "") -> str:
    if isinstance(value, Marker):
        return f"{name}: {'_Dim3' if isinstance(value, _language.Dim3) else 'int'}\n{docstring(value)}"
    if isinstance(value, type):
        methods = [declare(each, getattr(value, each), "@staticmethod\n") for each in vars(value) if each[0] != "_"]
        return f"class {name}:\n" + textwrap.indent("\n".join([docstring(value), *methods]), "    ")
    signature = re.sub(r"\bbool\b", "builtins.bool", str(inspect.signature(value)).replace("'", ""))
    signature = re.sub(r": int\b", ": SupportsIndex", signature)  # NumPy's integers do as well.
    return f"{decorator}def {name}{signature}:\n" + textwrap.indent(docstring(value), "    ")


def parts() -> Iterator[str]:
    yield HEAD
    for name in cuda._SUBMODULES:
        yield f"import cupola.cuda.{name} as _{name}\n{name} = _{name}" if name != "types" else "types = _types"
    for name, module in cuda._HOMES.items():
        yield "reduce = Reduce" if name == "reduce" else f"from {module} import {name} as {name}"
    for name in _language.__all__:
        value = getattr(_language, name)
        is_kernels = isinstance(value, type) or builtin_name(value)
        yield declare(name, value) if is_kernels else f"from cupola.cuda._language import {name} as {name}"
    for name, value in vector_types.by_name.items():
        yield f'{name}: _types.{type(value).__name__}\n"""{" by ".join(map(str, value.shape))} of {value.dtype}."""'


if __name__ == "__main__":
    default = Path(__file__).parents[1] / "python/cupola/cuda/generated/names.pyi"
    Path(sys.argv[1] if len(sys.argv) > 1 else default).write_text("\n".join(parts()) + "\n")
