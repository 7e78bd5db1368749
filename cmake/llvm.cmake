# LLVM and MLIR 22 as static archives: the target `cupola_llvm_archives`.
# MLIR's own CMake targets pull in the shared libLLVM, so the archives are named here.
find_program(CUPOLA_LLVM_CONFIG NAMES llvm-config-22 llvm-config REQUIRED)

function(llvm_config result)
  execute_process(COMMAND "${CUPOLA_LLVM_CONFIG}" ${ARGN} OUTPUT_VARIABLE text OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(text UNIX_COMMAND "${text}")
  set(${result} ${text} PARENT_SCOPE)
endfunction()

llvm_config(llvm_include --includedir)
llvm_config(llvm_lib --libdir)
llvm_config(llvm_archives --link-static --libfiles nvptx native orcjit passes irreader linker bitwriter frontendopenmp)
file(GLOB mlir_archives "${llvm_lib}/libMLIR*.a")

add_library(cupola_llvm_archives INTERFACE)
target_include_directories(cupola_llvm_archives SYSTEM INTERFACE "${llvm_include}")
target_link_libraries(cupola_llvm_archives INTERFACE ${mlir_archives} ${llvm_archives} z zstd ${CMAKE_DL_LIBS})
# Other packages bring their own LLVM into the process, so ours stays hidden.
target_link_options(cupola_llvm_archives INTERFACE LINKER:--exclude-libs,ALL LINKER:--icf=all LINKER:--no-undefined)
