cupola_python_module(bindings cupola)
