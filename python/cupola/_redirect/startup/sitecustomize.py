"""Python runs this at start-up under `cupola run`, and in the children of a process that called `cupola.install()`."""

import importlib.machinery
import importlib.util
import os
import sys

# A child may be another Python, of another version, that has no Cupola.
if importlib.util.find_spec("cupola"):
    _redirect = importlib.import_module("cupola._redirect")
    _redirect.install(
        os.environ.get(_redirect.CHOICE_VARIABLE, "").split(",") if os.environ.get(_redirect.CHOICE_VARIABLE) else None
    )

# This file hides any other of its name, so run that one too.
sys.path[:] = [folder for folder in sys.path if os.path.realpath(folder) != os.path.realpath(os.path.dirname(__file__))]
_spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
if _spec and _spec.loader:
    sys.modules["sitecustomize"] = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules["sitecustomize"])
