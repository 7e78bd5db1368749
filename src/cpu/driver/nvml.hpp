// NVML's functions, for the CPU devices. As with a GPU, they do not start the driver.
#pragma once

#include <string_view>

namespace cupola::cpu::api {

/// Never null: a function that means nothing for the CPU device answers NVML_ERROR_NOT_SUPPORTED.
void* nvml_function(std::string_view symbol);

}  // namespace cupola::cpu::api
