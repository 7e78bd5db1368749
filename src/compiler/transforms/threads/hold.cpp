// Once threads are jammed, LLVM cannot tell that their items differ, and would keep every load and store of
// `out[i, j] += x`. Here the proof of independence says that nothing else touches the item.
#include "compiler/analysis/ownership.hpp"
#include "compiler/ir/arithmetic.hpp"
#include "compiler/transforms/threads/passes.hpp"
#include "compiler/transforms/threads/slices.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

constexpr unsigned most_items = 16;

struct Held {
  Item item;
  SmallVector<kernel::ItemOp> accesses;
  Slice slice;  ///< What computes the indices of the first.
};

/// Empty unless the accesses are to a few items that are plainly different, and known at the thread's start.
SmallVector<Held, 0> sort_by_item(ArrayRef<Operation*> accesses, kernel::ThreadsOp threads) {
  SmallVector<Held, 0> all;
  for (Operation* op : accesses) {
    if (!isa<kernel::LoadOp, kernel::StoreOp>(op)) return {};
    auto access = cast<kernel::ItemOp>(op);
    kernel::ViewOp view = kernel::view_of(access);
    const Type type =
        isa<kernel::LoadOp>(op) ? op->getResult(0).getType() : cast<kernel::StoreOp>(op).getValue().getType();
    const bool is_whole = type == view.getType().getItem() && type.isIntOrFloat();
    if (!is_whole || view.getType().getLayout() == kernel::Layout::strided || view.getData().getDefiningOp()) return {};
    if (!threads.isUniform(view)) return {};
    const Item item = Indices::item_of(access);
    Held* same = llvm::find_if(all, [&](const Held& held) { return held.item.indices == item.indices; });
    if (same == all.end()) {
      if (all.size() == most_items) return {};
      if (!llvm::all_of(all, [&](const Held& held) { return are_apart(held.item, item); })) return {};
      same = &all.emplace_back(Held{item});
      const auto is_given = [&](Value value) { return threads.isUniform(value) || threads.getAxisOf(value); };
      if (!gather_slice(access.getIndices(), is_given, same->slice)) return {};
    }
    if (same->item.view != view) return {};
    same->accesses.push_back(access);
  }
  return all;
}

bool is_worth_holding(const Held& held) {
  const auto* store = llvm::find_if(held.accesses, [](Operation* op) { return isa<kernel::StoreOp>(op); });
  if (store == held.accesses.end()) return false;
  return llvm::any_of(held.accesses, [&](const kernel::ItemOp& op) {
    return isa<kernel::LoadOp>(*op) && (&op > store || op->getParentOfType<LoopLikeOpInterface>());
  });
}

void hold(const Held& held, kernel::ThreadsOp threads, Operation* end) {
  Block& start = threads.getBody().front();
  kernel::ItemOp first = held.accesses.front();
  kernel::ViewOp view = kernel::view_of(first);
  const bool starts_with_store = isa<kernel::StoreOp>(*first) && first->getBlock() == &start;
  Arithmetic b(&start.front());
  b.setLoc(first.getLoc());
  IRMapping copies;
  for (Operation* op : held.slice) {
    auto wrap = dyn_cast<kernel::WrapOp>(b.clone(*op, copies));
    if (wrap && !starts_with_store) wrap.setChecked(true);
  }
  const auto indices =
      llvm::map_to_vector(first.getIndices(), [&](Value index) { return copies.lookupOrDefault(index); });
  const auto as_first = [&](Operation* op) { op->setDiscardableAttrs(first->getDiscardableAttrDictionary()); };
  const Value slot = b.variable(view.getType().getItem());
  Value is_changed;
  const auto set_changed = [&](bool changed) { b.store(b.resize(b.number(changed), b.getI8Type()), is_changed); };
  if (!starts_with_store) {
    is_changed = b.variable(b.getI8Type());
    set_changed(false);
    // An index may run past its axis into the next row, as it does in C.
    Value size = b.number(1);
    for (const Value extent : view.getShape()) size = b.mul(size, extent);
    const Value place = b.flat_index(view, indices);
    const Value exists = b.both(b.at_most(0, place), b.less(place, size));
    b.when(exists, [&] {
      const Value old = b.load(view, indices);
      as_first(old.getDefiningOp());
      b.store(old, slot);
    });
  }

  b.setInsertionPoint(end);
  const Value changed = is_changed ? b.resize(b.load(is_changed), b.getI1Type()) : b.truth(true);
  b.when(changed, [&] { as_first(kernel::StoreOp::create(b, view, indices, b.load(slot))); });

  for (Operation* op : held.accesses) {
    b.setInsertionPoint(op);
    if (auto store = dyn_cast<kernel::StoreOp>(op)) {
      b.store(store.getValue(), slot);
      if (is_changed) set_changed(true);
    } else {
      op->getResult(0).replaceAllUsesWith(b.load(slot));
    }
    op->erase();
  }
}

}  // namespace

void hold_items(const Remapping& remapping) {
  kernel::ThreadsOp threads = remapping.threads();
  if (!threads || !can_be_jammed(threads)) return;
  const Origins origins(remapping.function, remapping.lowered.arrays);
  llvm::MapVector<std::uint64_t, SmallVector<Operation*>> by_array;
  threads.walk([&](Operation* op) {
    if (!op->hasAttr(kernel::visible_attribute)) return;
    for (const Value operand : op->getOperands()) {
      if (const std::uint64_t array = origins.of(operand).arrays) by_array[array].push_back(op);
    }
  });
  for (const auto& [array, accesses] : by_array) {
    for (const Held& held : sort_by_item(accesses, threads)) {
      if (!is_worth_holding(held)) continue;
      hold(held, threads, *threads.getOps<kernel::DoneOp>().begin());
      remapping.remark("items that are updated repeatedly stay in registers");
    }
  }
}

}  // namespace cupola::compiler
