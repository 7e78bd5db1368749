// What the PTX and the MLIR that users write have for instructions. Comments, names and other strings are left out.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cupola::compiler {

/// The opcode of each statement, with its modifiers.
std::vector<std::string> ptx_instructions(std::string_view ptx);

/// The NVVM operations and intrinsics, without that prefix, and the instructions of any inline PTX. It reads
/// LLVM's own text too.
std::vector<std::string> mlir_instructions(std::string_view mlir);

/// Whether only the very architecture that it was made for has the instruction, as "sm_90a" says.
bool is_architecture_specific(std::string_view instruction);

}  // namespace cupola::compiler
