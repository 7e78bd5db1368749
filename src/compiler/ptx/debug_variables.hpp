#pragma once

namespace llvm {
class Function;
}  // namespace llvm

namespace cupola::compiler {

/// In code that is not optimised, gives each variable of the debug information a place in local memory, where cuda-gdb
/// finds it at any line, as it does those of `nvcc -G`.
void store_variables(llvm::Function& function);

}  // namespace cupola::compiler
