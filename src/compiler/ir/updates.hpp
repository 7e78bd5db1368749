// The atomic updates that can be gathered before they are made.
#pragma once

#include "compiler/ir/kernel/kernel.hpp"

namespace cupola::compiler {

/// Whether nothing reads its result, and two such updates make one.
bool is_combinable(kernel::AtomicOp update);

/// The operand that changes no item.
mlir::Value neutral_operand(mlir::ImplicitLocOpBuilder& builder, kernel::AtomicOp update);

/// The operand that does what these two do.
mlir::Value combine_operands(mlir::ImplicitLocOpBuilder& builder, kernel::AtomicOp update, mlir::Value a,
                             mlir::Value b);

}  // namespace cupola::compiler
