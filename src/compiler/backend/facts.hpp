// What a launch knows and the kernel's source does not. The backend specialises code on it.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace cupola::compiler {

/// Extents, integer arguments and thread counts below this are small: the sum of two still fits in an int32.
inline constexpr std::uint64_t small_limit = std::uint64_t{1} << 30;
/// The bits that no small number has.
inline constexpr std::uint64_t large_bits = ~(small_limit - 1);

/// A small grid stays this far below `small_limit`, so that a thread's index is seen to be small from its terms alone.
inline constexpr std::uint64_t largest_block = 1024;

/// The reach of an array stops this short of 2^31, so that a constant can be taken out of an index without overflow.
inline constexpr std::uint64_t reach_margin = std::uint64_t{1} << 22;

/// The size of the widest memory access, and so the greatest alignment worth knowing.
inline constexpr std::uint64_t wide_access = 16;

/// States that `(parameter & mask) == bits`, which covers alignment, smallness and exact values alike.
struct KnownBits {
  std::uint32_t parameter = 0;
  std::uint32_t size = 8;  ///< Of the parameter, in bytes.
  std::uint64_t mask = 0;
  std::uint64_t bits = 0;

  bool exact() const { return mask == ~std::uint64_t{0}; }
  bool small() const { return (mask & ~bits & large_bits) == large_bits; }
};

/// How far an array's items lie from its data pointer.
enum class Reach : std::uint8_t {
  unbounded,
  items32,  ///< Fewer than 2^31 items away.
  bytes32,  ///< Fewer than 2^31 bytes away.
};

/// One step of a formula in postfix order, whose terms are sizes of the launch. No term counts for less than 1.
struct BoundStep {
  enum class Kind : std::uint8_t {
    constant,
    parameter32,
    parameter64,
    blocks,
    block_size,
    sum,
    product,
    shift,
    greater,
  } kind = Kind::constant;
  std::uint32_t operand = 0;  ///< The constant, the parameter's index, or the axis.
};

/// No formula nests deeper.
inline constexpr unsigned deepest_bound = 12;

/// The default value states nothing, and gives the general version of a kernel.
struct Facts {
  std::vector<KnownBits> parameters;
  std::vector<Reach> reach;  ///< One for each of `Lowered::arrays`, or none at all.
  bool small_grid = false;   ///< No axis of the grid has more than `small_limit - largest_block` threads.
  /// Bit i is clear when array i shares no memory with another argument. Bit 63 stands for all further arrays.
  std::uint64_t overlapping = ~std::uint64_t{0};
  /// Allows the guess that some products are small. The backend answers with `guessed_bound`.
  bool may_guess = false;
  std::vector<BoundStep> guessed_bound;  ///< If there is one, it is below `small_limit`.
  // The shape of the launch, with 0 for a size that is not known.
  std::array<unsigned, 3> grid = {};
  std::array<unsigned, 3> block = {};

  bool knows_grid() const { return grid[0] != 0 && grid[1] != 0 && grid[2] != 0; }
};

/// The bit of an array in `Facts::overlapping` and like masks.
constexpr std::uint64_t array_bit(std::size_t array) { return std::uint64_t{1} << (array < 63 ? array : 63); }

}  // namespace cupola::compiler
