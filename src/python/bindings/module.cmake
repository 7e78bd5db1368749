cupola_python_module(bindings cupola)
# nanobind optimises for size, but every call of the C APIs runs through this code.
target_compile_options(_bindings PRIVATE -O2)
