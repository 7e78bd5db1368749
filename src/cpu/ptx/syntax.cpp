#include "cpu/ptx/syntax.hpp"

#include <bit>

#include "support/text.hpp"

namespace cupola::cpu::ptx {

std::optional<Type> find_type(std::string_view word) {
  using enum Type::Kind;
  static constexpr std::pair<std::string_view, Type> types[] = {
      {"b32", b32},
      {"b64", b64},
      {"f32", f32},
      {"f64", f64},
      {"pred", ptx::pred},
      {"b8", {untyped, 8}},
      {"b16", {untyped, 16}},
      {"b128", {untyped, 128}},
      {"u8", {unsigned_int, 8}},
      {"u16", {unsigned_int, 16}},
      {"u32", {unsigned_int, 32}},
      {"u64", {unsigned_int, 64}},
      {"u16x2", {unsigned_int, 16, 2}},
      {"s8", {signed_int, 8}},
      {"s16", {signed_int, 16}},
      {"s32", {signed_int, 32}},
      {"s64", {signed_int, 64}},
      {"s16x2", {signed_int, 16, 2}},
      {"f16", {ieee, 16}},
      {"f16x2", {ieee, 16, 2}},
      {"bf16", {bfloat, 16}},
      {"bf16x2", {bfloat, 16, 2}},
      {"tf32", {tensor, 32}},
      {"e4m3x2", {e4m3, 8, 2}},
      {"e5m2x2", {e5m2, 8, 2}},
  };
  for (const auto& [name, type] : types) {
    if (name == word) return type;
  }
  return std::nullopt;
}

std::optional<Space> find_space(std::string_view word) {
  using enum Space;
  static constexpr std::pair<std::string_view, Space> spaces[] = {
      {"reg", reg},           {"global", global},      {"const", constant},         {"local", local},
      {"shared", shared},     {"shared::cta", shared}, {"shared::cluster", shared}, {"param", param},
      {"param::func", param}, {"param::entry", param},
  };
  for (const auto& [name, space] : spaces) {
    if (name == word) return space;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> literal_bits(const Operand& literal, Type type) {
  const bool untyped = type.kind == Type::Kind::untyped;
  const auto as_float = [&](double number) -> std::optional<std::uint64_t> {
    if (type == f64 || type == b64) return std::bit_cast<std::uint64_t>(number);
    if (type == f32 || type == b32) return std::bit_cast<std::uint32_t>(static_cast<float>(number));
    return std::nullopt;
  };
  switch (literal.kind) {
    case Operand::Kind::integer:
      if (type == pred) return literal.value != 0;
      if (type == f32 || type == f64) return as_float(static_cast<double>(static_cast<std::int64_t>(literal.value)));
      return literal.value;
    case Operand::Kind::single:
      if (type.bits() == 32 && (untyped || type.is_float())) return literal.value;
      return as_float(std::bit_cast<float>(static_cast<std::uint32_t>(literal.value)));
    case Operand::Kind::real:
      return as_float(std::bit_cast<double>(literal.value));
    default:
      return std::nullopt;
  }
}

bool Instruction::has(std::string_view modifier) const {
  for (const std::string_view present : modifiers) {
    if (present == modifier) return true;
  }
  return false;
}

std::string Instruction::spelling() const { return concat(opcode, modifiers.empty() ? "" : ".", join(modifiers, ".")); }

bool Instruction::is_block_barrier() const {
  return (opcode == "bar" || opcode == "barrier") && !has("warp") && !has("cluster");
}

bool Unit::are_copies(const Instruction& a, const Instruction& b) const {
  if (a.location == none) return false;
  std::uint32_t first = a.location;
  std::uint32_t second = b.location;
  while (first != none && second != none) {
    const Location& x = locations[first];
    const Location& y = locations[second];
    if (x.line == 0 || y.line == 0) return true;
    if (x.file != y.file || x.line != y.line || x.column != y.column) return false;
    if (!hides_merging) return true;  // Threads may call a Python function with a barrier from different lines.
    first = x.inlined_at;
    second = y.inlined_at;
  }
  return first == second;
}

void Unit::fail(std::uint32_t line, std::string_view what, LoadError::Kind kind) const {
  std::string message = concat(name.empty() ? "PTX" : name, ", line ", line, ": ");
  for (const char letter : what) message += letter >= ' ' && letter <= '~' ? letter : '?';
  throw LoadError(kind, message);
}

}  // namespace cupola::cpu::ptx
