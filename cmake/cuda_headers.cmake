# NVIDIA's headers, needed at build time only: the target `cupola_cuda_headers`.
find_path(CUPOLA_CUDA_INCLUDE_DIR cudaTypedefs.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include REQUIRED)
add_library(cupola_cuda_headers INTERFACE)
target_include_directories(cupola_cuda_headers SYSTEM INTERFACE "$<BUILD_INTERFACE:${CUPOLA_CUDA_INCLUDE_DIR}>")
