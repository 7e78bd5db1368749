#include <mlir/IR/IRMapping.h>

#include <map>

#include "compiler/lower/tiles/operations.hpp"
#include "compiler/lower/tiles/shared.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

/// One element of each of some tiles.
using Item = Registers;

/// Does to scalars what an operation does to elements. Broadcast elements are the same scalars, and so done once.
class Scalars {
 public:
  Scalars(Emitter& emitter, Operation* op) : emitter_(emitter), op_(op) {
    const auto name = op->getAttrOfType<FlatSymbolRefAttr>("function");
    if (!name) return;
    function_ = emitter.symbols.lookup<LLVM::LLVMFuncOp>(name.getAttr());
    const auto is_plain = [](Operation& inner) { return inner.getNumRegions() == 0 && isMemoryEffectFree(&inner); };
    is_plain_ = function_.getBody().hasOneBlock() && llvm::all_of(function_.front(), is_plain);
  }

  Item operator()(ArrayRef<Value> operands) {
    Item& known = known_[llvm::map_to_vector<4>(operands, [](Value value) { return value.getAsOpaquePointer(); })];
    if (known.empty()) known = function_ ? call(operands) : repeat(operands);
    return known;
  }

  Item operator()(const Item& first, const Item& second) {
    return (*this)(llvm::to_vector(llvm::concat<const Value>(first, second)));
  }

 private:
  Item repeat(ArrayRef<Value> operands) {
    Operation* once = emitter_.clone(*op_);
    once->setOperands(operands);
    for (Value result : once->getResults()) result.setType(element_of(result));
    return once->getResults();
  }

  Item call(ArrayRef<Value> operands) {
    Value result;
    if (is_plain_) {
      IRMapping values;
      values.map(function_.getArguments(), operands);
      for (Operation& inner : function_.front().without_terminator())
        emitter_.clone(inner, values)->setLoc(op_->getLoc());
      result = values.lookup(function_.front().back().getOperand(0));
    } else {
      result = LLVM::CallOp::create(emitter_, function_, operands).getResult();
    }
    if (op_->getNumResults() == 1) return {result};
    return llvm::map_to_vector<4>(llvm::seq<std::int64_t>(op_->getNumResults()), [&](std::int64_t index) -> Value {
      return LLVM::ExtractValueOp::create(emitter_, result, index);
    });
  }

  Emitter& emitter_;
  Operation* op_;
  LLVM::LLVMFuncOp function_;
  bool is_plain_ = false;
  std::map<SmallVector<void*, 4>, Item> known_;
};

/// A thread's elements of some tiles, by their numbers less the thread's own bits.
class Items {
 public:
  Items(Emitter& emitter, ValueRange tiles) : Items(emitter, Layout::of(*llvm::find_if(tiles, is_many)).registers()) {
    for (const auto [index, element] : llvm::enumerate(numbers_in(bits))) {
      for (const Value tile : tiles)
        (*this)[element].push_back(is_many(tile) ? emitter.registers_of(tile)[index] : tile);
    }
  }

  Item& operator[](Mask element) { return items_[element]; }

  /// Replaces each two items that differ in just this bit with one.
  void join(int bit, function_ref<Item(const Item&, const Item&)> make) {
    bits &= ~mask_of(bit);
    for (const Mask element : numbers_in(bits)) items_[element] = make(items_[element], items_[element | mask_of(bit)]);
  }

  void change(function_ref<Item(const Item&)> make) {
    for (const Mask element : numbers_in(bits)) items_[element] = make(items_[element]);
  }

  /// After the operation's `Exchange`, the bits `gained` are registers too.
  void exchange(Operation* op, Mask gained) {
    SmallVector<Registers> tiles = as_tiles();
    exchange_tiles(*emitter_, op, tiles);
    bits |= gained;
    for (const auto [index, element] : llvm::enumerate(numbers_in(bits))) {
      items_[element] = llvm::map_to_vector<4>(tiles, [&](const Registers& tile) { return tile[index]; });
    }
  }

  void define(ValueRange results) {
    for (auto [result, registers] : llvm::zip(results, as_tiles())) {
      is_many(result) ? emitter_->define(result, registers) : result.replaceAllUsesWith(registers[0]);
    }
  }

  Mask bits;

 private:
  Items(Emitter& emitter, Mask registers) : bits(registers), emitter_(&emitter) {}

