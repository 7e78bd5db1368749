#include "compiler/analysis/tiles/exchanges.hpp"
#include "compiler/ir/blocks.hpp"
#include "compiler/ir/tile/marks.hpp"
#include "compiler/transforms/tiles/staging.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

constexpr std::uint64_t all_arrays = ~std::uint64_t{0};

struct Touch {
  bool operator==(const Touch&) const = default;

  bool conflicts_with(const Touch& other) const {
    if (part != 0 && *this == other) return false;
    return (writes || other.writes) && start < other.start + other.size && other.start < start + size;
  }

  unsigned start, size;  ///< In shared memory.
  bool writes;
  unsigned part = 0;  ///< If not 0, each warp keeps to so many bytes of its own.
};

/// What an operation does to memory, or what any warp may have done since the last barrier.
struct Touches {
  bool conflict_with(const Touches& other) const {
    const auto conflicts = [&](const Touch& own) {
      return llvm::any_of(other.shared, [&](const Touch& touch) { return own.conflicts_with(touch); });
    };
    return (written & (other.read | other.written)) != 0 || (read & other.written) != 0 ||
           llvm::any_of(shared, conflicts);
  }

  /// True if that changes anything.
  bool add(const Touches& other) {
    const auto before = std::tuple(read, written, shared.size());
    read |= other.read;
    written |= other.written;
    for (const Touch& touch : other.shared) {
      if (!llvm::is_contained(shared, touch)) shared.push_back(touch);
    }
    return before != std::tuple(read, written, shared.size());
  }

  std::uint64_t read = 0, written = 0;  ///< Arrays, by `array_bit`.
  SmallVector<Touch, 2> shared;
};

/// Rings have barriers of their own.
void touch_buffer(Value buffer, bool writes, Touches& touches) {
  Operation* owner = owner_of(buffer).getDefiningOp();
  if (isa<FetchOp>(owner)) return;
  const unsigned slots = isa<AllocateOp>(owner) ? cast<AllocateOp>(owner).getSlots() : 1;
  const unsigned size = size_of(cast<BufferType>(buffer.getType())) * slots;
  touches.shared.push_back({static_cast<unsigned>(mark_of(owner, offset_mark)), size, writes});
}

Touches touches_of(Operation* op) {
  Touches touches;
  if (isa<ShareOp>(op)) touch_buffer(op->getResult(0), true, touches);
  for (const Value operand : op->getOperands()) {
    if (isa<ReadOp, ProductOp>(op) && isa<BufferType>(operand.getType())) touch_buffer(operand, false, touches);
  }
  if (const Value target = target_of(op)) touch_buffer(target, true, touches);
  if (const auto exchange = Exchange::of(op)) {
    touches.shared.push_back({static_cast<unsigned>(mark_of(op, offset_mark)), exchange->size(), true,
                              exchange->is_within_warps ? exchange->part_size() : 0});
  }
  if (!op->hasAttr(kernel::constant_attribute)) {
    (isa<LoadOp, GatherOp>(op) ? touches.read : touches.written) = mark_of(op, arrays_mark);
  }
  // Another block is then told of all that this one has done, or this one is told of another's.
  const auto access = Elements::of(op);
  if (isa<AdmitGridOp>(op) || (access && (releases(access->order) || acquires(access->order))))
    touches.written = all_arrays;
  return touches;
}

void add_barrier_before(Operation* op, Touches& pending) {
  OpBuilder builder(op);
  BarrierOp::create(builder, op->getLoc());
  pending = {};
}

void step_over(Operation* op, Touches& pending) {
  if (isa<BarrierOp, AwaitCopiesOp>(op)) pending = {};
  if (isa<NextBlockOp>(op)) pending.read = pending.written = 0;
  Touches touches = touches_of(op);
  if (touches.conflict_with(pending)) add_barrier_before(op, pending);
  if (target_of(op)) return;  // Its own wait comes before any use.
  if (const auto exchange = Exchange::of(op); exchange && !exchange->is_within_warps) {
    pending = touches = {};  // It has a barrier between its writes and its reads.
    touches.shared.push_back({static_cast<unsigned>(mark_of(op, offset_mark)), exchange->size(), false});
  }
  pending.add(touches);
}

}  // namespace

void place_barriers(const Tiling& tiling) {
  const std::vector<Block*> backwards = in_post_order(tiling.function->getRegion(0));
  DenseSet<Block*> seen, loop_heads;
  for (Block* block : llvm::reverse(backwards)) {
    seen.insert(block);
    for (Block* next : block->getSuccessors()) {
      if (seen.contains(next)) loop_heads.insert(next);
    }
  }
  DenseMap<Block*, Touches> at_start;
  for (bool changed = true; std::exchange(changed, false);) {
    seen.clear();
    for (Block* block : llvm::reverse(backwards)) {
      seen.insert(block);
      Touches pending = at_start[block];
      for (Operation& op : *block) step_over(&op, pending);
      // What is shared ahead of a loop is waited for once, and not in each round.
      const bool enters_loop = llvm::any_of(
          block->getSuccessors(), [&](Block* next) { return loop_heads.contains(next) && !seen.contains(next); });
      const bool has_shared =
          llvm::any_of(pending.shared, [](const Touch& touch) { return touch.writes && touch.part == 0; });
      if (enters_loop && has_shared) add_barrier_before(&block->back(), pending);
      for (Block* next : block->getSuccessors()) changed |= at_start[next].add(pending) && seen.contains(next);
    }
  }
}

}  // namespace cupola::compiler::tile
