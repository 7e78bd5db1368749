// How the bits of a product's three tiles correspond, and how the instructions want them laid out.
#pragma once

#include "compiler/ir/tile/layout.hpp"

namespace cupola::compiler::tile {

/// The instruction that a product is made of.
enum class Unit : std::uint8_t {
  fma,
  small_mma,  ///< Of 8 rows: all that there is for f64 before sm_90.
  mma,
  wgmma,
};

inline constexpr llvm::StringLiteral unit_names[] = {"fma", "small_mma", "mma", "wgmma"};

/// These are for a product that `plan-products` has seen.
Unit unit_of(ProductOp product);
Layout sum_layout_of(ProductOp product);
/// Whether a thread of one instruction has sums in a second row, 8 further down.
inline bool has_two_rows(ProductOp product) { return unit_of(product) >= Unit::mma; }

/// The bits of the sum's columns, rows and batch.
struct SumBits {
  explicit SumBits(ProductOp product);

  Mask columns, rows, batch;
};

/// How many bits of k one instruction of `mma` or `wgmma` covers.
unsigned step_bits_of(Format format);
/// Tensor cores keep fewer bits of a sum of 8-bit floats, so these are summed for each product apart.
bool is_summed_apart(ProductOp product);
/// The bits of the columns that one `wgmma` covers.
Mask wgmma_columns_of(ProductOp product);

struct Factor {
  Factor(ProductOp product, bool is_right);

  /// Its element that goes into an element of the sum, for one k.
  Mask element_for(Mask in_sum, Mask k = 0) const;
  /// The layout in which each thread has what its instructions take.
  Layout layout() const;
  /// The bits that count a thread's elements for one instruction of a tensor core, in the order of its operands.
  Bits fragment_bits() const;

  ProductOp product;
  mlir::OpOperand& use;
  Format format;
  Mask inner, outer, batch;  ///< Its bits of k, of m or n, and of the batch.
  Mask in_sum;               ///< The bits of the sum that those of `outer` and `batch` are.
};

}  // namespace cupola::compiler::tile
