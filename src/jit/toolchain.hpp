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

/// A tile kernel was not compiled. The refusal has the message, and a place if there is one.
struct TileFailure : BackendError {
  enum class Kind : std::uint8_t { refused, failed, timed_out };

  TileFailure(Kind kind, compiler::Refusal refusal)
      : BackendError(refusal.reason), kind(kind), refusal(std::move(refusal)) {}

  Kind kind;
  compiler::Refusal refusal;
};

/// Opens the LLVM library if need be.
compiler::BackendResult run_backend(const compiler::Lowered& lowered, const compiler::BackendOptions& options,
                                    const compiler::Facts& facts, compiler::Stage stage);

ObjectCode compile_to_ltoir(const compiler::Lowered& lowered, const compiler::BackendOptions& options,
                            const compiler::Facts& facts);

/// A function's own PTX or LTO-IR, before linking.
struct Unit {
  ObjectCode code;
  compiler::Assembling assembling = compiler::Assembling::usual;
};

/// Its version covers the instructions that users wrote too, if the assembler is there to tell.
Unit compile_to_ptx(const compiler::Lowered& lowered, const compiler::BackendOptions& options,
                    const compiler::Facts& facts);

/// Whether the installed toolkit has a target such as "sm_90".
bool can_assemble_for(const std::string& arch);

/// Assembles and links into a cubin. The unit's PTX version is raised where the assembler asks for that.
ObjectCode assemble(Unit& unit, const std::vector<ObjectCode>& links, const compiler::BackendOptions& options);

/// What the assembler reports about a kernel.
struct Resources {
  unsigned registers = 0;
  unsigned spill_stores = 0;  ///< In bytes.
  unsigned spill_loads = 0;
};

Resources measure_resources(Unit unit, const std::vector<ObjectCode>& links, const compiler::BackendOptions& options);

/// Changes whenever a library that takes part in compiling does. It opens none of them.
const std::string& toolchain_identity();

}  // namespace cupola::jit
