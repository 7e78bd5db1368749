// A builder for one thread's part of the operations on tiles.
#pragma once

#include <mlir/Dialect/Arith/IR/Arith.h>

#include "compiler/ir/arithmetic.hpp"
#include "compiler/transforms/tiles/passes.hpp"

namespace cupola::compiler::tile {

/// A thread's elements of a tile, in the order of their numbers. For a buffer, its address.
using Registers = llvm::SmallVector<mlir::Value, 4>;

/// The operands of some PTX, which are named as they are added.
class Assembly {
 public:
  /// A result, which starts as `initial` if that is a value. All come before the first `input`.
  std::string output(mlir::Type type, mlir::Value initial = {});
  std::string input(mlir::Value value);
  /// As a vector of PTX, in braces.
  std::string outputs(mlir::Type type, unsigned count, mlir::ValueRange initial = {});
  std::string inputs(mlir::ValueRange values);
  /// What makes an instruction depend on a truth value, if that is not null.
  std::string guard(mlir::Value condition);

 private:
  friend class Emitter;

  llvm::SmallVector<mlir::Type> results_;
  Registers inputs_, initial_;
};

class Emitter : public Arithmetic {
 public:
  /// Starts at the top of the kernel, with what all parts of it need.
  explicit Emitter(const Tiling& tiling);

  mlir::Value small(std::int64_t number) { return constant(getI32Type(), number); }
  /// The number with these bits.
  mlir::Value constant(mlir::Type type, std::int64_t bits);
  mlir::Value bit_and(mlir::Value a, Mask b) { return createOrFold<mlir::arith::AndIOp>(a, small(b)); }
  mlir::Value bit_xor(mlir::Value a, mlir::Value b) { return createOrFold<mlir::arith::XOrIOp>(a, b); }
  mlir::Value is_set(mlir::Value number, Mask bits) { return compare(Test::ne, bit_and(number, bits), small(0)); }
  /// Both, where null stands for true.
  mlir::Value conjoin(mlir::Value a, mlir::Value b) { return a && b ? both(a, b) : a ? a : b; }
  mlir::Value reinterpret(mlir::Value value, mlir::Type type);

  /// The exclusive or of `terms[i]`, for each bit i that an i32 has.
  mlir::Value map_bits(mlir::Value number, llvm::ArrayRef<Mask> terms);
  /// The same for the thread's number.
  mlir::Value map_thread(llvm::ArrayRef<Mask> terms);
  /// `term` of the element in the thread's first register. It has to be linear.
  mlir::Value map_element(const Layout& layout, llvm::function_ref<Mask(Mask)> term);
  /// Whether the thread's number has none of these bits. Null for no bits.
  mlir::Value is_first(Mask bits);

  Registers run(const Assembly& operands, const std::string& text);
  void run(const std::string& text) { run(Assembly(), text); }
  /// Waits for all the warps that hold tiles.
  void barrier();
  mlir::Value shuffle(mlir::Value value, kernel::Source source, mlir::Value lane);

  /// The type of the registers in which so many bytes of such elements travel.
  mlir::Type word_for(mlir::Type element, unsigned count);
  Registers pack(mlir::ValueRange elements);
  Registers unpack(mlir::ValueRange words, mlir::Type element, unsigned count);
  /// The end of an instruction that moves so many elements, such as ".v4.b32".
  std::string width_of(mlir::Type element, unsigned count);

  const Registers& registers_of(mlir::Value tile) const { return tiles_.find(tile)->second; }
  void define(mlir::Value tile, Registers registers) { tiles_[tile] = std::move(registers); }
  /// The address of the shared memory that an operation has been given.
  mlir::Value shared_memory(unsigned offset) { return add(shared_, small(offset)); }

  const Tiling& tiling;
  mlir::SymbolTable symbols;
  /// The warp's number comes through a shuffle, by which the assembler knows that all its lanes agree.
  mlir::Value thread, warp;
  const bool is_specialized, uses_wgmma;

 private:
  mlir::Value pack_word(mlir::ValueRange elements);

  mlir::Value shared_;
  llvm::DenseMap<mlir::Value, Registers> tiles_;
  llvm::DenseMap<std::pair<mlir::Type, std::int64_t>, mlir::Value> constants_;
  llvm::DenseMap<mlir::Value, std::pair<mlir::Value, Registers>> unpacked_;  ///< A word and its elements, by the first.
};

}  // namespace cupola::compiler::tile
