"""The generator of cupola.bindings and of the C++ driver table. Run `python -m tools.bindgen` in the repository."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# The generator shares the table format with the package, whose modules for that are plain Python and need no build.
sys.path.insert(0, str(ROOT / "python"))
