# What several extension modules share. Each that links it gets a hidden copy.
cupola_sources(sources src/python/support)
add_library(cupola_python_support STATIC src/support/text.cpp ${sources})
cupola_configure(cupola_python_support HIDDEN)
cupola_use_nanobind(cupola_python_support)
target_link_libraries(cupola_python_support PUBLIC cupola)
