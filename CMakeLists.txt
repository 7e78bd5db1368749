cmake_minimum_required(VERSION 3.25)
include(cmake/toolchain.cmake)
file(STRINGS python/cupola/__init__.py version REGEX "^__version__")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(cupola VERSION ${version} LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

option(CUPOLA_PYTHON "Build the Python extension modules" ON)
option(CUPOLA_TESTS "Build the C++ tests, cupola-opt and the tests of the passes" OFF)
set(CUPOLA_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(CUPOLA_OUTPUT_DIR "${PROJECT_BINARY_DIR}/cupola" CACHE PATH "Where the libraries and extension modules are written")

include(cmake/targets.cmake)
include(cmake/cuda_headers.cmake)
include(cmake/llvm.cmake)

# Reading files, cubins and fatbins, which both libraries do.
add_library(cupola_images STATIC src/support/containers.cpp src/support/elf.cpp src/support/files.cpp)
cupola_configure(cupola_images HIDDEN)
target_link_libraries(cupola_images PRIVATE "${CUPOLA_ZSTD}")

# The object model over the driver tables: what C++ programs link.
cupola_sources(sources src/driver src/core)
add_library(cupola SHARED src/support/text.cpp ${sources})
cupola_configure(cupola)
target_compile_features(cupola INTERFACE cxx_std_20)
target_link_libraries(cupola PUBLIC cupola_cuda_headers PRIVATE cupola_images cupola_llvm_support ${CMAKE_DL_LIBS})
# Calls within the library are direct, which shortens a launch.
target_link_options(cupola PRIVATE LINKER:-Bsymbolic-functions)

# MLIR to PTX.
cupola_sources(sources src/compiler/analysis src/compiler/backend src/compiler/ir src/compiler/llvm src/compiler/lower
               src/compiler/ptx src/compiler/transforms)
add_library(cupola_backend OBJECT src/compiler/foreign_code.cpp src/compiler/mapping.cpp src/support/text.cpp ${sources})
cupola_configure(cupola_backend HIDDEN)
cupola_dialect(cupola_backend kernel)
cupola_dialect(cupola_backend tile)
target_link_libraries(cupola_backend PUBLIC cupola_llvm_archives)

# All that needs LLVM: the compiler's backend and the CPU device. It is opened on first use.
cupola_sources(sources src/cpu)
add_library(cupola_llvm MODULE src/support/immortal_statics.cpp ${sources} $<TARGET_OBJECTS:cupola_backend>)
cupola_configure(cupola_llvm HIDDEN)
target_link_libraries(cupola_llvm PRIVATE cupola_cuda_headers cupola_images cupola_llvm_archives)
target_link_options(cupola_llvm PRIVATE LINKER:--wrap=__cxa_atexit LINKER:-z,nodelete)
cupola_drop_idle_passes(cupola_llvm)
if(CUPOLA_SANITIZE) # ThreadSanitizer cannot follow the fibers on which kernels run.
  cupola_sources(sources src/cpu/runtime)
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
endif()

# Bytecode to MLIR. It needs neither LLVM, the driver nor Python.
cupola_sources(sources src/compiler/frontend)
add_library(cupola_frontend STATIC src/compiler/foreign_code.cpp src/support/text.cpp ${sources})
cupola_configure(cupola_frontend HIDDEN)

# MLIR to loaded code, and what launches need: the backend, the linker and the cache; the heap and the error records.
cupola_sources(sources src/jit src/runtime)
add_library(cupola_jit STATIC src/compiler/mapping.cpp src/support/text.cpp ${sources})
cupola_configure(cupola_jit HIDDEN)
target_link_libraries(cupola_jit PUBLIC cupola)

include(cmake/install.cmake)

if(CUPOLA_PYTHON)
  include(cmake/python.cmake)
endif()
if(CUPOLA_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)

  # Runs the compiler's passes one by one. It is not installed.
  cupola_sources(sources src/opt)
  add_executable(cupola-opt ${sources})
  cupola_configure(cupola-opt HIDDEN)
  target_link_libraries(cupola-opt PRIVATE cupola_backend)
  add_subdirectory(tests/passes)
endif()
