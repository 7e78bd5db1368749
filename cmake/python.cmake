# The extension modules. Each folder of src/python declares its own in a `module.cmake`.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# Gives `target` the settings with which the modules include nanobind.
function(cupola_use_nanobind target)
  target_include_directories(${target} SYSTEM PRIVATE "${NB_DIR}/include")
  target_compile_definitions(${target} PRIVATE NB_DOMAIN=cupola $<$<BOOL:${NB_FREE_THREADED}>:NB_FREE_THREADED>)
  target_link_libraries(${target} PRIVATE Python::Module)
endfunction()

# Without the GIL, every function and class that nanobind makes goes through state_lock.cpp, which gives it a lock.
if(NB_FREE_THREADED)
  set(function_maker _ZN8nanobind6detail11nb_func_newEPNS0_12nb_internalsEPKNS0_19func_data_init_baseE)
  set(class_maker _ZN8nanobind6detail11nb_type_newEPNS0_12nb_internalsEPKNS0_14type_data_initE)
  add_library(cupola_state_lock OBJECT src/python/common/state_lock.cpp)
  cupola_configure(cupola_state_lock HIDDEN)
  cupola_use_nanobind(cupola_state_lock)
  target_compile_definitions(cupola_state_lock PRIVATE CUPOLA_NB_FUNC_NEW="${function_maker}"
                                                       CUPOLA_NB_TYPE_NEW="${class_maker}")
  target_link_options(cupola_state_lock INTERFACE LINKER:--wrap=${function_maker},--wrap=${class_maker})
endif()

# Builds the files below src/python/<folder> as `cupola._<folder>`. Further arguments are libraries to link.
function(cupola_python_module folder)
  cupola_sources(sources src/python/${folder})
  nanobind_add_module(_${folder} NB_STATIC FREE_THREADED NB_DOMAIN cupola NB_SUPPRESS_WARNINGS NOSTRIP ${sources}
                      src/python/common/ended_threads.cpp)
  target_link_options(_${folder} PRIVATE LINKER:--wrap=__gxx_personality_v0)
  if(NB_FREE_THREADED)
    target_link_libraries(_${folder} PRIVATE cupola_state_lock)
  endif()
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
