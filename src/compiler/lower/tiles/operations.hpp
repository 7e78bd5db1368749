// One thread's part of each operation on tiles, by the file that has it. Each defines the operation's results.
#pragma once

#include <map>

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
/// Any operation that has `Elements`.
void lower_elements(Emitter& emitter, mlir::Operation* op);

// products.cpp

void lower(Emitter& emitter, ProductOp op);
void lower(Emitter& emitter, AwaitProductsOp op);
void lower(Emitter& emitter, TurnOp op);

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
  unsigned extra_warps = 0;

 private:
  struct Ring {
    unsigned slots = 0, barriers = 0;
    unsigned bytes = 0;  ///< That one slot gets, with those of the rings that follow this one.
    bool is_read = false;
    mlir::Value next, phase, oldest;  ///< Pointers to an i32 each.
    mlir::Value slot;                 ///< Of the fetch that was lowered last.
  };

  /// Each slot has one barrier that says it is full, and one that says it is empty.
  mlir::Value barrier_of(const Ring& ring, mlir::Value slot, bool is_full);
  void wait(mlir::Value barrier, mlir::Value phase);
  /// Gives the variable's slot, and moves it on.
  mlir::Value take(const Ring& ring, mlir::Value variable);
  /// Waits for the next slot to be full, or to be empty and then announces its bytes.
  void begin_round(Ring& ring, bool issues);
  void request(FetchOp op, mlir::Value buffer, mlir::Value full);
  /// The ring whose barriers serve a fetch.
  Ring& ring_of(FetchOp op) { return std::prev(rings_.upper_bound(op.getRing()))->second; }

  Emitter& emitter_;
  std::map<unsigned, Ring> rings_;  ///< But for those that follow another.
  std::map<unsigned, mlir::Value> maps_;
};

}  // namespace cupola::compiler::tile
