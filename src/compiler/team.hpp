// The answers of `kernel.team`.
#pragma once

#include <cstdint>

namespace cupola::compiler {

enum class Team : std::uint8_t { alone, shares, done };

}  // namespace cupola::compiler