  static bool is_many(Value value) { return is_tile(value.getType()); }

  SmallVector<Registers> as_tiles() {
    SmallVector<Registers> tiles(items_[0].size());
    for (const Mask element : numbers_in(bits)) {
      for (auto [tile, value] : llvm::zip(tiles, items_[element])) tile.push_back(value);
    }
    return tiles;
  }

  Emitter* emitter_;
  std::map<Mask, Item> items_;
};

Item choose(Emitter& emitter, Value condition, const Item& yes, const Item& no) {
  Item chosen;
  for (const auto [a, b] : llvm::zip(yes, no)) chosen.push_back(emitter.select(condition, a, b));
  return chosen;
}

Item from_lane(Emitter& emitter, const Item& item, kernel::Source source, Value lane) {
  return llvm::map_to_vector<4>(item, [&](Value value) { return emitter.shuffle(value, source, lane); });
}

/// Goes through the bits from the lowest. Elements that agree in all later bits are a group, and have one total.
class Scanner {
 public:
  Scanner(Emitter& emitter, ScanOp op)
      : emitter_(emitter),
        op_(op),
        layout_(Layout::of(op.getInputs()[0])),
        combine_(emitter, op),
        prefixes_(emitter, op.getInputs()),
        totals_(prefixes_) {}

  void run() {
    for (const int bit : bits_in(op_.getBits() & ~layout_.warps())) {
      (layout_.lanes() & mask_of(bit)) != 0 ? across_lanes(bit) : within_thread(bit);
    }
    if (const Mask bits = op_.getBits() & layout_.warps()) across_warps(bits);
    settle();
    prefixes_.define(op_.getResults());
  }

 private:
  /// Notes that `earlier` comes before a group in the threads where `applies` holds, and before what is already noted.
  void carry(Mask group, const Item& earlier, Value applies) {
    Item& carried = carried_[group];
    if (carried.empty()) {
      carried = earlier;
    } else {
      carried = choose(emitter_, applies, choose(emitter_, has_carried_, combine_(earlier, carried), earlier), carried);
    }
  }

  void note_carry(Value applies) { has_carried_ = has_carried_ ? emitter_.either(has_carried_, applies) : applies; }

  void settle() {
    if (!has_carried_) return;
    for (const Mask element : numbers_in(prefixes_.bits)) {
      Item& own = prefixes_[element];
      own = choose(emitter_, has_carried_, combine_(carried_[element & totals_.bits], own), own);
    }
    carried_.clear();
    has_carried_ = nullptr;
  }

  void within_thread(int bit) {
    settle();
    const Mask first = op_.getReverse() ? mask_of(bit) : 0;
    for (const Mask element : numbers_in(prefixes_.bits)) {
      if ((element & mask_of(bit)) == first) continue;
      prefixes_[element] = combine_(totals_[(element & totals_.bits) ^ mask_of(bit)], prefixes_[element]);
    }
    totals_.join(
        bit, [&](const Item& low, const Item& high) { return first == 0 ? combine_(low, high) : combine_(high, low); });
  }

  void across_lanes(int bit) {
    const Mask lane = Mask{1} << layout_.thread_bit(bit);
    const Value is_later = op_.getReverse() ? emitter_.is_first(lane) : emitter_.is_set(emitter_.thread, lane);
    for (const Mask group : numbers_in(totals_.bits)) {
      const Item own = totals_[group],
                 other = from_lane(emitter_, own, kernel::Source::butterfly, emitter_.small(lane));
      carry(group, other, is_later);
      totals_[group] = combine_(choose(emitter_, is_later, other, own), choose(emitter_, is_later, own, other));
    }
    note_carry(is_later);
  }

  void across_warps(Mask bits) {
    Items all = totals_;
    all.exchange(op_, bits);
    SmallVector<Mask> warps = numbers_in(bits);
    if (op_.getReverse()) std::ranges::reverse(warps);
    Value place = emitter_.map_element(layout_, [&](Mask element) { return compress(element, bits); });
    if (op_.getReverse()) place = emitter_.bit_xor(place, emitter_.small(std::ssize(warps) - 1));
    const Value is_later = emitter_.less(emitter_.small(0), place);
    for (const Mask group : numbers_in(totals_.bits)) {
      Item earlier = all[group | warps[0]];
      for (int index = 1; index + 1 < std::ssize(warps); ++index) {
        earlier = choose(emitter_, emitter_.less(emitter_.small(index), place),
                         combine_(earlier, all[group | warps[index]]), earlier);
      }
      carry(group, earlier, is_later);
    }
    note_carry(is_later);
  }

