# LLVM and MLIR 22 as static archives: the target `cupola_llvm_archives`, and TableGen for dialects.
# MLIR's own CMake targets pull in the shared libLLVM, so the archives are named here.
include(CheckLinkerFlag)

function(missing_llvm what)
  message(FATAL_ERROR "${what} was not found. Install the build's prerequisites with one of:\n"
                      "  sudo apt-get install libmlir-22-dev mlir-22-tools llvm-22-dev clang-22 lld-22 zlib1g-dev libzstd-dev\n"
                      "  conda install -c conda-forge mlir=22 llvmdev=22 cxx-compiler zlib zstd-static")
endfunction()

function(require_llvm_22 accepted program)
  execute_process(COMMAND "${program}" --version OUTPUT_VARIABLE release)
  execute_process(COMMAND "${program}" --libdir OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT release MATCHES "^22\\." OR NOT EXISTS "${folder}/libMLIRIR.a")
    set(${accepted} FALSE PARENT_SCOPE)
  endif()
endfunction()

function(llvm_config result)
  execute_process(COMMAND "${CUPOLA_LLVM_CONFIG}" ${ARGN} OUTPUT_VARIABLE text OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(text UNIX_COMMAND "${text}")
  set(${result} ${text} PARENT_SCOPE)
endfunction()

find_program(CUPOLA_LLVM_CONFIG NAMES llvm-config-22 llvm-config NAMES_PER_DIR HINTS ENV CONDA_PREFIX
             PATH_SUFFIXES bin VALIDATOR require_llvm_22)
if(NOT CUPOLA_LLVM_CONFIG)
  missing_llvm("LLVM 22 with MLIR")
endif()
llvm_config(llvm_include --includedir)
llvm_config(llvm_lib --libdir)
llvm_config(llvm_bin --bindir)
find_program(CUPOLA_MLIR_TBLGEN mlir-tblgen PATHS "${llvm_bin}" NO_DEFAULT_PATH)
if(NOT CUPOLA_MLIR_TBLGEN)
  missing_llvm("mlir-tblgen")
endif()
llvm_config(llvm_archives --link-static --libfiles nvptx native orcjit passes irreader linker bitwriter frontendopenmp)
file(GLOB mlir_archives "${llvm_lib}/libMLIR*.a")
# zlib is on every Linux machine and zstd is not, so a wheel carries its own.
find_library(CUPOLA_ZSTD NAMES libzstd.a zstd HINTS "${llvm_lib}")
find_library(CUPOLA_ZLIB z HINTS "${llvm_lib}")
if(NOT CUPOLA_ZSTD OR NOT CUPOLA_ZLIB)
  missing_llvm("zlib or zstd")
endif()

add_library(cupola_llvm_archives INTERFACE)
target_include_directories(cupola_llvm_archives SYSTEM INTERFACE "${llvm_include}")
# The archives are in no order, so a linker that reads each only once must be told that they are a group.
target_link_libraries(cupola_llvm_archives INTERFACE "$<LINK_GROUP:RESCAN,${mlir_archives}>" ${llvm_archives}
                                                     "${CUPOLA_ZLIB}" "${CUPOLA_ZSTD}" ${CMAKE_DL_LIBS})
# Other packages bring their own LLVM into the process, so ours stays hidden.
# A program hides nothing, since it may have to export a sanitizer's allocator.
target_link_options(cupola_llvm_archives INTERFACE
                    "$<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>>:LINKER:--exclude-libs,ALL>")
if(NOT CUPOLA_SANITIZE)
  target_link_options(cupola_llvm_archives INTERFACE LINKER:--no-undefined)
endif()
check_linker_flag(CXX LINKER:--icf=all CUPOLA_LINKER_FOLDS_CODE)
if(CUPOLA_LINKER_FOLDS_CODE)
  target_link_options(cupola_llvm_archives INTERFACE LINKER:--icf=all)
endif()

# The few members of LLVM's support library that hash and decode text: the target `cupola_llvm_support`.
llvm_config(llvm_support --link-static --libfiles support)
add_library(cupola_llvm_support INTERFACE)
target_include_directories(cupola_llvm_support SYSTEM INTERFACE "${llvm_include}")
target_link_libraries(cupola_llvm_support INTERFACE ${llvm_support})
target_link_options(cupola_llvm_support INTERFACE LINKER:--exclude-libs,ALL)

# LLVM's standard pipeline, which the CPU device runs, names passes for OpenMP, coroutines and profiles, and some that
# are off by default. Its parser of pipelines names every pass. Leaving their code out of `target` keeps a
# release wheel under 30 MB.
function(cupola_drop_idle_passes target)
  target_sources(${target} PRIVATE src/support/skipped_pass.cpp)
  set(on_modules OpenMPOptPass CoroEarlyPass CoroCleanupPass
                 InstrProfilingLoweringPass MemProfUsePass PGOCtxProfFlatteningPass PGOCtxProfLoweringPass
                 PGOIndirectCallPromotion PGOInstrumentationGen PGOInstrumentationUse SampleProfileLoaderPass
                 SampleProfileProbePass
                 AttributorPass HotColdSplittingPass IROutlinerPass MergeFunctionsPass ModuleInlinerPass
                 PartialInlinerPass)
  set(on_call_graphs OpenMPOptCGSCCPass CoroSplitPass AttributorCGSCCPass)
  set(on_functions BoundsCheckingPass ControlHeightReductionPass GVNHoistPass GVNSinkPass IRCEPass IRNormalizerPass
                   LintPass LoopFusePass LowerMatrixIntrinsicsPass MemProfilerPass NewGVNPass ObjCARCOptPass
                   PlaceSafepointsPass SandboxVectorizerPass ScalarizerPass StructurizeCFGPass ThreadSanitizerPass)
  foreach(pass IN LISTS on_modules on_call_graphs on_functions)
    set(parameters RNS_13LazyCallGraph3SCCERNS_15AnalysisManagerIS2_JRS1_EEES5_RNS_17CGSCCUpdateResultE)
    if(pass IN_LIST on_modules)
      set(parameters RNS_6ModuleERNS_15AnalysisManagerIS1_JEEE)
    elseif(pass IN_LIST on_functions)
      set(parameters RNS_8FunctionERNS_15AnalysisManagerIS1_JEEE)
    endif()
    string(LENGTH ${pass} length)
    set(run _ZN4llvm${length}${pass}3runE${parameters})
    target_link_options(${target} PRIVATE LINKER:--wrap=${run},--defsym=__wrap_${run}=cupola_skip_pass)
  endforeach()
endfunction()

# Writes the C++ of src/compiler/ir/NAME/NAME.td, which `target` and its users include as "NAME/PART.hpp.inc".
function(cupola_dialect target name)
  set(source "${PROJECT_SOURCE_DIR}/src/compiler/ir/${name}/${name}.td")
  set(folder "${PROJECT_BINARY_DIR}/generated")
  file(MAKE_DIRECTORY "${folder}/${name}")
  set(parts dialect enums interfaces types operations)
  set(generators dialect enum op-interface typedef op)
  set(kinds decls defs)
  set(endings hpp cpp)
  foreach(part generator IN ZIP_LISTS parts generators)
    foreach(kind ending IN ZIP_LISTS kinds endings)
      set(output "${folder}/${name}/${part}.${ending}.inc")
      add_custom_command(OUTPUT "${output}" DEPENDS "${source}"
                         COMMAND "${CUPOLA_MLIR_TBLGEN}" --gen-${generator}-${kind} --write-if-changed
                                 -I "${llvm_include}" "${source}" -o "${output}")
      target_sources(${target} PRIVATE "${output}")
    endforeach()
  endforeach()
  target_include_directories(${target} SYSTEM PUBLIC "${folder}")
endfunction()
