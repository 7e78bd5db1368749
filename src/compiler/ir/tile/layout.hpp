// Where the elements of a tile lie: in the threads' registers, or in shared memory.
#pragma once

#include <bit>

#include "compiler/ir/tile/tile.hpp"

namespace cupola::compiler::tile {

/// Some bits of an element's number, by their places in it.
using Bits = llvm::SmallVector<int, 12>;
using Mask = std::uint32_t;

inline constexpr int no_bit = -1;
inline constexpr unsigned lane_bits = 5;
/// The four warps that run a `wgmma` together.
inline constexpr unsigned group_bits = lane_bits + 2;

constexpr Mask mask_of(int bit) { return bit == no_bit ? 0 : Mask{1} << bit; }
constexpr Mask mask_of(unsigned first, unsigned count) { return ((Mask{1} << count) - 1) << first; }
Mask mask_of(llvm::ArrayRef<int> bits);
/// From the lowest up.
Bits bits_in(Mask mask);

/// The bits of `number` that `mask` has, moved together. `deposit` moves them back.
Mask compress(Mask number, Mask mask);
Mask deposit(Mask number, Mask mask);
/// Every number that has no bits but those of `mask`, in order.
llvm::SmallVector<Mask> numbers_in(Mask mask);

/// A linear map from a thread's number and one of its registers to an element's number.
struct Layout {
  unsigned bits = 0;  ///< Of an element's number.
  /// The bit that each bit of a thread's number gives. Threads that differ only where it is `no_bit` hold copies.
  /// The element's other bits count the registers.
  Bits threads;

  static Layout of(mlir::Value tile);
  /// Takes the bits in `order`: up to `vector` for registers, then those of the lanes, and the last for the warps.
  static Layout spread(llvm::ArrayRef<int> order, unsigned vector, unsigned warp_bits);
  mlir::Type type(mlir::Type element) const;

  Mask lanes() const { return mask_of(llvm::ArrayRef(threads).take_front(lane_bits)); }
  Mask warps() const { return mask_of(llvm::ArrayRef(threads).drop_front(lane_bits)); }
  Mask registers() const { return mask_of(0, bits) & ~mask_of(threads); }
  /// The bits of a thread's number that make no difference.
  Mask copies() const;
  /// The bit of a thread's number that gives this one.
  unsigned thread_bit(int bit) const { return llvm::find(threads, bit) - threads.begin(); }

  /// Of the tile that lacks these bits.
  Layout without(Mask removed) const;
  /// Of the source of an `arrange` whose result has this one, and the other way round.
  Layout before(llvm::ArrayRef<int> arrangement) const;
  Layout after(llvm::ArrayRef<int> arrangement) const;

  bool operator==(const Layout&) const = default;
};

/// What each bit of an element's number adds to its offset in bytes, before the swizzle.
llvm::SmallVector<Mask> strides_in(BufferType buffer);
/// The bits, from the one that changes the position least.
Bits order_in(BufferType buffer);
unsigned alignment_of(BufferType buffer);
/// A multiple of its alignment.
unsigned size_of(BufferType buffer);

}  // namespace cupola::compiler::tile
