#include <mlir/Dialect/Math/IR/Math.h>

#include "compiler/analysis/tiles/factors.hpp"
#include "compiler/ir/tile/marks.hpp"
#include "compiler/lower/tiles/operations.hpp"
#include "compiler/lower/tiles/shared.hpp"
#include "support/text.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

/// A product without tensor cores becomes a loop if it has more multiplications than this for each thread.
constexpr unsigned longest_unrolled = 512;
constexpr unsigned fma_step_bits = 2;
constexpr Mask tf32_bits = 0xffffe000;

/// A thread's elements of a factor, for some neighbouring values of k.
class Slice {
 public:
  /// `first` is the first of them, less what `moved` adds at run time.
  Slice(Emitter& emitter, const Factor& factor, unsigned step_bits, Mask first, Value moved = {})
      : emitter_(emitter), factor_(factor), first_(first) {
    const Layout layout = factor.layout();
    const Value tile = factor.use.get();
    bits_ = layout.registers();
    if (is_tile(tile.getType())) {
      values_ = emitter.registers_of(tile);
      return;
    }
    const Placement whole = Placement::of(emitter, tile);
    const Mask steps = deposit(~mask_of(0, step_bits), factor.inner);
    Placement part = whole.part(steps, deposit(first, factor.inner));
    if (moved) {
      const auto terms = llvm::map_to_vector(bits_in(steps), [&](int bit) { return whole.terms[bit]; });
      part.moved = emitter.map_bits(moved, terms);
      for (const Mask term : terms) part.moves |= term;
    }
    bits_ &= ~steps;
    Bits order = unit_of(factor.product) == Unit::fma ? Bits() : factor.fragment_bits();
    for (int& bit : order) bit -= std::popcount(steps & (mask_of(bit) - 1));
    values_ = read_tile(emitter, part, layout.without(steps), order);
  }

  Value& at(Mask in_sum, Mask k) { return values_[compress(factor_.element_for(in_sum, first_ | k), bits_)]; }
  MutableArrayRef<Value> values() { return values_; }

  /// The registers that a tensor core's instruction takes.
  Registers fragment(Mask in_sum) {
    SmallVector<Mask> numbers = {factor_.element_for(in_sum, first_)};
    for (const int bit : factor_.fragment_bits()) {
      for (std::size_t i = 0, count = numbers.size(); i < count; ++i) numbers.push_back(numbers[i] | mask_of(bit));
    }
    const auto elements =
        llvm::map_to_vector<4>(numbers, [&](Mask number) { return values_[compress(number, bits_)]; });
    if (factor_.format == Format::f64) return elements;
    return llvm::map_to_vector<4>(emitter_.pack(elements),
                                  [&](Value word) { return emitter_.reinterpret(word, emitter_.getI32Type()); });
  }

 private:
  Emitter& emitter_;
  const Factor& factor_;
  Mask first_, bits_;
  Registers values_;
};

/// The sums pass through the wait, so that nothing uses them before it.
Registers await_products(Emitter& emitter, unsigned pending, ValueRange sums) {
  Assembly assembly;
  for (const Value sum : sums) assembly.output(sum.getType(), sum);
  return emitter.run(assembly, concat("wgmma.wait_group.sync.aligned ", pending, ';'));
}

/// Each group waits for its turn at a barrier of its own, where the other one arrives.
std::string turn(Emitter& emitter, Turn kind, Assembly& assembly) {
  constexpr unsigned first_barrier = 2, threads = 2U << group_bits;
  const Value group = arith::ShRUIOp::create(emitter, emitter.warp, emitter.small(group_bits - lane_bits));
  const bool waits = kind == Turn::take || kind == Turn::close, is_for_both = kind == Turn::take || kind == Turn::pass;
  const std::string guard = assembly.guard(is_for_both ? nullptr : emitter.equal(group, emitter.small(waits ? 0 : 1)));
  const Value barrier = emitter.bit_xor(group, emitter.small(first_barrier + !waits));
  return concat(guard, waits ? "bar.sync " : "bar.arrive ", assembly.input(barrier), ", ", threads, ";\n\t");
}

