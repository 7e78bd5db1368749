#include <llvm/ADT/SetVector.h>
#include <mlir/IR/IRMapping.h>
#include <mlir/IR/PatternMatch.h>

#include "compiler/analysis/tiles/windows.hpp"
#include "compiler/ir/arithmetic.hpp"
#include "compiler/transforms/tiles/staging.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

constexpr unsigned most_stages = 4;
constexpr unsigned deepest_slice = 64;

class Pipeline {
 public:
  Pipeline(scf::ForOp loop, const Tiling& tiling) : loop_(loop), builder_(loop) {
    for (Operation* load : llvm::make_pointer_range(*loop.getBody())) {
      const auto buffers = buffers_for(load);
      const auto* buffer =
          llvm::find_if(buffers, [&](BufferType each) { return WindowShape(load).vector_to(each).has_value(); });
      if (buffer != buffers.end() && take_operands(load, 0)) loads_.emplace_back(load, *buffer);
    }
    unsigned size = 0;
    for (const auto& [load, buffer] : loads_) size += size_of(buffer);
    if (size == 0) return;
    // A second block on the multiprocessor hides more than a fourth stage does.
    stages_ = room_for(loads_, tiling, std::max(tiling.hint("occupancy"), 2U)) / size;
    if (stages_ < most_stages - 1) stages_ = room_for(loads_, tiling) / size;
    stages_ = std::min(stages_, most_stages);
  }

  void build() {
    if (stages_ < 2) return;
    for (const auto& [load, buffer] : loads_) buffers_.push_back(AllocateOp::create(builder_, buffer, stages_));
    for (unsigned stage = 0; stage + 1 < stages_; ++stage) start(loop_.getLowerBound(), stage, small(stage));

    IRRewriter rewriter(builder_);
    const Value first = small(0);
    loop_ = cast<scf::ForOp>(*loop_.replaceWithAdditionalYields(
        rewriter, first, false,
        [](OpBuilder&, Location, ArrayRef<BlockArgument> slot) { return SmallVector<Value>{slot[0]}; }));
    const Value slot = loop_.getRegionIterArgs().back();
    builder_.setInsertionPointToStart(loop_.getBody());
    AwaitCopiesOp::create(builder_, stages_ - 2);
    start(loop_.getInductionVar(), stages_ - 1, later(slot, stages_ - 1));
    loop_.getYieldedValuesMutable()->back().set(later(slot, 1));
    for (auto [load, buffer] : llvm::zip(llvm::make_first_range(loads_), buffers_)) {
      builder_.setInsertionPoint(load);
      replace_load(load, SlotOp::create(builder_, buffer.getType(), buffer, slot));
    }
  }

 private:
  /// Adds to the slice what an operation needs, if that follows from the counter alone.
  bool take_operands(Operation* op, unsigned depth) {
    return llvm::all_of(op->getOperands(), [&](Value value) {
      if (value == loop_.getInductionVar() || loop_.isDefinedOutsideOfLoop(value)) return true;
      Operation* maker = value.getDefiningOp();
      if (slice_.contains(maker)) return true;
      if (!maker || depth == deepest_slice || maker->getNumRegions() != 0) return false;
      if (bits_of(value) != 0 && !is_elementwise(maker) && !isa<SplatOp, IotaOp, ArrangeOp>(maker)) return false;
      const bool is_fixed = isMemoryEffectFree(maker) || maker->hasAttr(kernel::constant_attribute);
      return is_fixed && take_operands(maker, depth + 1) && slice_.insert(maker);
    });
  }

  Value small(unsigned number) { return arith::ConstantIntOp::create(builder_, number, 32); }

  Value later(Value slot, unsigned steps) {
    const Value wraps = builder_.compare(Arithmetic::Test::uge, slot, small(stages_ - steps));
    const Value wrapped = arith::SubIOp::create(builder_, slot, small(stages_ - steps));
    return builder_.select(wraps, wrapped, builder_.add(slot, small(steps)));
  }

  /// Starts the copies for the round that lies so many ahead, if there is one.
  void start(Value counter, unsigned ahead, Value slot) {
    const Value then = builder_.add(counter, builder_.mul(loop_.getStep(), ahead));
    builder_.when(builder_.less(then, loop_.getUpperBound()), [&] {
      IRMapping values;
      values.map(loop_.getInductionVar(), then);
      for (Operation* op : slice_) builder_.clone(*op, values);
      for (auto [load, buffer] : llvm::zip(llvm::make_first_range(loads_), buffers_)) {
        auto operands =
            llvm::map_to_vector(load->getOperands(), [&](Value value) { return values.lookupOrDefault(value); });
        operands.push_back(SlotOp::create(builder_, buffer.getType(), buffer, slot));
        NamedAttrList attributes(load->getAttrDictionary());
        if (isa<GatherOp>(load)) {
          CopyElementsOp::create(builder_, TypeRange(), operands, attributes);
          continue;
        }
        for (const char* name : {"padding", "no_tma"}) attributes.erase(name);
        CopyOp::create(builder_, TypeRange(), operands, attributes);
      }
    });
    CommitOp::create(builder_);
  }

  scf::ForOp loop_;
  Arithmetic builder_;
  SmallVector<StagedLoad> loads_;
  SmallVector<Value> buffers_;
  llvm::SetVector<Operation*> slice_;
  unsigned stages_ = 0;
};

}  // namespace

void copy_factors_ahead(const Tiling& tiling) {
  if (tiling.sm < 80) return;
  for (const scf::ForOp loop : tiling.all<scf::ForOp>()) Pipeline(loop, tiling).build();
}

}  // namespace cupola::compiler::tile
