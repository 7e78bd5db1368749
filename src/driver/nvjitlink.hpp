// nvJitLink, opened at run time. A missing library or function throws LibraryNotFoundError.
//
//   CUPOLA_NVJITLINK_CALL(function, ...)  throws LinkError on failure
//   CUPOLA_NVJITLINK_TRY(function, ...)   returns the status
#pragma once

#include <nvJitLink.h>

#include <cupola/error.hpp>

#include "driver/libraries.hpp"

#pragma GCC visibility push(default)
namespace cupola {

/// Throws LinkError on failure, with the log of `linker` if one is given.
void check(nvJitLinkResult status, std::string_view call, nvJitLinkHandle linker = nullptr);

std::string error_log(nvJitLinkHandle linker);
std::string info_log(nvJitLinkHandle linker);

}  // namespace cupola
#pragma GCC visibility pop

#define CUPOLA_NVJITLINK_TRY(function, ...) CUPOLA_LIBRARY_FUNCTION(nvjitlink, function, #function)(__VA_ARGS__)
#define CUPOLA_NVJITLINK_CALL(function, ...) ::cupola::check(CUPOLA_NVJITLINK_TRY(function, __VA_ARGS__), #function)