/// The sums of one product, and the three ways of adding to them.
class Multiplier {
 public:
  Multiplier(Emitter& emitter, ProductOp op)
      : emitter_(emitter),
        op_(op),
        left_(op, false),
        right_(op, true),
        layout_(sum_layout_of(op)),
        type_(element_of(op.getSum())),
        depth_(op.getShape()[3]),
        step_bits_(step_bits_of(op.getLeftFormat())),
        second_row_(has_two_rows(op) ? deposit(8, SumBits(op).rows) : 0),
        sums_(emitter.registers_of(op.getSum())) {}

  Registers run() {
    const Unit unit = unit_of(op_);
    unit == Unit::fma ? by_fma() : unit == Unit::wgmma ? by_wgmma() : by_mma();
    return sums_;
  }

 private:
  Value& sum(Mask element) { return sums_[compress(element, layout_.registers())]; }

  Value widened(Value value, Format format) {
    if (format == Format::s8) return arith::ExtSIOp::create(emitter_, type_, value);
    if (format == Format::u8) return arith::ExtUIOp::create(emitter_, type_, value);
    if (format == Format::tf32) {
      return emitter_.reinterpret(emitter_.bit_and(emitter_.reinterpret(value, emitter_.getI32Type()), tf32_bits),
                                  type_);
    }
    if (format == Format::e4m3 || format == Format::e5m2) {
      Assembly assembly;
      std::string text =
          concat("cvt.rn.f16x2.", stringifyFormat(format).str(), "x2 ", assembly.output(emitter_.getI32Type()));
      text += concat(", ", assembly.inputs(emitter_.pack(value)), ';');
      value = emitter_.unpack(emitter_.run(assembly, text), emitter_.getF16Type(), 2)[0];
    }
    return value.getType() == type_ ? value : arith::ExtFOp::create(emitter_, type_, value);
  }

  void fma_step(unsigned step_bits, Mask first, Value moved = {}) {
    Slice left(emitter_, left_, step_bits, first, moved), right(emitter_, right_, step_bits, first, moved);
    for (Value& value : left.values()) value = widened(value, left_.format);
    for (Value& value : right.values()) value = widened(value, right_.format);
    for (Mask k = 0; k >> step_bits == 0; ++k) {
      for (const Mask element : numbers_in(layout_.registers())) {
        const Value a = left.at(element, k), b = right.at(element, k);
        Value& total = sum(element);
        total = type_.isFloat() ? math::FmaOp::create(emitter_, a, b, total) : emitter_.add(total, emitter_.mul(a, b));
      }
    }
  }

  void by_fma() {
    const unsigned step_bits = std::min(fma_step_bits, llvm::Log2_32(depth_));
    if (depth_ * sums_.size() <= longest_unrolled) {
      for (Mask first = 0; first < depth_; first += 1U << step_bits) fma_step(step_bits, first);
      return;
    }
    const Value zero = emitter_.number(0), one = emitter_.number(1);
    auto loop = scf::ForOp::create(emitter_, zero, emitter_.number(depth_ >> step_bits), one, sums_);
    emitter_.setInsertionPointToStart(loop.getBody());
    llvm::copy(loop.getRegionIterArgs(), sums_.begin());
    fma_step(step_bits, 0, emitter_.resize(loop.getInductionVar(), emitter_.getI32Type()));
    scf::YieldOp::create(emitter_, sums_);
    emitter_.setInsertionPointAfter(loop);
    sums_ = loop.getResults();
  }

  /// Such as ".f32.bf16.bf16".
  std::string formats() const {
    return concat(type_.isF64()   ? ".f64."
                  : type_.isF32() ? ".f32."
                                  : ".s32.",
                  stringifyFormat(left_.format).str(), '.', stringifyFormat(right_.format).str());
  }

  /// The elements of one instruction's sums, in the order of its operands.
  SmallVector<Mask> fragment_from(Mask first, Mask columns) const {
    SmallVector<Mask> elements;
    for (const Mask group : numbers_in(columns & ~mask_of(0, 3))) {
      for (const Mask row : numbers_in(second_row_)) elements.append({first | group | row, first | group | row | 1});
    }
    return elements;
  }

