// Matrices that are spread over the lanes of a warp, as the tensor cores take them.
#pragma once

#include "cpu/runtime/abi.hpp"

namespace cupola::cpu {

/// The floats are in the order of Format.
enum class Element : std::uint8_t { f16, bf16, tf32, f32, f64, e4m3, e5m2, s32, s8, s4, u8, u4, b1 };

constexpr unsigned bits_of(Element element) {
  constexpr unsigned bits[] = {16, 16, 32, 32, 64, 8, 8, 32, 8, 4, 8, 4, 1};
  return bits[static_cast<int>(element)];
}

/// One layout serves every operand, with B transposed. The matrix is cut into tiles of 8 rows, which are counted
/// downwards first. In each, four lanes share a row, and each of them has a run of neighbouring elements.
struct Fragment {
  Element element;
  unsigned rows;
  unsigned columns;
  unsigned run;

  static constexpr Fragment factor(Element element, unsigned rows, unsigned columns) {
    return {element, rows, columns, bits_of(element) == 64 ? 1 : 32 / bits_of(element)};
  }
  static constexpr Fragment sum(Element element, unsigned rows, unsigned columns) {
    return {element, rows, columns, 2};
  }

  /// The elements of one lane.
  unsigned size() const { return rows * columns / warp_size; }
  unsigned row(unsigned index, unsigned lane = 0) const { return index / run % (rows / 8) * 8 + lane / 4; }
  unsigned column(unsigned index, unsigned lane = 0) const {
    return (index / run / (rows / 8) * 4 + lane % 4) * run + index % run;
  }
};

/// D = A B + C, in one word.
struct Product {
  enum class Mode : std::uint8_t { plain, saturating, exclusive_or };
  std::uint8_t m = 0;
  std::uint8_t n = 0;
  std::uint8_t quarter_k = 0;
  Element a{}, b{}, c{}, d{};
  Mode mode = Mode::plain;

  Fragment left() const { return Fragment::factor(a, m, 4 * quarter_k); }
  Fragment right() const { return Fragment::factor(b, n, 4 * quarter_k); }
  Fragment addend() const { return Fragment::sum(c, m, n); }
  Fragment result() const { return Fragment::sum(d, m, n); }
};

/// A movement of 8 by 8 matrices of 16-bit elements from `a` to `d`, in one word.
struct Rearrangement {
  /// In rows, eight lanes hold each matrix.
  enum class Kind : std::uint8_t { from_rows, to_rows, in_place };
  Kind kind = Kind::from_rows;
  bool transposes = false;
  std::uint16_t unused = 0;
  std::uint32_t matrices = 1;
};

/// The registers of one lane, to which its ThreadState::value points.
struct MatrixOperands {
  using Bytes = std::array<std::byte, 64>;
  Bytes a, b, c, d;
};

inline constexpr unsigned group_size = 4 * warp_size;
inline constexpr unsigned group_rows = 64;
inline constexpr unsigned group_depth_bits = 256;  ///< Of a row of A or a column of B.

/// D = A B + D by a warpgroup, in one word. Each warp has 16 rows of D, and of an A that is in registers.
struct GroupProduct {
  /// In shared memory, K is the contiguous axis unless the matrix is transposed.
  enum class Source : std::uint8_t { shared, transposed, registers };
  std::uint8_t eighth_n = 0;
  Element a{}, b{}, d{};
  Source left = Source::shared, right = Source::shared;
  bool saturates = false;
  bool negates = false;

  unsigned columns() const { return 8U * eighth_n; }
  unsigned depth() const { return group_depth_bits / bits_of(a); }
  Fragment held() const { return Fragment::factor(a, 16, depth()); }
  Fragment result() const { return Fragment::sum(d, 16, columns()); }
};

/// What one thread brings to that.
struct GroupOperands {
  Word left, right;  ///< Descriptors.
  Word adds;         ///< 0 if D starts as zeros.
  std::array<std::byte, 16> a;
  std::array<std::byte, 512> d;
};

using WarpOperands = std::array<MatrixOperands*, warp_size>;
void multiply(const Product& product, const WarpOperands& lanes);
/// `left` and `right` are dense copies of the factors that lie in shared memory.
void multiply(const GroupProduct& product, const std::byte* left, const std::byte* right,
              const std::array<GroupOperands*, group_size>& threads);
void rearrange(const Rearrangement& rearrangement, const WarpOperands& lanes);

}  // namespace cupola::cpu
