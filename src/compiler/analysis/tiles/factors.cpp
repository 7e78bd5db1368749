#include "compiler/analysis/tiles/factors.hpp"

#include "compiler/ir/tile/marks.hpp"

namespace cupola::compiler::tile {

using namespace mlir;

Unit unit_of(ProductOp product) {
  const StringRef name = product->getAttrOfType<StringAttr>(unit_mark).getValue();
  return static_cast<Unit>(llvm::find(unit_names, name) - unit_names);
}

Layout sum_layout_of(ProductOp product) {
  return {bits_of(product.getSum()), Bits(product->getAttrOfType<DenseI32ArrayAttr>(layout_mark).asArrayRef())};
}

SumBits::SumBits(ProductOp product)
    : columns(product.getShape()[2] - 1),
      rows((product.getShape()[1] - 1) * product.getShape()[2]),
      batch(mask_of(0, bits_of(product.getSum())) & ~rows & ~columns) {}

unsigned step_bits_of(Format format) {
  if (format == Format::f64) return 2;
  if (format == Format::tf32 || format == Format::f32) return 3;
  return format == Format::f16 || format == Format::bf16 ? 4 : 5;
}

bool is_summed_apart(ProductOp product) {
  return (product.getLeftFormat() == Format::e4m3 || product.getLeftFormat() == Format::e5m2) && !product.getFast();
}

Mask wgmma_columns_of(ProductOp product) {
  return SumBits(product).columns & ~sum_layout_of(product).warps() & mask_of(0, is_summed_apart(product) ? 7 : 8);
}

Factor::Factor(ProductOp product, bool is_right)
    : product(product),
      use(product->getOpOperand(is_right)),
      format(is_right ? product.getRightFormat() : product.getLeftFormat()) {
  const ArrayRef<std::int64_t> shape = product.getShape();
  const std::int64_t m = shape[1], n = shape[2], k = shape[3];
  inner = is_right ? (k - 1) * n : k - 1;
  outer = is_right ? n - 1 : (m - 1) * k;
  batch = mask_of(0, bits_of(use.get())) & ~inner & ~outer;
  const SumBits sum(product);
  in_sum = sum.batch | (is_right ? sum.columns : sum.rows);
}

Mask Factor::element_for(Mask element, Mask k) const {
  return deposit(compress(element, in_sum), outer | batch) | deposit(k, inner);
}

Bits Factor::fragment_bits() const {
  const int k = std::countr_zero(inner), step_bits = static_cast<int>(step_bits_of(format));
  const bool has_words = format != Format::f64;
  Bits bits = bits_in(has_words ? mask_of(k, step_bits - 3) : 0);
  if (use.getOperandNumber() == 0 && has_two_rows(product)) bits.push_back(std::countr_zero(outer) + 3);
  if (has_words) bits.push_back(k + step_bits - 1);
  return bits;
}

Layout Factor::layout() const {
  Layout layout = {bits_of(use.get()), sum_layout_of(product).threads};
  for (int& bit : layout.threads) {
    const Mask own = element_for(mask_of(bit));
    bit = own == 0 ? no_bit : std::countr_zero(own);
  }
  if (unit_of(product) == Unit::fma) return layout;
  // Four lanes hold neighbouring words of a row, and eight such groups hold as many rows.
  const int k = std::countr_zero(inner) + (format == Format::f64 ? 0 : static_cast<int>(step_bits_of(format)) - 3);
  const int row = std::countr_zero(outer);
  llvm::copy(Bits{k, k + 1, row, row + 1, row + 2}, layout.threads.begin());
  return layout;
}

}  // namespace cupola::compiler::tile
