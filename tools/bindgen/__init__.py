"""The generator of cupola.bindings and of the C++ driver table. Run `python -m tools.bindgen` in the repository."""