  Emitter& emitter_;
  ScanOp op_;
  const Layout layout_;
  Scalars combine_;
  Items prefixes_, totals_;
  std::map<Mask, Item> carried_;
  Value has_carried_;
};

}  // namespace

void lower_elementwise(Emitter& emitter, Operation* op) {
  Scalars scalars(emitter, op);
  if (llvm::none_of(op->getOperandTypes(), is_tile)) {
    const Value once = isa<SplatOp>(op) ? op->getOperand(0) : scalars(ArrayRef<Value>())[0];
    return emitter.define(op->getResult(0),
                          Registers(1U << std::popcount(Layout::of(op->getResult(0)).registers()), once));
  }
  Items items(emitter, op->getOperands());
  items.change([&](const Item& item) { return scalars(item); });
  items.define(op->getResults());
}

void lower(Emitter& emitter, IotaOp op) {
  const Layout layout = Layout::of(op);
  const Value own = emitter.map_element(layout, [](Mask element) { return element; });
  emitter.define(op, llvm::map_to_vector<4>(numbers_in(layout.registers()),
                                            [&](Mask element) { return emitter.add(own, emitter.small(element)); }));
}

void lower(Emitter& emitter, ArrangeOp op) {
  const Registers source = emitter.registers_of(op.getSource());
  if (isa<BufferType>(op.getType())) return emitter.define(op, source);
  const Mask registers = Layout::of(op.getSource()).registers();
  emitter.define(op, llvm::map_to_vector<4>(numbers_in(Layout::of(op).registers()), [&](Mask element) {
                   Mask old = 0;
                   for (const int bit : bits_in(element)) old |= mask_of(op.getBits()[bit]);
                   return source[compress(old, registers)];
                 }));
}

void lower(Emitter& emitter, ExtractOp op) {
  const Layout layout = Layout::of(op.getSource());
  Items items(emitter, op.getSource());
  const auto select = [&](Mask bits) {
    for (const int bit : bits_in(bits)) {
      const Value is_high = emitter.is_set(op.getAt(), mask_of(bit));
      items.join(bit, [&](const Item& low, const Item& high) { return choose(emitter, is_high, high, low); });
    }
  };
  select(op.getBits() & layout.registers());
  if (const Mask bits = op.getBits() & layout.lanes()) {
    SmallVector<Mask> terms(layout.bits);
    Mask kept = mask_of(0, lane_bits);
    for (const int bit : bits_in(bits)) kept ^= terms[bit] = Mask{1} << layout.thread_bit(bit);
    const Value lane = emitter.bit_xor(emitter.bit_and(emitter.thread, kept), emitter.map_bits(op.getAt(), terms));
    items.change([&](const Item& item) { return from_lane(emitter, item, kernel::Source::index, lane); });
  }
  items.exchange(op, op.getBits() & layout.warps());
  select(op.getBits() & layout.warps());
  items.define(op.getResult());
}

void lower(Emitter& emitter, ReduceOp op) {
  const Layout layout = Layout::of(op.getInputs()[0]);
  Scalars combine(emitter, op);
  Items items(emitter, op.getInputs());
  for (const int bit : bits_in(op.getBits() & layout.registers())) items.join(bit, combine);
  for (const int bit : bits_in(op.getBits() & layout.lanes())) {
    const Mask lane = Mask{1} << layout.thread_bit(bit);
    // Both lanes have to find the same.
    const Value is_low = op.getSymmetric() ? emitter.truth(true) : emitter.is_first(lane);
    items.change([&](const Item& own) {
      const Item other = from_lane(emitter, own, kernel::Source::butterfly, emitter.small(lane));
      return combine(choose(emitter, is_low, own, other), choose(emitter, is_low, other, own));
    });
  }
  items.exchange(op, op.getBits() & layout.warps());
  for (const int bit : bits_in(op.getBits() & layout.warps())) items.join(bit, combine);
  items.define(op.getResults());
}

void lower(Emitter& emitter, ScanOp op) { Scanner(emitter, op).run(); }

}  // namespace cupola::compiler::tile
