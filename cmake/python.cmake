# The extension modules. Each folder of src/python declares its own in a `module.cmake`.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# Builds the files below src/python/<folder> as `cupola._<folder>`. Further arguments are libraries to link.
function(cupola_python_module folder)
  cupola_sources(sources src/python/${folder})
  nanobind_add_module(_${folder} NB_STATIC NB_DOMAIN cupola NB_SUPPRESS_WARNINGS NOSTRIP ${sources}
                      src/python/common/ended_threads.cpp)
  target_link_options(_${folder} PRIVATE LINKER:--wrap=__gxx_personality_v0)
  cupola_configure(_${folder} HIDDEN)
  target_link_libraries(_${folder} PRIVATE ${ARGN})
  install(TARGETS _${folder} LIBRARY DESTINATION cupola)
  set_property(GLOBAL APPEND PROPERTY cupola_python_modules _${folder})
endfunction()

file(GLOB modules CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/python/*/module.cmake")
foreach(module IN LISTS modules)
  include("${module}")
endforeach()

get_property(modules GLOBAL PROPERTY cupola_python_modules)
list(JOIN modules " " modules)
install(CODE "execute_process(COMMAND [[${Python_EXECUTABLE}]] [[${CMAKE_CURRENT_LIST_DIR}/write_stubs.py]]
                [[${PROJECT_SOURCE_DIR}/python]] [[${CUPOLA_OUTPUT_DIR}]] \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/cupola\"
                ${modules} COMMAND_ERROR_IS_FATAL ANY)")
