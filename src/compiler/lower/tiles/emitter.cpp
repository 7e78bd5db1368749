#include "compiler/lower/tiles/emitter.hpp"

#include <map>

#include "compiler/ptx/address_space.hpp"
#include "support/text.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

constexpr unsigned widest_alignment = 1024;

const char* constraint_for(Type type) {
  if (type.isFloat()) return type.isF64() ? "d" : "f";
  return type.isInteger(1) ? "b" : type.isInteger(16) ? "h" : type.isInteger(32) ? "r" : "l";
}

std::string braced(ArrayRef<std::string> names) {
  return names.size() == 1 ? names[0] : concat('{', join(names, ", "), '}');
}

}  // namespace

std::string Assembly::output(Type type, Value initial) {
  results_.push_back(type);
  initial_.push_back(initial);
  return concat('$', results_.size() - 1);
}

std::string Assembly::input(Value value) {
  inputs_.push_back(value);
  return concat('$', results_.size() + inputs_.size() - 1);
}

std::string Assembly::outputs(Type type, unsigned count, ValueRange initial) {
  SmallVector<std::string> names;
  for (unsigned i = 0; i < count; ++i) names.push_back(output(type, initial.empty() ? nullptr : initial[i]));
  return braced(names);
}

std::string Assembly::inputs(ValueRange values) {
  SmallVector<std::string> names;
  for (const Value value : values) names.push_back(input(value));
  return braced(names);
}

std::string Assembly::guard(Value condition) { return condition ? concat('@', input(condition), ' ') : ""; }

Emitter::Emitter(const Tiling& tiling)
    : Arithmetic(&tiling.body().front().front()),
      tiling(tiling),
      symbols(tiling.function->getParentOp()),
      is_specialized(!tiling.all<PartWarpsOp>().empty()),
      uses_wgmma(tiling.uses_wgmma()) {
  thread = tiling.is_part() ? bit_and(thread_rank(), mask_of(0, lane_bits))
                            : kernel::IndexOp::create(*this, getI32Type(), kernel::Position::thread, kernel::Axis::x);
  warp = arith::ShRUIOp::create(*this, thread, small(lane_bits));
  if (uses_wgmma) warp = shuffle(warp, kernel::Source::index, small(0));
  if (tiling.result.tiles.shared_bytes == 0) return;
  OpBuilder detached(getContext());
  auto memory =
      LLVM::GlobalOp::create(detached, getUnknownLoc(), LLVM::LLVMArrayType::get(getI8Type(), 0), false,
                             LLVM::Linkage::External, "cupola_tiles", Attribute(), widest_alignment, shared_space);
  symbols.insert(memory);
  shared_ = LLVM::PtrToIntOp::create(*this, getI32Type(), LLVM::AddressOfOp::create(*this, memory));
}

Value Emitter::constant(Type type, std::int64_t bits) {
  Value& known = constants_[{type, bits}];
  if (known) return known;
  const APInt number(type.getIntOrFloatBitWidth(), bits, false, /*implicitTrunc=*/true);
  const auto real = dyn_cast<FloatType>(type);
  auto builder = OpBuilder::atBlockBegin(&tiling.body().front());
  return known =
             arith::ConstantOp::create(builder, getLoc(),
                                       real ? TypedAttr(getFloatAttr(type, APFloat(real.getFloatSemantics(), number)))
                                            : getIntegerAttr(type, number));
}

Value Emitter::reinterpret(Value value, Type type) {
  return value.getType() == type ? value : createOrFold<arith::BitcastOp>(type, value);
}

Value Emitter::map_bits(Value number, ArrayRef<Mask> terms) {
  std::map<int, Mask> shifts;
  for (const auto [from, term] : llvm::enumerate(terms)) {
    for (const int to : bits_in(term)) shifts[to - static_cast<int>(from)] |= Mask{1} << from;
  }
  Value result = small(0);
  for (const auto& [shift, bits] : shifts) {
    const Value part = bit_and(number, bits), distance = small(std::abs(shift));
    result = bit_xor(
        shift < 0 ? createOrFold<arith::ShRUIOp>(part, distance) : createOrFold<arith::ShLIOp>(part, distance), result);
  }
  return result;
}

Value Emitter::map_thread(ArrayRef<Mask> terms) {
  const bool is_uniform = llvm::all_of(terms.take_front(lane_bits), [](Mask term) { return term == 0; });
  return is_uniform ? map_bits(warp, terms.drop_front(lane_bits)) : map_bits(thread, terms);
}

Value Emitter::map_element(const Layout& layout, function_ref<Mask(Mask)> term) {
  return map_thread(llvm::map_to_vector(layout.threads, [&](int bit) { return term(mask_of(bit)); }));
}

Value Emitter::is_first(Mask bits) { return bits == 0 ? nullptr : equal(bit_and(thread, bits), small(0)); }

