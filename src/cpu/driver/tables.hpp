// Facts about the driver's API that no entry point holds.
#pragma once

#include <cuda.h>

#include <string_view>

namespace cupola::cpu::api {

struct ErrorText {
  CUresult code;
  const char* name;
  const char* description;
};

/// Null for a number that is no error code.
const ErrorText* error_text(CUresult code);

/// The release that brought `function`, or zero if the driver has none of that name.
int first_release_with(std::string_view function);

}  // namespace cupola::cpu::api
