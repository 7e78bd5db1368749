cupola_python_module(system cupola)
