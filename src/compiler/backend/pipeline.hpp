// The optimiser: a short list of passes, chosen for GPU kernels and for compile time.
#pragma once

#include "compiler/backend/backend.hpp"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace cupola::compiler {

/// Optimises a module as far as the request's stage needs, and fills `assumed` and `written` of the result.
void optimize(llvm::Module& module, llvm::TargetMachine& machine, const BackendRequest& request, BackendResult& result);

}  // namespace cupola::compiler