Registers Emitter::run(const Assembly& operands, const std::string& text) {
  SmallVector<std::string> constraints;
  Registers inputs = operands.inputs_;
  const ArrayRef<Type> types = operands.results_;
  for (const Type type : types) constraints.push_back(concat('=', constraint_for(type)));
  for (const Value input : inputs) constraints.emplace_back(constraint_for(input.getType()));
  for (const auto [index, initial] : llvm::enumerate(operands.initial_)) {
    if (!initial) continue;
    inputs.push_back(initial);
    constraints.push_back(concat(index));
  }
  const Type all = types.size() > 1 ? LLVM::LLVMStructType::getLiteral(getContext(), types)
                   : types.empty()  ? nullptr
                                    : types[0];
  auto call = LLVM::InlineAsmOp::create(*this, all, inputs, text, join(constraints, ","), /*has_side_effects=*/true,
                                        false, LLVM::tailcallkind::TailCallKind::None, {}, {});
  if (types.size() < 2) return call->getResults();
  return llvm::map_to_vector<4>(llvm::seq<std::int64_t>(std::ssize(types)), [&](std::int64_t index) -> Value {
    return LLVM::ExtractValueOp::create(*this, call.getRes(), index);
  });
}

void Emitter::barrier() {
  run(is_specialized ? concat("bar.sync 1, ", tiling.warps() << lane_bits, ';') : "bar.sync 0;");
}

Value Emitter::shuffle(Value value, kernel::Source source, Value lane) {
  const Type type = value.getType(), whole = getIntegerType(type.getIntOrFloatBitWidth());
  const auto of_word = [&](Value part) -> Value {
    return kernel::ShuffleOp::create(*this, getI32Type(), source, small(-1), resize(part, getI32Type()), lane);
  };
  const Value bits = reinterpret(value, whole);
  if (!whole.isInteger(64)) return reinterpret(resize(of_word(bits), whole), type);
  const Value low = arith::ExtUIOp::create(*this, whole, of_word(bits));
  const Value high = resize(of_word(arith::ShRUIOp::create(*this, bits, number(32))), whole);
  return reinterpret(either(low, arith::ShLIOp::create(*this, high, number(32))), type);
}

Type Emitter::word_for(Type element, unsigned count) {
  const unsigned bytes = bytes_of(element);
  return bytes >= 4 ? element : bytes * count >= 4 ? getI32Type() : getI16Type();
}

std::string Emitter::width_of(Type element, unsigned count) {
  const unsigned bytes = bytes_of(element) * count, word = std::min(bytes, std::max(bytes_of(element), 4U));
  return concat(bytes > word ? concat(".v", bytes / word) : "", word == 1 ? ".u" : ".b", 8 * word);
}

Value Emitter::pack_word(ValueRange elements) {
  if (const auto known = unpacked_.find(elements[0]);
      known != unpacked_.end() && llvm::equal(known->second.second, elements)) {
    return known->second.first;
  }
  const Type element = elements[0].getType(), word = word_for(element, elements.size());
  if (bytes_of(element) == 1) {
    Value whole = constant(word, 0);
    for (const auto [index, part] : llvm::enumerate(elements)) {
      const Value wide = createOrFold<arith::ExtUIOp>(word, part);
      whole = either(createOrFold<arith::ShLIOp>(wide, constant(word, 8 * static_cast<int>(index))), whole);
    }
    return whole;
  }
  if (elements.size() == 1) return reinterpret(elements[0], word);
  Value pair = LLVM::PoisonOp::create(*this, VectorType::get({2}, element));
  for (int index = 0; index < 2; ++index)
    pair = LLVM::InsertElementOp::create(*this, pair, elements[index], small(index));
  return LLVM::BitcastOp::create(*this, word, pair);
}

Registers Emitter::pack(ValueRange elements) {
  const unsigned each = std::max(4 / bytes_of(elements[0].getType()), 1U);
  Registers words;
  for (unsigned first = 0; first < elements.size(); first += each)
    words.push_back(pack_word(elements.drop_front(first).take_front(each)));
  return words;
}

Registers Emitter::unpack(ValueRange words, Type element, unsigned count) {
  const int each = static_cast<int>(count / words.size());
  Registers elements;
  for (const Value word : words) {
    const bool is_pair = bytes_of(element) == 2 && each == 2;
    const Value pair = is_pair ? LLVM::BitcastOp::create(*this, VectorType::get({2}, element), word) : Value();
    for (int index = 0; index < each; ++index) {
      if (bytes_of(element) == 1) {
        elements.push_back(resize(createOrFold<arith::ShRUIOp>(word, constant(word.getType(), 8L * index)), element));
      } else {
        elements.push_back(is_pair ? LLVM::ExtractElementOp::create(*this, pair, small(index))
                                   : reinterpret(word, element));
      }
    }
    if (each > 1) unpacked_[elements.end()[-each]] = {word, Registers(ArrayRef(elements).take_back(each))};
  }
  return elements;
}

}  // namespace cupola::compiler::tile
