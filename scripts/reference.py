"""Writes the API reference from the docstrings: python scripts/reference.py [FOLDER], by default docs/generated."""

import enum
import importlib
import inspect
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cupola.types import Type

# Each page, and the modules that it describes.
PAGES = {
    "cuda": ["cuda", "cuda.dispatcher", "cuda.devicearray", "cuda.random", "cuda.kernels.transpose", "extending"],
    "tile": ["tile"],
    "compute": ["compute", "cuda.block", "cuda.warp"],
    "types": ["types", "errors"],
    "core": ["core", "core.utils"],
    "graph": ["core.graph"],
    "system": ["core.system"],
}


def is_ours(value: Any) -> bool:
    owner = value if isinstance(value, type) or inspect.isroutine(value) else type(value)
    return str(getattr(value, "__module__", None) or owner.__module__).startswith("cupola")


def described(value: Any) -> tuple[list[str], str]:
    """The parameter lists of a callable and its docstring. nanobind keeps the former at the top of the latter."""
    text = inspect.cleandoc(value.__doc__) if isinstance(value.__doc__, str) else ""
    if overloads := getattr(value, "__nb_signature__", None):
        forms = [re.sub(r"^def \w+|\\=?\d+", lambda m: "..." if m[0][0] == "\\" else "", each[0]) for each in overloads]
        return forms, "\n\n".join(dict.fromkeys(inspect.cleandoc(each[1]) for each in overloads if each[1]))
    try:
        signature = inspect.signature(value.__init__ if isinstance(value, type(Type)) else value)
    except (TypeError, ValueError):
        return [""], text
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return [re.sub(r" at 0x\w+|<class '(.*?)'>", r"\1", str(inspect.Signature(bare)))], text


def entry(name: str, value: Any, level: int) -> str:
    forms, text = described(value)
    title = ", ".join(f"`{name}{re.sub(r'^[(]self(, /)?(, )?', '(', form)}`" for form in forms)
    # The items of a section such as "Args:" become a list.
    text = re.sub(r"^(Args|Raises|Returns|Attributes):$", r"\1:\n", text, flags=re.MULTILINE)
    text = re.sub(r"^    (\*{0,2}[\w.]+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    return f"{'#' * level} {title}\n\n{text}".rstrip()


def members(name: str, cls: type) -> Iterator[str]:
    if issubclass(cls, enum.Enum):
        yield ", ".join(f"`{member}`" for member in cls.__members__)
        return
    properties = []
    for attribute, value in sorted(vars(cls).items()):
        if attribute.startswith("_") and attribute not in ("__call__", "__getitem__"):
            continue
        if isinstance(value, property) or inspect.isgetsetdescriptor(value):
            properties.append(f"- `{attribute}`" + (f": {' '.join(value.__doc__.split())}" if value.__doc__ else ""))
        elif callable(method := getattr(cls, attribute, None)) and not isinstance(method, type):
            yield entry(f"{name}.{attribute}", method, 4)
    if properties:
        yield f"#### Properties of `{name}`\n\n" + "\n".join(properties)


def describe_module(name: str, seen: dict[int, Any]) -> Iterator[str]:
    module = importlib.import_module(f"cupola.{name}")
    yield f"## `cupola.{name}`\n\n{inspect.getdoc(module) or ''}".rstrip()
    others = []
    for attribute in sorted(getattr(module, "__all__", dir(module))):
        if attribute.startswith("_") or not is_ours(value := getattr(module, attribute)):
            continue
        if id(value) in seen or inspect.ismodule(value) or value.__doc__ == type(value).__doc__:
            others.append(f"`{attribute}`")
            continue
        seen[id(value)] = value
        yield entry(attribute, value, 3)
        if isinstance(value, type):
            yield from members(attribute, value)
    if others:
        yield "### Constants and other names\n\n" + ", ".join(others)


def main(folder: Path) -> None:
    warnings.simplefilter("ignore", DeprecationWarning)
    folder.mkdir(parents=True, exist_ok=True)
    seen: dict[int, Any] = {}
    for page, modules in PAGES.items():
        parts = [f"# API reference: {page}", "Written from the docstrings by `scripts/reference.py`."]
        parts += [part for name in modules for part in describe_module(name, seen)]
        (folder / f"{page}.md").write_text("\n\n".join(parts) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "docs/generated")
