// Instructions on texture and surface objects, which the runtime carries out.
#include <bit>

#include "cpu/translate/emitter.hpp"

namespace cupola::cpu::translate {
namespace {

using ptx::b32;

Value cell(Emitter& e, std::size_t offset) { return e.offset(e.scratch(), offset); }

/// Takes the geometry and `[object, {coordinates}]`. Leaves the latter in the scratch space, and returns the object.
Value locate(Emitter& e, std::size_t operand, Type type, Fetch& fetch) {
  const int geometry = e.choose({"1d", "2d", "3d", "a1d", "a2d"});
  if (geometry < 0) e.refuse("the geometry");
  fetch.axes = geometry % 3 + 1;
  fetch.layered = geometry >= 3;
  const Operand& place = e.operand(operand);
  if (place.kind != Operand::Kind::address || place.items.size() < 2)
    e.fail("expected an object and coordinates in brackets");
  if (place.items.size() > 2) e.refuse("samplers");
  const unsigned count = fetch.axes + fetch.layered;
  std::span<const Operand> items = e.elements(place.items[1], std::bit_ceil(count));
  if (fetch.layered) e.store(e.read(items[0], b32), cell(e, offsetof(Texel, layer)));
  items = items.subspan(fetch.layered);
  for (unsigned axis = 0; axis < fetch.axes; ++axis)
    e.store(e.read(items[axis], type), cell(e, offsetof(Texel, coordinates) + 4 * axis));
  return e.read(place.items[0], ptx::b64);
}

/// tex and tld4.
void sample(Emitter& e) {
  if (e.instruction().has("grad") || !e.take("v4") || e.operand(0).kind == Operand::Kind::pair) e.refuse();
  if (e.instruction().has("f16")) e.refuse(".f16");
  Fetch fetch;
  if (e.instruction().opcode == "tld4") fetch.gathered = 1 + e.require({"r", "g", "b", "a"});
  e.take_type("u32 s32 f32");
  const Type coordinate = e.take_type("s32 f32");
  fetch.whole = !coordinate.is_float();
  const Value object = locate(e, 1, coordinate, fetch);
  const bool has_level = e.choose({"base", "level"}) == 1;
  if (has_level && fetch.whole) e.refuse(".level with whole coordinates");
  if (e.operand_count() > 2U + has_level) e.refuse("offsets and comparisons");
  e.store(has_level ? e.read(2, ptx::f32) : constant(i32, 0), cell(e, offsetof(Texel, level)));
  e.service(nothing, "sample", e.add_site(), {object, word(std::bit_cast<Word>(fetch)), e.scratch()});
  const std::span<const Operand> results = e.elements(e.operand(0), 4);
  for (std::size_t i = 0; i < 4; ++i) e.write(results[i], e.load(i32, cell(e, offsetof(Texel, channels) + 4 * i)));
}

/// suld and sust.
void transfer(Emitter& e) {
  if (!e.take("b")) e.refuse();
  const bool writes = e.instruction().opcode == "sust";
  const unsigned count = 1U << (e.choose({"v2", "v4"}) + 1);
  const Type type = e.take_type("b8 b16 b32 b64");
  const unsigned size = type.width / 8;
  if (count * size > sizeof(Texel::channels)) e.fail("the vector is too long");
  e.choose({"ca", "cg", "cs", "cv", "wb", "wt"});
  Fetch fetch{.outside = static_cast<Fetch::Outside>(e.require({"trap", "clamp", "zero"}))};
  const Value object = locate(e, writes ? 0 : 1, b32, fetch);
  const std::span<const Operand> items = e.elements(e.operand(writes ? 1 : 0), count);
  const auto channel = [&](unsigned i) { return cell(e, offsetof(Texel, channels) + i * size); };
  for (unsigned i = 0; i < count && writes; ++i) e.store(e.read_low(items[i], type), channel(i));
  e.service(nothing, "use_surface", e.add_site({.size = count * size, .writes = writes}),
            {object, word(std::bit_cast<Word>(fetch)), e.scratch()});
  for (unsigned i = 0; i < count && !writes; ++i)
    e.write_extended(items[i], e.load(integer(type.width), channel(i)), type);
}

constexpr Rule rules[] = {{"tex", sample}, {"tld4", sample}, {"suld", transfer}, {"sust", transfer}};

}  // namespace

std::span<const Rule> texture_rules() { return rules; }

}  // namespace cupola::cpu::translate
