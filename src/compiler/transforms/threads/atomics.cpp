// It works on threads of the hardware, all of which reach the kernel's end.
#include "compiler/analysis/indices.hpp"
#include "compiler/analysis/sampler.hpp"
#include "compiler/ir/arithmetic.hpp"
#include "compiler/ir/updates.hpp"
#include "compiler/transforms/threads/passes.hpp"
#include "compiler/transforms/threads/slices.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;
using kernel::AtomicOp;
using kernel::Position;

constexpr unsigned warp_size = 32;
constexpr unsigned most_totals = 16;

class Combiner {
 public:
  explicit Combiner(const Remapping& remapping)
      : remapping_(remapping),
        mapping_(remapping.mapping),
        entry_(remapping.function.front()),
        indices_(remapping.function),
        b_(&entry_.back()) {}

  /// The updates are all that touch their array, and are of one kind.
  void combine(ArrayRef<AtomicOp> updates) {
    SmallVector<AtomicOp> scattered;
    for (AtomicOp update : updates) {
      if (!add_to_total(update)) scattered.push_back(update);
    }
    const bool one_view =
        llvm::all_equal(llvm::map_range(scattered, [](AtomicOp update) { return update.getArray(); }));
    if (!scattered.empty() && one_view) make_private(scattered);
    for (const AtomicOp update : scattered) combine_in_warp(update);
  }

  void finish() {
    b_.setInsertionPoint(&entry_.back());
    for (const Total& total : totals_) finish(total);
  }

 private:
  /// What a thread has for an item that all threads update.
  struct Total {
    AtomicOp update;  ///< At the kernel's end.
    Value variable;
  };

  bool is_ready(Value value) const {
    const Variation variation = indices_.variation_of(value);
    const bool varies = variation.threads || variation.blocks || variation.loops || variation.memory;
    return value.getParentBlock() == &entry_ && !varies && !variation.unknown;
  }

  Value thread() {
    Value index = b_.number(0);
    for (const unsigned place : {2, 1, 0}) {
      index = b_.add(b_.mul(index, mapping_.axes[place].threads), b_.index(Position::thread, place));
    }
    return index;
  }

  Value small(std::int64_t number) { return b_.resize(b_.number(number), b_.getI32Type()); }

  Value as_bits(Value value) {
    return b_.createOrFold<arith::BitcastOp>(b_.getIntegerType(value.getType().getIntOrFloatBitWidth()), value);
  }

  Value shuffle(Value value, unsigned distance) {
    const auto move = [&](Value word) -> Value {
      const Value got = kernel::ShuffleOp::create(b_, b_.getI32Type(), kernel::Source::butterfly, small(-1),
                                                  b_.resize(word, b_.getI32Type()), small(distance));
      return word.getType().isInteger(32) ? got : arith::ExtUIOp::create(b_, word.getType(), got);
    };
    const Value bits = as_bits(value);
    Value moved = move(bits);
    if (bits.getType().isInteger(64)) {
      const Value high = move(arith::ShRUIOp::create(b_, bits, b_.number(32)));
      moved = b_.either(moved, arith::ShLIOp::create(b_, high, b_.number(32)));
    }
    return b_.createOrFold<arith::BitcastOp>(value.getType(), moved);
  }

  Value over_warp(AtomicOp update, Value value) {
    for (unsigned distance = warp_size / 2; distance > 0; distance /= 2) {
      value = combine_operands(b_, update, value, shuffle(value, distance));
    }
    return value;
  }

  Value changes_item(AtomicOp update, Value operand) {
    return b_.compare(Arithmetic::Test::ne, as_bits(operand), as_bits(neutral_operand(b_, update)));
  }

  bool add_to_total(AtomicOp update) {
    const auto place = update->getOperands().drop_back();
    if (!llvm::all_of(place, [&](Value value) { return is_ready(value); })) return false;
    Total* total = llvm::find_if(totals_, [&](Total& other) {
      return llvm::equal(other.update->getOperands().drop_back(), place) &&
             other.update.getOffset() == update.getOffset();
    });
    if (total == totals_.end()) {
      if (totals_.size() == most_totals) return false;
      b_.setInsertionPointToStart(&entry_);
      const Value variable = b_.variable(update.getType());
      b_.store(neutral_operand(b_, update), variable);
      b_.setInsertionPoint(&entry_.back());
      auto last = cast<AtomicOp>(b_.clone(*update));
      total = &totals_.emplace_back(Total{last, variable});
    }
    b_.setInsertionPoint(update);
    b_.store(combine_operands(b_, update, b_.load(total->variable), update.getValue()), total->variable);
    update.erase();
    return true;
  }

  void finish(Total total) {
    AtomicOp update = total.update;
    const unsigned warps = mapping_.threads() / warp_size;
    const Value partial = over_warp(update, b_.load(total.variable));
    const Value partials = b_.shared_array(update.getType(), warps);
    const Value me = thread();
    b_.when(b_.equal(b_.floor_mod(me, warp_size), 0),
            [&] { b_.store(partial, partials, b_.floor_div(me, warp_size)); });
    kernel::BarrierOp::create(b_);
    b_.when(b_.equal(me, 0), [&] {
      Value all = partial;
      for (unsigned warp = 1; warp < warps; ++warp)
        all = combine_operands(b_, update, all, b_.load(partials, b_.number(warp)));
      update.getValueMutable().set(all);
      b_.when(changes_item(update, all), [&] { update->moveBefore(b_.getBlock(), b_.getInsertionPoint()); });
    });
    remapping_.remark("atomic updates of one item are combined in the thread, the warp and the block");
  }

