#include "compiler/analysis/tiles/exchanges.hpp"
#include "compiler/analysis/tiles/windows.hpp"
#include "compiler/lower/tiles/operations.hpp"
#include "compiler/lower/tiles/shared.hpp"
#include "compiler/ptx/address_space.hpp"
#include "support/text.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;
using Test = Arithmetic::Test;

/// In bytes.
Value stride_of(Emitter& emitter, kernel::ViewOp view, unsigned axis) {
  const kernel::Layout layout = view.getType().getLayout();
  if (layout == kernel::Layout::strided) return view.getStrides()[axis];
  Value stride = emitter.number(view.getType().getItemSize());
  const OperandRange shape = view.getShape();
  for (const Value extent : layout == kernel::Layout::C ? shape.drop_front(axis + 1) : shape.take_front(axis)) {
    stride = emitter.mul(extent, stride);
  }
  return stride;
}

Value address_of(Emitter& emitter, kernel::ViewOp view) {
  Value data = view.getData();
  if (emitter.tiling.is_part())
    data = LLVM::AddrSpaceCastOp::create(emitter, LLVM::LLVMPointerType::get(emitter.getContext(), shared_space), data);
  return LLVM::PtrToIntOp::create(emitter, emitter.getI64Type(), data);
}

const char* space_of_windows(const Emitter& emitter) { return emitter.tiling.is_part() ? ".shared" : ".global"; }

/// A thread's part of a window. Elements are named by their register bits.
class Cursor {
 public:
  Cursor(Emitter& emitter, Operation* op, const Layout& layout)
      : emitter_(emitter), window_(Window::in(op)), shape_(op) {
    Value address = address_of(emitter, window_.view);
    for (const auto [axis, corner] : llvm::enumerate(window_.corner)) {
      const Value own =
          emitter.map_element(layout, [&](Mask element) { return compress(element, shape_.along(axis)); });
      strides_.push_back(stride_of(emitter, window_.view, axis));
      address = emitter.add(
          address, emitter.mul(emitter.add(corner, emitter.resize(own, emitter.getI64Type())), strides_.back()));
      if (!window_.is_checked) continue;
      const Value extent = window_.view.getShape()[axis];
      const Value rest = emitter.min(emitter.sub(extent, corner), window_.shape[axis]);
      const Value room = emitter.select(emitter.compare(Test::ult, corner, extent), rest, 0);
      rooms_.push_back(emitter.createOrFold<arith::SubIOp>(emitter.resize(room, emitter.getI32Type()), own));
    }
    rows_[0] = address;
  }

  std::string address(Mask element, Assembly& assembly) {
    return concat('[', assembly.input(row(element & ~shape_.row())), '+',
                  compress(element, shape_.row()) * shape_.bytes, ']');
  }

  /// Whether an element is within the array along the axes that have no bit of `ignored`. Null if that is not asked.
  Value is_within(Mask element, Mask ignored = 0) {
    Value within;
    for (const auto [axis, room] : llvm::enumerate(rooms_)) {
      if ((shape_.along(axis) & ignored) != 0) continue;
      within = emitter_.conjoin(within, emitter_.less(emitter_.small(compress(element, shape_.along(axis))), room));
    }
    return within;
  }

  /// How many bytes of so many elements of a row are within the array.
  Value bytes_within(Mask element, unsigned count) {
    const Value all = emitter_.small(count * shape_.bytes), none = emitter_.small(0);
    if (count == 1 || count <= 1U << shape_.vector) return emitter_.select(is_within(element), all, none);
    const Value left =
        emitter_.add(rooms_[shape_.dense], emitter_.small(-std::int64_t{compress(element, shape_.row())}));
    const Value some = emitter_.min(emitter_.mul(emitter_.max(left, none), emitter_.small(shape_.bytes)), all);
    const Value in_array = is_within(element, shape_.row());
    return in_array ? emitter_.select(in_array, some, none) : some;
  }

 private:
  Value row(Mask element) {
    if (const Value known = rows_.lookup(element)) return known;
    const Mask bit = std::bit_floor(element);
    const unsigned axis =
        llvm::find_if(shape_.axes, [&](Mask bits) { return (bits & bit) != 0; }) - shape_.axes.begin();
    const Value address =
        emitter_.add(row(element ^ bit), emitter_.mul(strides_[axis], compress(bit, shape_.along(axis))));
    return rows_[element] = address;
  }

  Emitter& emitter_;
  Window window_;
  const WindowShape shape_;
  SmallVector<Value> strides_, rooms_;
  DenseMap<Mask, Value> rows_;
};

/// A thread's part of an access by indices, likewise.
class Picker {
 public:
  Picker(Emitter& emitter, const Elements& access)
      : emitter_(emitter), access_(access), registers_(Layout::of(access.value).registers()) {}

  std::string address(Mask element, Assembly& assembly) const {
    Value place = address_of(emitter_, access_.view);
    for (unsigned axis = 0; axis < access_.indices.size(); ++axis)
      place = emitter_.add(place, emitter_.mul(index(axis, element), stride_of(emitter_, access_.view, axis)));
    return concat('[', assembly.input(place), ']');
  }

