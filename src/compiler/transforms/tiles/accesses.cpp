#include "compiler/analysis/origins.hpp"
#include "compiler/ir/arithmetic.hpp"
#include "compiler/ir/tile/marks.hpp"
#include "compiler/transforms/tiles/alignments.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

constexpr std::uint64_t all_arrays = ~std::uint64_t{0};
constexpr unsigned most_mapped_axes = 5;

/// Whether items are neighbours along an axis.
bool is_dense(kernel::ViewOp view, unsigned axis) {
  const kernel::ArrayType type = view.getType();
  if (type.getLayout() != kernel::Layout::strided)
    return axis == (type.getLayout() == kernel::Layout::C ? type.getRank() - 1 : 0);
  return constant_of(view.getStrides()[axis]) == static_cast<std::int64_t>(type.getItemSize());
}

std::optional<unsigned> dense_axis(Window window) {
  std::optional<unsigned> best;
  for (const auto [axis, length] : llvm::enumerate(window.shape)) {
    if (is_dense(window.view, axis) && (!best || length >= window.shape[*best])) best = axis;
  }
  return best;
}

bool suits_tensor_map(Window window, unsigned dense, Alignments& alignments, const Tiling& tiling) {
  const auto argument = window.view->getAttrOfType<DenseI32ArrayAttr>(argument_mark);
  if (!argument || window.shape.size() > most_mapped_axes) return false;
  const ArrayParameter& array = tiling.request.lowered.arrays[argument[0]];
  for (unsigned axis = 0; axis < array.rank; ++axis) {
    const unsigned own = argument[axis + 1];
    if (!alignments.is_small(array.extent(own))) return false;
    if (axis == dense) continue;
    if (alignments.of_stride(window.view, axis) < wide_bits) return false;
    if (array.strided && !alignments.is_small(array.stride(own))) return false;
  }
  return true;
}

void describe_rows(Operation* op, Window window, Alignments& alignments, const Tiling& tiling, bool may_map) {
  const auto dense = dense_axis(window);
  if (!dense || window.shape[*dense] == 1) return;
  const unsigned item = std::countr_zero(window.view.getType().getItemSize());
  unsigned aligned = alignments.of_item(window.view, window.corner);
  for (const auto [axis, length] : llvm::enumerate(window.shape)) {
    if (axis != *dense && length > 1) aligned = std::min(aligned, alignments.of_stride(window.view, axis));
  }
  aligned = std::max(aligned, item);
  unsigned whole = aligned;
  if (window.is_checked && whole > item) {
    whole = std::min(
        {whole, item + alignments.of(window.view.getShape()[*dense]), item + alignments.of(window.corner[*dense])});
  }
  mark(op, dense_mark, *dense);
  mark(op, aligned_mark, 1 << aligned);
  mark(op, whole_mark, 1 << whole);
  auto load = dyn_cast<LoadOp>(op);
  if (may_map && load && !load.getNoTma() && aligned == wide_bits &&
      suits_tensor_map(window, *dense, alignments, tiling)) {
    mark(op, mappable_mark);
  }
}

/// Finds the elements of a gather or a scatter that are neighbours in the array.
class RunFinder {
 public:
  RunFinder(Operation* op, Alignments& alignments)
      : op_(op), access_(Elements::in(op)), alignments_(alignments), runs_(alignments) {}

  void describe() {
    for (unsigned axis = 0; axis < access_.indices.size(); ++axis) {
      for (unsigned first = 0; first < bits_of(access_.value) && is_dense(access_.view, axis); ++first) {
        if (counts(axis, mask_of(first, 1))) return describe(axis, first);
      }
    }
  }

 private:
  bool counts(unsigned dense, Mask bits) {
    return llvm::all_of(llvm::seq<unsigned>(access_.indices.size()), [&](unsigned axis) {
      return runs_.of(access_.indices[axis], bits).kind == (axis == dense ? Run::Kind::counting : Run::Kind::constant);
    });
  }

  /// Whether one instruction can move the elements that differ in these bits.
  bool is_whole(unsigned dense, Mask bits) {
    kernel::ViewOp view = access_.view;
    const unsigned width = std::popcount(bits), zeros = width + std::countr_zero(view.getType().getItemSize());
    if (zeros > wide_bits || runs_.of(access_.mask, bits).kind != Run::Kind::constant) return false;
    for (const auto [axis, index] : llvm::enumerate(access_.indices)) {
      const unsigned own = runs_.of(index, bits).zeros;
      if (axis == dense ? own < width : own + alignments_.of_stride(view, axis) < zeros) return false;
    }
    return alignments_.of(view.getData()) >= zeros &&
           (!access_.is_checked || alignments_.of(view.getShape()[dense]) >= width);
  }

  void describe(unsigned dense, unsigned first) {
    unsigned length = 1, vector = 0;
    while (first + length < bits_of(access_.value) && counts(dense, mask_of(first, length + 1))) ++length;
    const bool is_plain = isa<GatherOp, ScatterOp>(op_) && access_.order == Order::weak;
    while (is_plain && vector < length && is_whole(dense, mask_of(first, vector + 1))) ++vector;
    mark(op_, run_mark, mask_of(first, length));
    mark(op_, whole_mark, static_cast<std::int64_t>(access_.view.getType().getItemSize() << vector));
  }

  Operation* op_;
  Elements access_;
  Alignments& alignments_;
  Runs runs_;
};

}  // namespace

void describe_rows_of_accesses(const Tiling& tiling) {
  Alignments alignments(tiling);
  const bool may_map = tiling.has_wgmma && !tiling.all<ProductOp>().empty();
  tiling.root->walk([&](Operation* op) {
    if (const auto window = Window::of(op)) describe_rows(op, *window, alignments, tiling, may_map);
    if (Elements::of(op)) RunFinder(op, alignments).describe();
  });
}

void describe_accesses(const Tiling& tiling) {
  describe_rows_of_accesses(tiling);
  const Origins origins(tiling.function, tiling.request.lowered.arrays);
  SmallVector<Operation*> accesses;
  std::uint64_t written = 0;
  bool writes_elsewhere = false, waits = false;
  tiling.function->walk([&](Operation* op) {
    const auto window = Window::of(op);
    const auto elements = Elements::of(op);
    waits |= isa<AwaitGridOp>(op) && op->getBlock() != &tiling.function->getRegion(0).front();
    if (!window && !elements) return;
    accesses.push_back(op);
    waits |= elements && acquires(elements->order);
    if (isa<LoadOp, GatherOp>(op)) return;
    written |= origins.of(op->getOperand(0)).arrays;
    writes_elsewhere |= !origins.of(op->getOperand(0)).is_only_arrays();
  });

  BackendResult& result = tiling.result;
  result.written = written;
  result.may_write = writes_elsewhere ? all_arrays : written;
  const std::uint64_t overlapping = tiling.request.facts.overlapping;
  const bool are_apart = overlapping != Facts().overlapping && (written & overlapping) == 0;
  if (are_apart) result.assumed.overlapping = ~written;
  for (Operation* op : accesses) {
    const Origin origin = origins.of(op->getOperand(0));
    const std::uint64_t arrays = are_apart && origin.is_only_arrays() ? origin.arrays : all_arrays;
    mark(op, arrays_mark, static_cast<std::int64_t>(arrays));
    auto gather = dyn_cast<GatherOp>(op);
    const bool only_reads = isa<LoadOp>(op) || (gather && gather.getOrder() == Order::weak);
    if (only_reads && !waits && (arrays & result.may_write) == 0) mark(op, kernel::constant_attribute);
  }
}

}  // namespace cupola::compiler::tile
