// What a kernel does to memory: which arrays it reads, writes and updates atomically.
#pragma once

#include <vector>

#include "compiler/analysis/origins.hpp"

namespace llvm {
class LLVMContext;
}

namespace cupola::compiler {

struct Access {
  enum class Effect : std::uint8_t { read, write, update };

  mlir::Operation* op;  ///< A `kernel::ItemOp`, unless it goes through a bare pointer.
  Effect effect;
  Origin origin;
  bool is_plain;  ///< A load or a store that is neither volatile nor atomic.
};

struct Accesses {
  std::vector<Access> all;  ///< Those of the kernel itself, without the functions that it calls.
  // The array arguments, by `array_bit`. Accesses of unknown origin are left out.
  std::uint64_t read = 0, written = 0, updated = 0;
  /// The kernel writes nowhere but to known places, and does not wait for data from elsewhere.
  bool is_self_contained = true;
  bool has_loops = false;
};

/// Every other function of the module is taken to be called. `context` is for asking LLVM about its intrinsics.
Accesses find_accesses(mlir::FunctionOpInterface kernel, llvm::ArrayRef<ArrayParameter> arrays,
                       llvm::LLVMContext& context);

}  // namespace cupola::compiler
