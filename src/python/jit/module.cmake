cupola_python_module(jit cupola_jit)
