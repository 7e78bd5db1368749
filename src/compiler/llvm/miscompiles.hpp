#pragma once

namespace llvm {
class Module;
}

namespace cupola::compiler {

/// Respells the operations that the code generator or the assembler would get wrong. No simplifying pass may follow.
void avoid_miscompiles(llvm::Module& module);

}  // namespace cupola::compiler
