// What the environment and the driver can change.
#pragma once

#include <cstddef>

namespace cupola::cpu {

enum class Optimization { automatic, always, never };

/// CUPOLA_CPU_OPTIMIZE. Throws std::invalid_argument for an unknown word.
Optimization optimization_from_environment();

std::size_t heap_limit();
std::size_t stack_limit();

}  // namespace cupola::cpu
