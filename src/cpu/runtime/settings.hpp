// What the driver can change.
#pragma once

#include <cstddef>

namespace cupola::cpu {

std::size_t heap_limit();
std::size_t stack_limit();

}  // namespace cupola::cpu
