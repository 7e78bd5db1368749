cupola_python_module(handles cupola)
