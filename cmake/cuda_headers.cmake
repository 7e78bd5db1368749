# NVIDIA's headers, needed at build time only: the target `cupola_cuda_headers`.
# They come from a CUDA 13.0 toolkit or from NVIDIA's wheels. What is built with them also runs on CUDA 12.
set(cuda_roots ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda-13.0 /usr/local/cuda /opt/cuda)
find_package(Python 3.11 QUIET COMPONENTS Interpreter)
if(Python_FOUND)
  execute_process(COMMAND "${Python_EXECUTABLE}" -c "import sys; print(*(p + '/nvidia/cu13' for p in sys.path), sep=';')"
                  OUTPUT_VARIABLE wheel_roots OUTPUT_STRIP_TRAILING_WHITESPACE)
  list(APPEND cuda_roots ${wheel_roots})
endif()

function(require_cuda_13_0 accepted folder)
  file(STRINGS "${folder}/cuda.h" release REGEX "^#define CUDA_VERSION 1300[0-9]$")
  if(NOT release)
    set(${accepted} FALSE PARENT_SCOPE)
  endif()
endfunction()

function(missing_cuda_header header)
  message(FATAL_ERROR "${header} of CUDA 13.0 was not found. Set CUDA_HOME to that toolkit, or install the headers:\n"
                      "  pip install 'cuda-toolkit[cudart,crt,nvrtc,nvjitlink,nvvm,nvml,profiler]==13.0.*'")
endfunction()

# The wheels of a `pip install` are gone by the next one, though the build folder may be kept.
if(NOT EXISTS "${CUPOLA_CUDA_INCLUDE_DIR}")
  unset(CUPOLA_CUDA_INCLUDE_DIR CACHE)
endif()
find_path(CUPOLA_CUDA_INCLUDE_DIR cuda.h HINTS ${cuda_roots} PATH_SUFFIXES include VALIDATOR require_cuda_13_0)
if(NOT CUPOLA_CUDA_INCLUDE_DIR)
  missing_cuda_header(cuda.h)
endif()

# A toolkit may lack some of these, or keep them in another folder.
set(gathered "${PROJECT_BINARY_DIR}/cuda_include")
file(MAKE_DIRECTORY "${gathered}")
foreach(header cudaProfiler.h nvJitLink.h nvml.h nvrtc.h nvvm.h)
  if(NOT EXISTS "${CUPOLA_CUDA_INCLUDE_DIR}/${header}")
    unset(found)
    find_file(found ${header} HINTS ${cuda_roots} PATH_SUFFIXES include nvvm/include NO_CACHE)
    if(NOT found)
      missing_cuda_header(${header})
    endif()
    file(COPY_FILE "${found}" "${gathered}/${header}" ONLY_IF_DIFFERENT)
  endif()
endforeach()

add_library(cupola_cuda_headers INTERFACE)
target_include_directories(cupola_cuda_headers SYSTEM INTERFACE "$<BUILD_INTERFACE:${CUPOLA_CUDA_INCLUDE_DIR}>"
                                                                "$<BUILD_INTERFACE:${gathered}>")
