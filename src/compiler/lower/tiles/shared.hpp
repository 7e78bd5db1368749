// Moving tiles between registers and shared memory.
#pragma once

#include "compiler/lower/tiles/emitter.hpp"

namespace cupola::compiler::tile {

/// A tile in shared memory. An element's offset in bytes is the exclusive or of a term for each bit of its number.
struct Placement {
  /// Of a buffer that has been lowered.
  static Placement of(Emitter& emitter, mlir::Value buffer);

  Mask offset_of(Mask element) const;
  /// The part whose elements have the bits `at` within `bits`.
  Placement part(Mask bits, Mask at) const;

  mlir::Value start;
  mlir::Type element;
  llvm::SmallVector<Mask> terms;
  // Two more terms for all elements: a constant, and perhaps a value that has no bits but `moves`.
  Mask fixed = 0;
  mlir::Value moved;
  Mask moves = 0;
};

/// Finds the addresses that a thread uses, with one addition for each that an instruction's own offset does not cover.
class SharedAddresses {
 public:
  /// `terms` are those of the thread's number.
  SharedAddresses(Emitter& emitter, const Placement& placement, llvm::ArrayRef<Mask> terms);
  SharedAddresses(Emitter& emitter, const Placement& placement, const Layout& layout);

  /// The operand for an element of the thread's.
  std::string of(Mask element, Assembly& assembly);

 private:
  Emitter& emitter_;
  const Placement& placement_;
  mlir::Value own_;
  Mask varying_;
  llvm::SmallDenseMap<Mask, mlir::Value> sums_;
};

/// Of threads that hold copies, only those that have none of the bits `silent` write.
void write_tile(Emitter& emitter, const Placement& placement, const Layout& layout, mlir::ValueRange registers,
                Mask silent);
/// Elements that differ in the bits `first` come in neighbouring registers, in that order, where that is free.
Registers read_tile(Emitter& emitter, const Placement& placement, const Layout& layout, llvm::ArrayRef<int> first = {});

/// Carries out an operation's `Exchange`. The tiles stay as they are if it has none.
void exchange_tiles(Emitter& emitter, mlir::Operation* op, llvm::MutableArrayRef<Registers> tiles);

}  // namespace cupola::compiler::tile
