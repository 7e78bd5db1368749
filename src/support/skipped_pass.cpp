// What the linker puts in place of those passes of LLVM that have nothing to do here (cmake/llvm.cmake).
#include <llvm/IR/Analysis.h>

namespace cupola {

/// It stands for any pass's `run`, whose arguments it ignores.
llvm::PreservedAnalyses skip_pass() asm("cupola_skip_pass");
llvm::PreservedAnalyses skip_pass() { return llvm::PreservedAnalyses::all(); }

}  // namespace cupola