  Value is_chosen(Mask element) const {
    Value condition = at(access_.mask, element);
    for (const auto [axis, extent] : llvm::enumerate(kernel::ViewOp(access_.view).getShape())) {
      if (access_.is_checked)
        condition = emitter_.both(condition, emitter_.compare(Test::ult, index(axis, element), extent));
    }
    return condition;
  }

 private:
  Value at(Value tile, Mask element) const { return emitter_.registers_of(tile)[compress(element, registers_)]; }
  Value index(unsigned axis, Mask element) const {
    return emitter_.resize(at(access_.indices[axis], element), emitter_.getI64Type());
  }

  Emitter& emitter_;
  const Elements& access_;
  Mask registers_;
};

/// The elements that differ from `first` in the bits of `vector`.
Registers vector_of(ArrayRef<Value> registers, const Layout& layout, Mask first, Mask vector) {
  return llvm::map_to_vector<4>(numbers_in(vector),
                                [&](Mask rest) { return registers[compress(first | rest, layout.registers())]; });
}

/// `bytes_at` says how many of the bytes of so many elements are read, or is null for all.
void start_copies(Emitter& emitter, Operation* op, const Layout& layout,
                  function_ref<std::string(Mask, Assembly&)> address, function_ref<Value(Mask, unsigned)> bytes_at) {
  const WindowShape shape(op);
  const unsigned vector = shape.vector_to(target_of(op).getType()).value_or(0), bytes = shape.bytes << vector;
  const Placement placement = Placement::of(emitter, target_of(op));
  SharedAddresses addresses(emitter, placement, layout);
  const Value speaks = emitter.is_first(layout.copies());
  for (const Mask first : numbers_in(layout.registers() & ~mask_of(ArrayRef(shape.order).take_front(vector)))) {
    Assembly assembly;
    std::string text =
        concat(assembly.guard(speaks), "cp.async.", bytes == wide_access ? "cg" : "ca", ".shared.global ");
    text += concat(addresses.of(first, assembly), ", ");
    text += concat(address(first, assembly), ", ", bytes);
    if (const Value read = bytes_at(first, 1U << vector)) text += concat(", ", assembly.input(read));
    emitter.run(assembly, text + ';');
  }
}

/// Loads so many elements, or gives `otherwise` unless `condition` holds. `address` adds that operand.
Registers load_if(Emitter& emitter, Value condition, const std::string& instruction, ValueRange otherwise,
                  function_ref<std::string(Assembly&)> address) {
  const Registers words = emitter.pack(otherwise);
  Assembly assembly;
  const std::string results =
      assembly.outputs(words[0].getType(), words.size(), condition ? ValueRange(words) : ValueRange());
  std::string text = concat(assembly.guard(condition), instruction, ' ', results, ", ");
  text += concat(address(assembly), ';');
  return emitter.unpack(emitter.run(assembly, text), otherwise[0].getType(), otherwise.size());
}

void store_if(Emitter& emitter, Value condition, const std::string& instruction, ValueRange values,
              function_ref<std::string(Assembly&)> address) {
  Assembly assembly;
  std::string text = concat(assembly.guard(condition), instruction, ' ');
  text += address(assembly);
  text += concat(", ", assembly.inputs(emitter.pack(values)), ';');
  emitter.run(assembly, text);
}

/// Such as ".acquire.gpu".
std::string ordering_of(const Elements& access, bool is_atomic, unsigned sm) {
  if (access.order == Order::weak && !is_atomic) return "";
  constexpr const char* scopes[] = {"cta", "cluster", "gpu", "sys"};
  const Scope scope = access.scope == Scope::cluster && sm < 90 ? Scope::device : access.scope;
  return concat('.', stringifyOrder(std::max(access.order, Order::relaxed)).str(), '.',
                scopes[static_cast<int>(scope)]);
}

/// Such as ".add.f32".
std::string update_of(Operation* op, Type element, const Tiling& tiling) {
  const unsigned width = element.getIntOrFloatBitWidth();
  auto atomic = dyn_cast<AtomicOp>(op);
  if (!atomic) return concat(".cas.b", width);
  if (atomic.getKind() == Update::add && element.isFloat()) {
    if (element.isBF16() && tiling.sm < 90) tiling.refuse(op, "atomic additions of bfloat16 need sm_90 or later");
    return concat(".add", width == 16 ? ".noftz" : "", element.isBF16() ? ".bf" : ".f", width);
  }
  constexpr const char* updates[] = {"add.u", "and.b", "or.b", "xor.b", "exch.b", "min.s", "max.s", "min.u", "max.u"};
  return concat('.', updates[static_cast<int>(atomic.getKind())], width);
}

}  // namespace

