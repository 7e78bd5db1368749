// NVRTC, opened at run time. A missing library or function throws LibraryNotFoundError.
//
//   CUPOLA_NVRTC_CALL(function, ...)  throws NvrtcError on failure
//   CUPOLA_NVRTC_TRY(function, ...)   returns the status
#pragma once

#include <nvrtc.h>

#include <cupola/error.hpp>

#include "driver/libraries.hpp"

#pragma GCC visibility push(default)
namespace cupola {

/// Throws NvrtcError on failure, with the log of `program` if one is given.
void check(nvrtcResult status, std::string_view call, nvrtcProgram program = nullptr);

std::string program_log(nvrtcProgram program);

}  // namespace cupola
#pragma GCC visibility pop

#define CUPOLA_NVRTC_TRY(function, ...) CUPOLA_LIBRARY_FUNCTION(nvrtc, function, #function)(__VA_ARGS__)
#define CUPOLA_NVRTC_CALL(function, ...) ::cupola::check(CUPOLA_NVRTC_TRY(function, __VA_ARGS__), #function)
