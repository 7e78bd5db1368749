"""Writes type stubs, with docstrings, for the extension modules: write_stubs.py SOURCE BUILT DESTINATION MODULE..."""

import importlib
import sys
from pathlib import Path

from nanobind.stubgen import StubGen


def main(source: str, built: str, destination: str, *names: str) -> None:
    sys.dont_write_bytecode = True
    sys.path.insert(0, source)
    # The extension modules are not yet beside the Python files.
    importlib.import_module("cupola").__path__.insert(0, built)
    for name in names:
        module = importlib.import_module(f"cupola.{name}")
        stubs = StubGen(module)
        stubs.put(module)
        Path(destination, f"{name}.pyi").write_text(stubs.get())


if __name__ == "__main__":
    main(*sys.argv[1:])
