#include <mlir/Dialect/Arith/IR/Arith.h>

#include "compiler/ir/tile/marks.hpp"
#include "compiler/transforms/tiles/passes.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

/// The scalar that all elements equal, or null.
Value scalar_of(Value value) {
  if (!is_tile(value.getType())) return value;
  auto splat = value.getDefiningOp<SplatOp>();
  return splat ? splat.getValue() : nullptr;
}

Value spread(ImplicitLocOpBuilder& builder, Value scalar, Type type) {
  return is_tile(type) ? SplatOp::create(builder, type, scalar) : scalar;
}

Value simpler_arrangement(ImplicitLocOpBuilder& builder, ArrangeOp arrange) {
  Value source = arrange.getSource();
  Bits bits(arrange.getBits());
  if (auto inner = source.getDefiningOp<ArrangeOp>()) {
    source = inner.getSource();
    for (int& bit : bits) bit = bit == no_bit ? no_bit : inner.getBits()[bit];
  }
  if (llvm::equal(bits, llvm::seq<int>(bits.size()))) return source;
  return source == arrange.getSource() ? Value() : ArrangeOp::create(builder, arrange.getType(), source, bits);
}

/// What replaces the one result of an operation, or null.
Value simpler(Operation* op, const Tiling& tiling) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  const Type type = op->getResult(0).getType();
  if (auto constant = dyn_cast<arith::ConstantOp>(op); constant && is_tile(type)) {
    const auto elements = dyn_cast<SplatElementsAttr>(constant.getValue());
    if (!elements) tiling.refuse(op, "a constant tile has to have equal elements");
    return spread(builder, arith::ConstantOp::create(builder, elements.getSplatValue<TypedAttr>()), type);
  }
  if (isa<ArrangeOp, ExtractOp>(op)) {
    if (const Value scalar = scalar_of(op->getOperand(0))) return spread(builder, scalar, type);
    if (auto arrange = dyn_cast<ArrangeOp>(op)) return simpler_arrangement(builder, arrange);
    return op->getOperand(0).getType() == type ? op->getOperand(0) : nullptr;
  }
  if (!is_tile(type) || !is_elementwise(op) || isa<ApplyOp>(op) || !llvm::all_of(op->getOperands(), scalar_of)) {
    return {};
  }
  Operation* once = builder.clone(*op);
  for (OpOperand& use : once->getOpOperands()) use.set(scalar_of(use.get()));
  once->getResult(0).setType(element_of(type));
  return spread(builder, once->getResult(0), type);
}

/// The frontend gives such a view the argument's own strides.
void mark_argument(kernel::ViewOp view, const Tiling& tiling) {
  const auto parameter = [&](unsigned index) { return tiling.function->getRegion(0).getArgument(index); };
  for (const auto& [index, array] : llvm::enumerate(tiling.request.lowered.arrays)) {
    if (view.getData() != parameter(array.pointer) || view.getType().getItemSize() != array.item_size) continue;
    Bits axes;
    for (const Value extent : view.getShape()) {
      for (unsigned axis = 0; axis < array.rank; ++axis) {
        if (extent == parameter(array.extent(axis))) axes.push_back(static_cast<int>(axis));
      }
    }
    if (view.getShape().size() != array.rank || std::popcount(mask_of(axes)) != static_cast<int>(array.rank)) return;
    axes.insert(axes.begin(), static_cast<int>(index));
    view->setAttr(argument_mark, DenseI32ArrayAttr::get(view.getContext(), axes));
  }
}

}  // namespace

void simplify_tiles(const Tiling& tiling) {
  tiling.function->walk([&](Operation* op) {
    if (auto view = dyn_cast<kernel::ViewOp>(op)) return mark_argument(view, tiling);
    if (isa<CallOpInterface>(op) &&
        (llvm::any_of(op->getOperandTypes(), is_tile) || llvm::any_of(op->getResultTypes(), is_tile))) {
      tiling.refuse(op, "functions of tiles are inlined, and these call one another too often for that");
    }
    if (op->getNumResults() != 1) return;
    if (const Value other = simpler(op, tiling)) {
      op->getResult(0).replaceAllUsesWith(other);
      op->erase();
    }
  });
}

}  // namespace cupola::compiler::tile