  Registers sums_of(ArrayRef<Mask> elements) {
    return llvm::map_to_vector<4>(elements, [&](Mask element) { return sum(element); });
  }

  void by_mma() {
    const bool is_apart = is_summed_apart(op_);
    const Registers before = sums_;
    const std::string instruction = concat("mma.sync.aligned.m", second_row_ != 0 ? 16 : 8, "n8k", 1U << step_bits_,
                                           ".row.col", formats(), formats().substr(0, 4));
    if (is_apart) llvm::fill(sums_, emitter_.constant(type_, 0));
    for (Mask k = 0; k < depth_; k += 1U << step_bits_) {
      Slice left(emitter_, left_, step_bits_, k), right(emitter_, right_, step_bits_, k);
      DenseMap<Mask, Registers> lefts, rights;
      for (const Mask first : numbers_in(layout_.registers() & ~second_row_ & ~1U)) {
        Registers &a = lefts[first & left_.in_sum], &b = rights[first & right_.in_sum];
        if (a.empty()) a = left.fragment(first);
        if (b.empty()) b = right.fragment(first);
        const auto elements = fragment_from(first, 0);
        Assembly assembly;
        const std::string sums = assembly.outputs(type_, elements.size(), sums_of(elements));
        std::string text = concat(instruction, ' ', sums);
        for (const Registers* factor : {&a, &b}) {
          text += factor->size() == 1 ? concat(", {", assembly.inputs(*factor), '}')
                                      : concat(", ", assembly.inputs(*factor));
        }
        const Registers results = emitter_.run(assembly, concat(text, ", ", sums, ';'));
        for (const auto [element, result] : llvm::zip(elements, results)) sum(element) = result;
      }
    }
    if (!is_apart) return;
    for (auto [total, old] : llvm::zip(sums_, before)) total = arith::AddFOp::create(emitter_, old, total);
  }

  /// How `wgmma` is told where a factor lies.
  struct Descriptor {
    Descriptor(Emitter& emitter, const Factor& factor, const Layout& sums) : factor(factor) {
      const auto buffer = cast<BufferType>(factor.use.get().getType());
      plain = {nullptr, buffer.getElement(), strides_in(buffer)};
      const unsigned swizzle = buffer.getSwizzle();
      is_across = plain.offset_of(deposit(1, factor.outer)) == bytes_of(plain.element);
      // From one group of 8 rows to the next, and from one row's worth of the other axis to the next.
      const Mask stride = plain.offset_of(deposit(8, is_across ? factor.inner : factor.outer));
      const Mask leading = is_across ? plain.offset_of(deposit(swizzle / 2, factor.outer)) : 0;
      high = (swizzle == 128 ? 1U : swizzle == 64 ? 2U : 3U) << 30 | std::max(stride, 8 * swizzle) >> 4;
      Layout groups = sums;
      std::fill_n(groups.threads.begin(), group_bits, no_bit);
      const Value own =
          emitter.map_element(groups, [&](Mask element) { return plain.offset_of(factor.element_for(element)); });
      const Value address =
          emitter.bit_and(emitter.add(emitter.registers_of(factor.use.get())[0], own), mask_of(0, 18));
      low = emitter.add(arith::ShRUIOp::create(emitter, address, emitter.small(4)),
                        emitter.small(std::max(leading >> 4, 1U) << 16));
    }

    /// Puts into the register `name` the descriptor of the part for one instruction.
    std::string make(std::string_view name, std::string_view operand, Mask in_sum, Mask k) const {
      return concat("add.s32 low, ", operand, ", ", plain.offset_of(factor.element_for(in_sum, k)) >> 4,
                    ";\n\tmov.b32 high, ", high, ";\n\tmov.b64 ", name, ", {low, high};\n\t");
    }

    const Factor& factor;
    Placement plain;
    bool is_across;
    Value low;
    Mask high;
  };

