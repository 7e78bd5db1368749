// nvJitLink assembles PTX as one unit of many. Each call then follows the ABI, even those to the assembler's own
// routines for division and square roots, and that can double a kernel's registers. It assembles LTO-IR as a whole
// program, so PTX is passed as the inline assembly of an otherwise empty module.
#pragma once

#include <cupola/object_code.hpp>

namespace cupola::jit {

/// Needs libNVVM. The detour takes about 5 ms.
ObjectCode wrap_in_ltoir(const ObjectCode& ptx, const std::string& arch);

}  // namespace cupola::jit
