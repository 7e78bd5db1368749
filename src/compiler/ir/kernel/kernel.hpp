// The kernel dialect in C++. kernel.td defines it.
#pragma once

#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/Dialect/LLVMIR/LLVMTypes.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/OpImplementation.h>
#include <mlir/Interfaces/ControlFlowInterfaces.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

namespace cupola::compiler::kernel {

inline constexpr char lends_memory_attribute[] = "kernel.lends_memory";
inline constexpr char alias_scopes_attribute[] = "alias_scopes";
inline constexpr char noalias_scopes_attribute[] = "noalias_scopes";
/// On a load whose item no thread of the launch changes.
inline constexpr char constant_attribute[] = "kernel.constant";
/// On each access to an array argument that the launch changes.
inline constexpr char visible_attribute[] = "kernel.visible";
/// On the `scf.execute_region` that is one logical thread.
inline constexpr char thread_attribute[] = "kernel.thread";

/// What `floor_div` and `floor_mod` give.
std::int64_t floor_quotient(std::int64_t dividend, std::int64_t divisor);
std::int64_t floor_remainder(std::int64_t dividend, std::int64_t divisor);

mlir::LogicalResult verify_item(mlir::Operation* op);

}  // namespace cupola::compiler::kernel

// clang-format off
#include "kernel/dialect.hpp.inc"
#include "kernel/enums.hpp.inc"
#include "kernel/interfaces.hpp.inc"
#define GET_TYPEDEF_CLASSES
#include "kernel/types.hpp.inc"
#define GET_OP_CLASSES
#include "kernel/operations.hpp.inc"
// clang-format on

namespace cupola::compiler::kernel {

/// The view that an operation names an item of.
inline ViewOp view_of(ItemOp item) { return item.getArray().getDefiningOp<ViewOp>(); }

}  // namespace cupola::compiler::kernel
