// One thread's part of each operation on tiles, by the file that has it. Each defines the operation's results.
#pragma once

#include "compiler/lower/tiles/emitter.hpp"

namespace cupola::compiler::tile {

// values.cpp

void lower_elementwise(Emitter& emitter, mlir::Operation* op);
void lower(Emitter& emitter, IotaOp op);
void lower(Emitter& emitter, ArrangeOp op);
void lower(Emitter& emitter, ExtractOp op);
void lower(Emitter& emitter, ReduceOp op);
void lower(Emitter& emitter, ScanOp op);

// arrays.cpp

void lower(Emitter& emitter, LoadOp op);
void lower(Emitter& emitter, StoreOp op);
void lower(Emitter& emitter, CopyOp op);
/// A gather, a scatter, an atomic update or a swap.
void lower_elements(Emitter& emitter, mlir::Operation* op);

// products.cpp

void lower(Emitter& emitter, ProductOp op);
void lower(Emitter& emitter, AwaitProductsOp op);

// rings.cpp

/// The rings of a kernel, with the variables that say how far each thread has got in them.
class Rings {
 public:
  /// Adds the tensor maps to the kernel's parameters and to its plan.
  explicit Rings(Emitter& emitter);

  void lower(PartWarpsOp op);
  void lower(EnterRoleOp op);
  void lower(FetchOp op);
  void lower(ReleaseOp op);

  /// How many warps the block has besides those that hold tiles.
  unsigned extra_warps() const;

 private:
  struct Ring {
    unsigned slots, barriers;
    mlir::Value map;
    mlir::Value next, phase, oldest;  ///< Pointers to an i32 each.
  };

  /// Each slot has one barrier that says it is full, and one that says it is empty.
  mlir::Value barrier_of(const Ring& ring, mlir::Value slot, bool is_full);
  void wait(mlir::Value barrier, mlir::Value phase);
  /// Gives the variable's slot, and moves it on.
  mlir::Value take(const Ring& ring, mlir::Value variable);
  void request(FetchOp op, const Ring& ring, mlir::Value buffer, mlir::Value full);

  Emitter& emitter_;
  llvm::SmallVector<Ring> rings_;
};

}  // namespace cupola::compiler::tile
