// NVML, opened at run time and initialised on first use. It is independent of CUDA, which it never starts.
//
//   CUPOLA_NVML_CALL(function, ...)  throws NvmlError on failure
//   CUPOLA_NVML_TRY(function, ...)   returns the status; throws only if the library or the function is missing
#pragma once

#include <nvml.h>

#include <cupola/error.hpp>

namespace cupola {

/// Throws NvmlError.
void* nvml_function(const char* symbol);

void check(nvmlReturn_t status, std::string_view call);

}  // namespace cupola

// nvml.h maps many names to versioned symbols, so the symbol is spelt after that expansion.
#define CUPOLA_NVML_SYMBOL(function) #function
#define CUPOLA_NVML_TRY(function, ...)                                                \
  ([] {                                                                               \
    static void* const found = ::cupola::nvml_function(CUPOLA_NVML_SYMBOL(function)); \
    return reinterpret_cast<decltype(&::function)>(found);                            \
  }()(__VA_ARGS__))
#define CUPOLA_NVML_CALL(function, ...) ::cupola::check(CUPOLA_NVML_TRY(function, __VA_ARGS__), #function)
