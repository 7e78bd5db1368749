// Instructions that make, convert and examine addresses.
#include <bit>

#include "cpu/translate/emitter.hpp"

namespace cupola::cpu::translate {
namespace {

using ptx::b32;
using ptx::b64;
constexpr std::string_view addresses = "u32 u64";

void convert_address(Emitter& e) {
  const bool to_space = e.take("to");
  Space space = e.take_space();
  const Type type = e.take_type(addresses);
  if (space == Space::generic) e.fail("a state space is missing");
  if (space == Space::param && !to_space) space = e.space_of(e.operand(1), space);
  const Value address = e.read(1, type);
  const Value start = e.window(space);
  e.write(start ? e.op(to_space ? "sub" : "add", address, e.resize(e.as_bits(start), type.width)) : address);
}

/// Whether a shared address belongs to this block rather than to another of its cluster.
Value is_own(Emitter& e, Value shared_address) {
  const Value origin = e.shared_origin();
  return e.icmp("ult", e.op("sub", e.resize(shared_address, 32), origin),
                e.block_field(i32, offsetof(BlockState, shared_stride)));
}

void test_space(Emitter& e) {
  const Space space = e.take_space();
  if (space == Space::generic) e.fail("a state space is missing");
  const Value address = e.read(1, b64);
  if (space == Space::global) {
    const Value windowed = e.op("or", lies_in(e, Space::shared, address), lies_in(e, Space::local, address));
    return e.write(e.invert(e.op("or", windowed, lies_in(e, Space::constant, address))));
  }
  const Value inside = lies_in(e, space, address);
  if (space != Space::shared || e.instruction().has("shared::cluster")) return e.write(inside);
  e.write(e.op("and", inside, is_own(e, e.op("sub", address, e.as_bits(e.window(space))))));
}

/// mapa and getctarank.
void locate_in_cluster(Emitter& e) {
  const bool generic = e.take_space() == Space::generic;
  const Type type = e.take_type(addresses);
  const Value start = e.resize(generic ? e.as_bits(e.window(Space::shared)) : word(0), type.width);
  const Value stride = e.resize(e.block_field(i32, offsetof(BlockState, shared_stride)), type.width);
  const Value address = e.op("sub", e.read(1, type), start);
  if (e.instruction().opcode == "getctarank") return e.write(e.resize(e.op("udiv", address, stride), 32));
  const Value origin = e.op("mul", e.resize(e.read(2, b32), type.width), stride);
  e.write(e.op("add", e.op("add", start, origin), e.op("urem", address, stride)));
}

void allocate_on_stack(Emitter& e) {
  const Type type = e.take_type(addresses);
  const Value requested = e.operand_count() > 2 ? e.read(2, b32) : word(0);
  const Word alignment = std::bit_ceil(std::max<Word>(requested.is_constant ? requested.payload : 0, 16));
  const Value top = e.thread_field(offsetof(ThreadState, local_top));
  const Value start = e.op("and", e.op("add", e.load(i64, top), alignment - 1), ~(alignment - 1));
  e.store(e.intrinsic("uadd.sat", {start, e.resize(e.read(1, type), 64)}), top);
  e.traits.unbounded_stack = true;
  e.check_stack();
  e.write(e.resize(start, type.width));
}

constexpr Rule rules[] = {
    {"cvta", convert_address},
    {"isspacep", test_space},
    {"mapa", locate_in_cluster},
    {"getctarank", locate_in_cluster},
    {"alloca", allocate_on_stack},
    {"stacksave",
     [](Emitter& e) {
       e.write(e.resize(e.load(i64, e.thread_field(offsetof(ThreadState, local_top))), e.take_type(addresses).width));
     }},
    {"stackrestore",
     [](Emitter& e) {
       e.store(e.resize(e.read(0, e.take_type(addresses)), 64), e.thread_field(offsetof(ThreadState, local_top)));
       e.check_stack();
     }},
};

}  // namespace

Value lies_in(Emitter& e, Space space, Value address) {
  Value size;
  if (space == Space::shared) {
    size = e.resize(e.block_field(i32, offsetof(BlockState, shared_size)), 64);
  } else if (space == Space::local) {
    size = e.load(i64, e.thread_field(offsetof(ThreadState, local_size)));
  } else if (space == Space::param) {
    size = e.resize(e.block_field(i32, offsetof(BlockState, parameter_size)), 64);
  } else {
    size = word(e.program().const_storage_bytes());
  }
  return e.icmp("ult", e.op("sub", address, e.as_bits(e.window(space))), size);
}

std::span<const Rule> address_rules() { return rules; }

}  // namespace cupola::cpu::translate
