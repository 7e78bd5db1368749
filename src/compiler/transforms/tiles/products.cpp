#include "compiler/analysis/tiles/factors.hpp"
#include "compiler/ir/tile/marks.hpp"
#include "compiler/transforms/tiles/passes.hpp"
#include "support/text.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

constexpr unsigned register_file = 256 << 10;
constexpr unsigned most_warps = 32;

Unit unit_for(ProductOp product, const Tiling& tiling, bool has_warp_group) {
  const Format format = product.getLeftFormat(), other = product.getRightFormat();
  const auto is_small_float = [](Format each) { return each == Format::e4m3 || each == Format::e5m2; };
  if (is_small_float(format) && tiling.sm < 89) tiling.refuse(product, "products of 8-bit floats need sm_89 or later");
  const ArrayRef<std::int64_t> shape = product.getShape();
  const std::int64_t m = shape[1], n = shape[2], k = shape[3];
  const bool is_covered = n >= 8 && k >> step_bits_of(format) != 0 && m >= (format == Format::f64 ? 8 : 16);
  if (format == Format::f32 || other == Format::f32 || tiling.sm < 80 || !is_covered) return Unit::fma;
  if (format == Format::f64) return tiling.sm >= 90 && m >= 16 ? Unit::mma : Unit::small_mma;
  return tiling.has_wgmma && has_warp_group && m >= 64 ? Unit::wgmma : Unit::mma;
}

/// A thread is to have some work, and few enough elements to keep several tiles in registers.
unsigned warps_for(unsigned elements) {
  return std::max(std::clamp(elements / 256, 1U, 4U), std::min(elements / 1024, elements > 65536 ? most_warps : 16));
}

unsigned warps_for(ProductOp product, Unit unit, bool by_rows) {
  const unsigned elements = 1U << bits_of(product.getSum());
  const unsigned rows = product.getShape()[0] * product.getShape()[1];
  if (unit == Unit::wgmma) return rows >= 128 || elements > 64 * 256 ? 8 : 4;
  if (unit == Unit::fma) return std::clamp(elements / 512, 1U, 8U);
  const unsigned needed = elements * bytes_of(element_of(product.getSum())) >= 64 << 10 ? 8 : 1;
  return std::max(needed, std::clamp(by_rows ? rows / 16 : elements / 512, 1U, 4U));
}

Layout layout_for(ProductOp product, Unit unit, unsigned warp_bits, bool by_rows) {
  const SumBits sum(product);
  Bits rows = bits_in(sum.rows), columns = bits_in(sum.columns), batch = bits_in(sum.batch);
  if (unit == Unit::fma) {
    // A thread's elements make a rectangle, so that each number that it reads serves several.
    Bits order(ArrayRef(columns).take_front(5));
    llvm::append_range(order, ArrayRef(rows).take_front(2));
    llvm::append_range(order, bits_in(mask_of(0, bits_of(product.getSum())) & ~mask_of(order)));
    return Layout::spread(order, 2, warp_bits);
  }
  Layout layout = {bits_of(product.getSum()), {1, 2, rows[0], rows[1], rows[2]}};
  if (unit == Unit::wgmma) layout.threads.append({rows[4], rows[5]});
  const std::size_t least_rows = unit == Unit::wgmma ? 6 : unit == Unit::small_mma ? 3 : 4;
  while (layout.threads.size() < lane_bits + warp_bits) {
    const bool has_rows = rows.size() > least_rows, has_columns = columns.size() > 3;
    const bool prefers_rows = by_rows || unit == Unit::wgmma || rows.size() >= columns.size();
    Bits& split = !batch.empty() ? batch : has_rows && (prefers_rows || !has_columns) ? rows : columns;
    layout.threads.push_back(&split != &columns || has_columns ? split.pop_back_val() : no_bit);
  }
  return layout;
}

}  // namespace

void plan_products(const Tiling& tiling) {
  const auto products = tiling.all<ProductOp>();
  // Where whole rows stay in a warp, reducing them and multiplying them again need no other warp.
  const bool by_rows = products.size() > 1 || !tiling.all<ReduceOp>().empty();
  unsigned elements = 1, warps = 1;
  tiling.root->walk([&](Operation* op) {
    for (const Value value : op->getResults()) elements = std::max(elements, 1U << bits_of(value));
  });
  for (ProductOp product : products) {
    const std::uint64_t size = std::uint64_t{bytes_of(element_of(product.getSum()))} << bits_of(product.getSum());
    if (size > register_file) {
      tiling.refuse(product, concat("the tile of this product is too large: it takes ", size >> 10,
                                    " KiB, and a block has ", register_file >> 10, " KiB of registers"));
    }
    warps = std::max(warps, warps_for(product, unit_for(product, tiling, true), by_rows));
  }
  warps = products.empty() ? warps_for(elements) : std::max(warps, std::min(elements / 8192, 8U));
  if (const unsigned asked = tiling.warps()) {
    warps = std::clamp(std::bit_floor(asked), std::max(elements / 16384, 1U), products.empty() ? most_warps : 16);
  }

  Builder builder(tiling.root->getContext());
  NamedAttrList hints(tiling.root->getAttrOfType<DictionaryAttr>(kernel_attribute));
  hints.set("warps", builder.getI64IntegerAttr(warps));
  tiling.root->setAttr(kernel_attribute, hints.getDictionary(builder.getContext()));
  for (ProductOp product : products) {
    // With 16 warps a thread has too few registers for the widest `wgmma`.
    const Unit unit = unit_for(product, tiling, warps == 4 || warps == 8);
    product->setAttr(unit_mark, builder.getStringAttr(unit_names[static_cast<int>(unit)]));
    product->setAttr(layout_mark,
                     builder.getDenseI32ArrayAttr(layout_for(product, unit, tiling.warp_bits(), by_rows).threads));
  }
}

}  // namespace cupola::compiler::tile