  /// All the steps of k for one fragment of the sums are one piece of assembly.
  Registers start_wgmma(Mask first, unsigned count, ValueRange initial, const Descriptor* left, const Descriptor& right,
                        bool is_last) {
    Assembly assembly;
    const std::string sums = assembly.outputs(type_, count, initial);
    const std::string b = assembly.input(right.low), a = left ? assembly.input(left->low) : "";
    std::string tail = type_.isFloat() ? ", 1, 1" : "";
    if (bytes_of(right.plain.element) == 2)
      tail += concat(left ? (left->is_across ? ", 1" : ", 0") : "", right.is_across ? ", 1" : ", 0");
    std::string text = "{\n\t.reg .b32 low, high;\n\t.reg .b64 left, right;\n\t";
    text += "wgmma.fence.sync.aligned;\n\t";
    if (first == 0 && op_->hasAttr(takes_mark)) text += turn(emitter_, Turn::take, assembly);
    for (Mask k = 0; k < depth_; k += 1U << step_bits_) {
      text += concat(left ? left->make("left", a, first, k) : "", right.make("right", b, first, k));
      const std::string factor = left ? "left" : assembly.inputs(Slice(emitter_, left_, step_bits_, k).fragment(first));
      text += concat("wgmma.mma_async.sync.aligned.m64n", 2 * count, 'k', 1U << step_bits_, formats(), ' ', sums, ", ",
                     factor, ", right, ", k != 0 || !initial.empty() ? 1 : 0, tail, ";\n\t");
    }
    if (is_last || is_summed_apart(op_)) text += "wgmma.commit_group.sync.aligned;\n\t";
    if (is_last && op_->hasAttr(passes_mark)) text += turn(emitter_, Turn::pass, assembly);
    return emitter_.run(assembly, text + '}');
  }

  void by_wgmma() {
    const bool is_apart = is_summed_apart(op_);
    const bool is_fresh = is_apart || is_zero(op_.getSum());
    const Descriptor right(emitter_, right_, layout_);
    std::optional<Descriptor> left;
    if (!is_tile(op_.getLeft().getType())) left.emplace(emitter_, left_, layout_);
    const Mask columns = wgmma_columns_of(op_);
    const auto firsts = numbers_in(layout_.registers() & ~columns & ~second_row_);
    for (const Mask first : firsts) {
      const auto elements = fragment_from(first, columns);
      const Registers old = sums_of(elements);
      Registers results = start_wgmma(first, elements.size(), is_fresh ? ValueRange() : ValueRange(old),
                                      left ? &*left : nullptr, right, first == firsts.back());
      if (is_apart) {
        results = await_products(emitter_, 0, results);
        for (auto [total, before] : llvm::zip(results, old)) total = arith::AddFOp::create(emitter_, before, total);
      }
      for (const auto [element, result] : llvm::zip(elements, results)) sum(element) = result;
    }
    if (!is_apart && !op_.getOverlapped()) sums_ = await_products(emitter_, 0, sums_);
  }

  Emitter& emitter_;
  ProductOp op_;
  const Factor left_, right_;
  const Layout layout_;
  const Type type_;
  const unsigned depth_, step_bits_;
  const Mask second_row_;  ///< A thread of a tensor core's instruction has sums in two rows.
  Registers sums_;
};

}  // namespace

void lower(Emitter& emitter, ProductOp op) { emitter.define(op, Multiplier(emitter, op).run()); }

void lower(Emitter& emitter, TurnOp op) {
  Assembly assembly;
  const std::string text = turn(emitter, op.getKind(), assembly);
  emitter.run(assembly, text);
}

void lower(Emitter& emitter, AwaitProductsOp op) {
  Registers all;
  for (const Value sum : op.getSums()) llvm::append_range(all, emitter.registers_of(sum));
  all = await_products(emitter, op.getPending(), all);
  ArrayRef<Value> rest = all;
  for (const auto [sum, result] : llvm::zip(op.getSums(), op.getResults())) {
    const std::size_t count = emitter.registers_of(sum).size();
    emitter.define(result, Registers(rest.take_front(count)));
    rest = rest.drop_front(count);
  }
}

}  // namespace cupola::compiler::tile
