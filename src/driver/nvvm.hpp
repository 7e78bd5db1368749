// libNVVM, opened at run time. A missing library or function throws LibraryNotFoundError.
//
//   CUPOLA_NVVM_CALL(function, ...)  throws NvvmError on failure
//   CUPOLA_NVVM_TRY(function, ...)   returns the status
#pragma once

#include <nvvm.h>

#include <cupola/error.hpp>

#include "driver/libraries.hpp"

#pragma GCC visibility push(default)
namespace cupola {

/// Throws NvvmError on failure, with the log of `program` if one is given.
void check(nvvmResult status, std::string_view call, nvvmProgram program = nullptr);

std::string program_log(nvvmProgram program);

}  // namespace cupola
#pragma GCC visibility pop

#define CUPOLA_NVVM_TRY(function, ...) CUPOLA_LIBRARY_FUNCTION(nvvm, function, #function)(__VA_ARGS__)
#define CUPOLA_NVVM_CALL(function, ...) ::cupola::check(CUPOLA_NVVM_TRY(function, __VA_ARGS__), #function)
