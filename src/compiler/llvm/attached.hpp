// Functions that the MLIR only declares, with their code attached as LLVM's text. Numba's extensions generate these.
#pragma once

#include <string>
#include <vector>

namespace llvm {
class Module;
}

namespace cupola::compiler {

/// The attribute of an `llvm.func` that holds the texts.
inline constexpr char attached_attribute[] = "cupola.llvm";

/// The modules that define `symbol` and what it calls.
struct Attached {
  std::string symbol;
  std::vector<std::string> modules;
};

/// Puts the code in the place of each call. What it allocates on the stack lasts as long as the caller's frame, as
/// extensions expect. Throws std::runtime_error for a text that is not valid.
void splice(llvm::Module& module, const Attached& function);

}  // namespace cupola::compiler