  /// Sends the updates of a small array to a copy in shared memory. What lies beyond the copy goes to the array.
  void make_private(MutableArrayRef<AtomicOp> updates) {
    AtomicOp model = updates.front();
    kernel::ViewOp view = kernel::view_of(model);
    const Type type = model.getType();
    const kernel::Layout layout = view.getType().getLayout();
    if (!is_ready(view) || layout == kernel::Layout::strided || view.getType().getItem() != type) return;
    Sampler sampler(remapping_.sample);
    const std::int64_t room = room_ / (type.getIntOrFloatBitWidth() / 8);
    std::int64_t length = 1;
    for (const Value extent : view.getShape()) {
      length = std::min(length * std::clamp<std::int64_t>(sampler.value_of(extent), 1, room + 1), room + 1);
    }
    if (length > room) return;
    room_ -= length * (type.getIntOrFloatBitWidth() / 8);

    b_.setInsertionPointToStart(&entry_);
    const Value copy = b_.shared_array(type, length);
    b_.loop(thread(), length, mapping_.threads(),
            [&](Value item) { b_.store(neutral_operand(b_, model), copy, item); });
    kernel::BarrierOp::create(b_);

    b_.setInsertionPoint(&entry_.back());
    kernel::BarrierOp::create(b_);
    const Value flat =
        kernel::ViewOp::create(b_, copy.getType(), view.getData(), ValueRange(b_.number(-1)), ValueRange());
    b_.loop(thread(), length, mapping_.threads(), [&](Value item) {
      const Value operand = b_.load(copy, item);
      b_.when(changes_item(model, operand), [&] { AtomicOp::create(b_, type, flat, item, model.getKind(), operand); });
    });

    for (AtomicOp& update : updates) {
      b_.setInsertionPoint(update);
      const bool is_common = is_common_to_warp(update);
      const Value item = b_.flat_index(view, update.getIndices());
      AtomicOp original = update;
      b_.when(
          b_.compare(Arithmetic::Test::ult, item, length),
          [&] { update = AtomicOp::create(b_, type, copy, item, original.getKind(), original.getValue()); },
          [&] { original->moveBefore(b_.getBlock(), b_.getInsertionPoint()); });
      if (is_common) common_.insert(update);
    }
    remapping_.remark("each block has its own copy of an array that is updated atomically");
  }

  bool is_common_to_warp(AtomicOp update) const {
    return common_.contains(update) ||
           (mapping_.axes[0].threads % warp_size == 0 &&
            llvm::all_of(update->getOperands().drop_back(), [&](Value value) {
              const Variation variation = indices_.variation_of(value);
              return (variation.threads & 1) == 0 && !variation.unknown && !variation.memory;
            }));
  }

  /// The lanes may have parted, or be in different rounds of a loop, so they compare their addresses.
  void combine_in_warp(AtomicOp update) {
    if (!is_common_to_warp(update)) return;
    b_.setInsertionPoint(update);
    const auto intrinsic = [&](StringRef name, Type type, ValueRange operands) {
      return LLVM::CallIntrinsicOp::create(b_, type, b_.getStringAttr(name), operands, LLVM::FastmathFlagsAttr())
          .getResults();
    };
    const Value lanes = intrinsic("llvm.nvvm.activemask", b_.getI32Type(), {});
    const Value item = kernel::AddressOp::create(b_, LLVM::LLVMPointerType::get(b_.getContext()), update.getArray(),
                                                 update.getIndices());
    const Value address = LLVM::PtrToIntOp::create(b_, b_.getI64Type(), item);
    const Value peers = intrinsic("llvm.nvvm.match.any.sync.i64", b_.getI32Type(), {lanes, address});
    b_.when(
        b_.equal(peers, small(-1)),
        [&] {
          const Value all = over_warp(update, update.getValue());
          b_.when(b_.equal(b_.floor_mod(b_.index(Position::thread, 0), warp_size), 0),
                  [&] { cast<AtomicOp>(b_.clone(*update)).getValueMutable().set(all); });
        },
        [&] { update->moveBefore(b_.getBlock(), b_.getInsertionPoint()); });
    remapping_.remark("atomic updates are combined in the warp");
  }

  const Remapping& remapping_;
  const Mapping& mapping_;
  Block& entry_;
  const Indices indices_;
  Arithmetic b_;
  SmallVector<Total> totals_;
  DenseSet<Operation*> common_;
  std::int64_t room_ = most_private_bytes;
};

}  // namespace

void combine_atomics(const Remapping& remapping) {
  const Mapping& mapping = remapping.mapping;
  if (!mapping.combines || mapping.threads() % warp_size != 0 || !remapping.function.getBody().hasOneBlock()) return;
  llvm::MapVector<std::uint64_t, SmallVector<Operation*>> by_array;
  for (const Access& access : remapping.accesses().all) {
    if (access.origin.arrays != 0) by_array[access.origin.arrays].push_back(access.op);
  }
  Combiner combiner(remapping);
  for (const auto& [array, accesses] : by_array) {
    auto first = dyn_cast<AtomicOp>(accesses.front());
    const bool is_one_kind = llvm::all_of(accesses, [&](Operation* op) {
      auto update = dyn_cast<AtomicOp>(op);
      return update && is_combinable(update) && update.getKind() == first.getKind() &&
             update.getType() == first.getType();
    });
    if (is_one_kind) combiner.combine(llvm::map_to_vector(accesses, llvm::CastTo<AtomicOp>));
  }
  combiner.finish();
}

}  // namespace cupola::compiler
