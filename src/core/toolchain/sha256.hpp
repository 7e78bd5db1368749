// SHA-256 (FIPS 180-4), for naming cache entries after their inputs.
#pragma once

#include <string>

namespace cupola {

/// The digest as 64 hexadecimal digits.
std::string sha256(std::string message);

}  // namespace cupola
