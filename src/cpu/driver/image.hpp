// Finds the PTX in whatever a program hands to the loader.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cupola::cpu::api {

/// The bytes of an image that comes without a size.
std::string_view measure_image(const void* image);

/// The PTX units in PTX text, a cubin, a fatbin, a host object or an archive. Fails if there are none.
std::vector<std::string> ptx_in(std::string_view image);

std::string read_file(const char* path);

}  // namespace cupola::cpu::api
