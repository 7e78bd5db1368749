// The steps from MLIR to loadable code, each on its own. None needs a device.
#pragma once

#include <cupola/object_code.hpp>
#include <stdexcept>

#include "compiler/backend/backend.hpp"

namespace cupola::jit {

/// The backend rejected the MLIR. Short of a bug, that means MLIR from a user's intrinsic, or an operation that the
/// target lacks.
struct BackendError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Opens the LLVM library if need be.
compiler::BackendResult run_backend(const compiler::Lowered& lowered, const compiler::BackendOptions& options,
                                    const compiler::Facts& facts, compiler::Stage stage);

ObjectCode compile_to_ltoir(const compiler::Lowered& lowered, const compiler::BackendOptions& options,
                            const compiler::Facts& facts);

/// Assembles and links the inputs into a cubin.
ObjectCode assemble(const std::vector<ObjectCode>& inputs, const compiler::BackendOptions& options);

/// What the assembler reports about a kernel.
struct Resources {
  unsigned registers = 0;
  unsigned spill_stores = 0;  ///< In bytes.
  unsigned spill_loads = 0;
};

Resources measure_resources(const std::vector<ObjectCode>& inputs, const compiler::BackendOptions& options);

/// Changes whenever a library that takes part in compiling does. It opens none of them.
const std::string& toolchain_identity();

}  // namespace cupola::jit
