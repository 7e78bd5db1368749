// What src/driver knows about the entries of the function table.
#pragma once

#include <string_view>

#include "driver/driver.hpp"

namespace cupola::driver {

/// The release that brought the function which cuda.h calls `name`, if the driver lacks it; else 0.
int version_needed(std::string_view name);

/// A function with the signature of `entry`, made of the calls of an older driver, or null.
void* emulation(Entry entry);

}  // namespace cupola::driver
