# What several extension modules share. Each that links it gets a hidden copy.
cupola_sources(sources src/python/support)
add_library(cupola_python_support STATIC src/support/text.cpp ${sources})
cupola_configure(cupola_python_support HIDDEN)
target_include_directories(cupola_python_support SYSTEM PRIVATE "${NB_DIR}/include")
target_compile_definitions(cupola_python_support PRIVATE NB_DOMAIN=cupola)
target_link_libraries(cupola_python_support PUBLIC cupola PRIVATE Python::Module)