void lower(Emitter& emitter, LoadOp op) {
  const Layout layout = Layout::of(op);
  const WindowShape shape(op);
  const Mask vector = mask_of(ArrayRef(shape.order).take_front(shape.vector_in(layout)));
  const Registers padding(1U << std::popcount(vector),
                          emitter.constant(shape.element, static_cast<std::int64_t>(op.getPadding())));
  const std::string instruction =
      concat("ld", space_of_windows(emitter), emitter.width_of(shape.element, padding.size()));
  Cursor cursor(emitter, op, layout);
  Registers registers(1U << std::popcount(layout.registers()));
  for (const Mask first : numbers_in(layout.registers() & ~vector)) {
    const Registers values = load_if(emitter, cursor.is_within(first), instruction, padding,
                                     [&](Assembly& assembly) { return cursor.address(first, assembly); });
    for (const auto [rest, value] : llvm::zip(numbers_in(vector), values))
      registers[compress(first | rest, layout.registers())] = value;
  }
  emitter.define(op, registers);
}

void lower(Emitter& emitter, StoreOp op) {
  const Layout layout = Layout::of(op.getValue());
  const WindowShape shape(op);
  const Mask vector = mask_of(ArrayRef(shape.order).take_front(shape.vector_in(layout)));
  const std::string instruction =
      concat("st", space_of_windows(emitter), emitter.width_of(shape.element, 1U << std::popcount(vector)));
  Cursor cursor(emitter, op, layout);
  const Value speaks = emitter.is_first(layout.copies());
  const Registers& registers = emitter.registers_of(op.getValue());
  for (const Mask first : numbers_in(layout.registers() & ~vector)) {
    const Registers values = vector_of(registers, layout, first, vector);
    store_if(emitter, emitter.conjoin(speaks, cursor.is_within(first)), instruction, values,
             [&](Assembly& assembly) { return cursor.address(first, assembly); });
  }
}

void lower(Emitter& emitter, CopyOp op) {
  const Layout layout = WindowShape(op).layout_to(op.getTarget().getType(), emitter.tiling.warp_bits());
  Cursor cursor(emitter, op, layout);
  start_copies(
      emitter, op, layout, [&](Mask first, Assembly& assembly) { return cursor.address(first, assembly); },
      [&](Mask first, unsigned count) { return op.getUnchecked() ? nullptr : cursor.bytes_within(first, count); });
}

void lower_elements(Emitter& emitter, Operation* op) {
  const Elements access = Elements::in(op);
  const Layout layout = Layout::of(access.value);
  const WindowShape shape(op);
  const Picker picker(emitter, access);
  if (target_of(op)) {
    return start_copies(
        emitter, op, layout, [&](Mask first, Assembly& assembly) { return picker.address(first, assembly); },
        [&](Mask first, unsigned count) {
          return emitter.select(picker.is_chosen(first), emitter.small(std::int64_t{count} * shape.bytes),
                                emitter.small(0));
        });
  }
  const Mask vector = mask_of(ArrayRef(shape.order).take_front(shape.vector_in(layout)));
  const bool is_atomic = isa<AtomicOp, SwapOp>(op);
  const std::string manner = concat(ordering_of(access, is_atomic, emitter.tiling.sm), ".global",
                                    is_atomic ? update_of(op, shape.element, emitter.tiling)
                                              : emitter.width_of(shape.element, 1U << std::popcount(vector)));
  const bool has_no_answer = isa<AtomicOp>(op) && op->use_empty() && !acquires(access.order) &&
                             cast<AtomicOp>(op).getKind() != Update::exchange;
  const bool only_writes = isa<ScatterOp>(op) || has_no_answer;
  const Value speaks = is_made_once(op) ? emitter.is_first(layout.copies()) : nullptr;
  Registers results(1U << std::popcount(layout.registers()));
  for (const Mask first : numbers_in(layout.registers() & ~vector)) {
    const auto part_of = [&](Value tile) { return vector_of(emitter.registers_of(tile), layout, first, vector); };
    const auto address = [&](Assembly& assembly) { return picker.address(first, assembly); };
    const Value condition = emitter.conjoin(speaks, picker.is_chosen(first));
    Registers values = part_of(access.value);
    if (only_writes) {
      store_if(emitter, condition, (is_atomic ? "red" : "st") + manner, values, address);
    } else if (isa<GatherOp>(op)) {
      values = load_if(emitter, condition, "ld" + manner, values, address);
    } else {
      auto swap = dyn_cast<SwapOp>(op);
      const Value otherwise = swap ? part_of(swap.getExpected())[0] : emitter.constant(shape.element, 0);
      values = load_if(emitter, condition, "atom" + manner, otherwise, [&](Assembly& assembly) {
        std::string text = address(assembly);
        if (swap) text += concat(", ", assembly.inputs(emitter.pack(otherwise)));
        return concat(text, ", ", assembly.inputs(emitter.pack(values)));
      });
    }
    for (const auto [rest, value] : llvm::zip(numbers_in(vector), values))
      results[compress(first | rest, layout.registers())] = value;
  }
  if (only_writes) return;
  exchange_tiles(emitter, op, results);
  emitter.define(op->getResult(0), results);
}

}  // namespace cupola::compiler::tile
