cupola_python_module(core cupola_python_support)
# Modules are built for size, which would slow down `launch`.
set_source_files_properties(src/python/core/launch.cpp PROPERTIES COMPILE_OPTIONS -O2)
