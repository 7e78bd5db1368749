# find_package(cupola) gives the target cupola::cupola.
# Its headers include NVIDIA's cuda.h, which is taken from the wheels beside this package or from a toolkit.
include("${CMAKE_CURRENT_LIST_DIR}/cupola-targets.cmake")

find_path(CUPOLA_CUDA_INCLUDE_DIR cuda.h
          HINTS "${CMAKE_CURRENT_LIST_DIR}/../../nvidia/cu13" ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda /opt/cuda
          PATH_SUFFIXES include)
if(CUPOLA_CUDA_INCLUDE_DIR)
  set_target_properties(cupola::cupola_cuda_headers PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${CUPOLA_CUDA_INCLUDE_DIR}")
else()
  set(cupola_FOUND FALSE)
  set(cupola_NOT_FOUND_MESSAGE "cuda.h was not found. Set CUDA_HOME to a CUDA 13 toolkit, or: pip install 'cupola[cu13]'")
endif()
