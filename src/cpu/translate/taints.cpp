#include "cpu/translate/taints.hpp"

#include <algorithm>

#include "cpu/translate/emitter.hpp"

namespace cupola::cpu::translate {
namespace {

using Kind = Operand::Kind;
using Indices = std::vector<std::uint32_t>;

constexpr Value clean = constant(i32, 0);

bool is_clean(Value taint) { return taint.is_constant; }
bool is_one_of(std::string_view opcode, Words opcodes) { return std::ranges::count(opcodes, opcode) != 0; }
std::uint64_t first_bytes(unsigned count) { return (std::uint64_t{1} << std::clamp(count, 1U, 8U)) - 1; }

bool has_result(const ptx::Instruction& instruction) {
  return !instruction.operands.empty() && instruction.operands[0].kind != Kind::address;
}

/// Its result comes from elsewhere, or from parts of its operands that cannot be told.
bool forgets(const ptx::Instruction& instruction) {
  return is_one_of(instruction.opcode, {"ld", "ldu", "atom", "call", "bar", "barrier", "vote", "match", "redux", "mma",
                                        "wmma", "wgmma", "ldmatrix", "movmatrix", "mbarrier", "lop3", "shf"});
}

/// Whether it loads what cannot be unset: a constant, or a parameter of the kernel.
bool loads_given(const ptx::Function& function, const ptx::Instruction& load) {
  if (!load.has("param") || !function.is_kernel) return load.has("const");
  const Operand& base = load.operands[1].items[0];
  return base.kind != Kind::variable || base.index < function.parameter_count;
}

}  // namespace

Taints::Taints(Emitter& e) : e_(e), suspects_(e.function().registers.size()), slots_(suspects_.size()) {
  find_suspects();
  for (const ptx::Instruction& instruction : e.function().body) {
    if (instruction.opcode != "st") continue;
    const Operand& base = instruction.operands[0].items[0];
    stored_offsets_[base.index].insert(static_cast<std::int64_t>(base.value));
  }
}

void Taints::find_suspects() {
  const ptx::Function& function = e_.function();
  std::vector<Indices> followers(suspects_.size());
  Indices pending(function.unset_registers.begin(), function.unset_registers.end());
  for (const ptx::Instruction& instruction : function.body) {
    if (!has_result(instruction)) continue;
    if (is_one_of(instruction.opcode, {"ld", "ldu"}) && !loads_given(function, instruction))
      ptx::collect_registers(instruction.operands[0], pending);
    if (forgets(instruction)) continue;
    Indices sources;
    for (const Operand& source : std::span(instruction.operands).subspan(1)) ptx::collect_registers(source, sources);
    for (const std::uint32_t source : sources) ptx::collect_registers(instruction.operands[0], followers[source]);
  }
  while (!pending.empty()) {
    const std::uint32_t reg = pending.back();
    pending.pop_back();
    if (!suspects_[reg]) pending.insert(pending.end(), followers[reg].begin(), followers[reg].end());
    suspects_[reg] = true;
  }
}

Value Taints::slot(std::uint32_t reg) {
  if (!slots_[reg]) {
    slots_[reg] = e_.slot(i32);
    e_.at_entry([&] { return e_.store(clean, slots_[reg]), Value{}; });
  }
  return slots_[reg];
}

unsigned Taints::width(const Operand& operand) const {
  return operand.kind == Kind::reg ? e_.function().registers[operand.index] : 0;
}

Value Taints::of(const Operand& operand) {
  Value taint = operand.kind == Kind::reg && suspects_[operand.index] ? e_.load(i32, slot(operand.index)) : clean;
  for (const Operand& item : operand.items) taint = merged(taint, of(item));
  return taint;
}

void Taints::assign(const Operand& operand, Value taint) {
  for (const Operand& item : operand.items) assign(item, taint);
  if (operand.kind != Kind::reg || !suspects_[operand.index]) return;
  e_.store(only(taint, constant(i32, first_bytes(width(operand) / 8))), slot(operand.index));
}

Value Taints::bytes_of(Value taint) { return e_.op("and", taint, tainted_bytes); }

Value Taints::only(Value taint, Value bytes) {
  if (is_clean(taint) || (bytes.is_constant && bytes.payload == tainted_bytes)) return taint;
  const Value kept = e_.op("and", taint, e_.op("or", bytes, ~tainted_bytes));
  return e_.select(e_.icmp("ne", bytes_of(kept), 0), kept, 0);
}

/// The taint of `count` bytes that start at byte `from`, when they start at byte `to`.
Value Taints::moved(Value taint, unsigned from, unsigned to, unsigned count) {
  if (is_clean(taint) || count == 0 || from >= 8 || to >= 8) return clean;
  const Value part = e_.op("and", e_.op("lshr", bytes_of(taint), from), first_bytes(count));
  const Value bytes = bytes_of(e_.op("shl", part, to));
  return e_.select(e_.icmp("ne", bytes, 0), e_.op("or", e_.op("and", taint, ~tainted_bytes), bytes), 0);
}

Value Taints::merged(Value a, Value b) {
  if (is_clean(a) || is_clean(b)) return is_clean(a) ? b : a;
  return e_.op("or", e_.select(e_.icmp("ne", a, 0), a, b), bytes_of(b));
}

Value Taints::computed(Value taint) {
  if (is_clean(taint)) return clean;
  return e_.select(e_.icmp("ne", taint, 0), e_.op("or", taint, taint_computed | tainted_bytes), 0);
}

void Taints::require(Value taint, Use use) {
  if (is_clean(taint)) return;
  const Value site = e_.add_site();
  e_.rarely(e_.icmp("ne", taint, 0), [&] { e_.service(nothing, "use_unset", site, {taint, word(use)}); });
}

void Taints::check_guard() {
  if (const std::uint32_t guard = e_.instruction().guard; guard != ptx::none)
    require(of({.kind = Kind::reg, .index = guard}), Use::branch);
}

/// What is left of one operand's taint after `and` or `or`, where the other operand may decide the result.
Value Taints::through_logic(const Operand& operand, const Operand& other) {
  const Value taint = of(operand);
  const bool is_and = e_.instruction().opcode == "and";
  if (is_clean(taint)) return clean;
  if (other.kind == Kind::reg) {
    const Value value = e_.read(other, {.width = width(other)});
    const Value decides = e_.icmp("eq", is_and ? value : e_.invert(value), 0);
    const Value is_known = e_.icmp("eq", of(other), 0);
    return e_.select(e_.op("and", decides, is_known), clean, taint);
  }
  if (other.kind != Kind::integer || width(operand) < 8) return taint;
  // A mask that keeps the highest bit makes room for a bit field, and then bytes are too coarse to tell.
  const std::uint64_t kept = is_and ? other.value : ~other.value;
  const bool inserts = is_and && (kept >> (width(operand) - 1) & 1) != 0;
  std::uint64_t bytes = 0;
  for (unsigned i = 0; i < 8; ++i) {
    const std::uint64_t byte = kept >> 8 * i & 0xff;
    bytes |= std::uint64_t{inserts ? byte == 0xff : byte != 0} << i;
  }
  return only(taint, constant(i32, bytes));
}

/// For shifts, `bfe`, `bfi` and `prmt`. A place that is known only at run time hides the taint of a part.
Value Taints::through_bytes() {
  const ptx::Instruction& instruction = e_.instruction();
  const std::vector<Operand>& operands = instruction.operands;
  const std::string_view op = instruction.opcode;
  const std::span<const Operand> places = std::span(operands).subspan(op == "bfi" || op == "prmt" ? 3 : 2);
  const Value first = of(operands[1]);
  if (!std::ranges::all_of(places, [](const Operand& place) { return place.kind == Kind::integer; })) {
    Value taint = clean;
    if (op.starts_with("sh") && !is_clean(first))
      taint = e_.select(e_.icmp("eq", bytes_of(first), first_bytes(width(operands[1]) / 8)), first, 0);
    for (const Operand& place : places) taint = merged(taint, of(place));
    return computed(taint);
  }
  const auto bit = static_cast<unsigned>(places[0].value & 0xff);
  if (op == "prmt") {
    const Value both = merged(first, moved(of(operands[2]), 0, 4, 4));
    Value taint = clean;
    for (unsigned i = 0; i < 4 && instruction.modifiers.size() == 1; ++i)
      taint = merged(taint, moved(both, places[0].value >> 4 * i & 7, i, 1));
    return taint;
  }
  if (op == "shl") return moved(first, 0, bit / 8, 8);
  if (op == "shr") return moved(first, bit / 8, 0, 8);
  const unsigned count = (bit % 8 + (places[1].value & 0xff) + 7) / 8;
  if (op == "bfe") return moved(first, bit / 8, 0, count);
  const std::uint64_t replaced = bit < 64 ? first_bytes(count) << bit / 8 : 0;
  return merged(moved(first, 0, bit / 8, count), only(of(operands[2]), constant(i32, ~replaced & tainted_bytes)));
}

Value Taints::of_result() {
  const ptx::Instruction& instruction = e_.instruction();
  const std::vector<Operand>& operands = instruction.operands;
  const std::string_view op = instruction.opcode;
  if (forgets(instruction)) return clean;
  if (op == "and" || op == "or")
    return merged(through_logic(operands[1], operands[2]), through_logic(operands[2], operands[1]));
  if (is_one_of(op, {"shl", "shr", "bfe", "bfi", "prmt"})) return through_bytes();
  if (op == "selp") {
    const Value chosen = e_.select(e_.read(operands[3], ptx::pred), of(operands[1]), of(operands[2]));
    return merged(computed(of(operands[3])), chosen);
  }
  if (op == "cvt" && operands.size() == 2 && instruction.modifiers.size() == 2) {
    const auto to = ptx::find_type(instruction.modifiers[0]), from = ptx::find_type(instruction.modifiers[1]);
    if (to && from) {
      const Value taint = moved(of(operands[1]), 0, 0, from->bits() / 8);
      return to->is_float() || from->is_float() ? computed(taint) : moved(taint, 0, 0, to->bits() / 8);
    }
  }
  Value taint = clean;
  for (const Operand& source : std::span(operands).subspan(1)) taint = merged(taint, of(source));
  return op == "mov" ? taint : computed(taint);
}

/// For a `mov` that packs or unpacks.
bool Taints::follow_move() {
  const std::vector<Operand>& operands = e_.instruction().operands;
  if (e_.instruction().opcode != "mov" || operands[0].items.empty() == operands[1].items.empty()) return false;
  const bool packs = operands[0].items.empty();
  const Operand& whole = operands[packs ? 0 : 1];
  const std::vector<Operand>& parts = operands[packs ? 1 : 0].items;
  const unsigned bytes = width(whole) / 8 / parts.size();
  Value taint = packs ? clean : of(whole);
  for (unsigned i = 0; i < parts.size(); ++i) {
    if (packs) taint = merged(taint, moved(of(parts[i]), 0, i * bytes, bytes));
    if (!packs) assign(parts[i], moved(taint, i * bytes, 0, bytes));
  }
  if (packs) assign(whole, width(whole) > 64 ? clean : taint);
  return true;
}

/// See `unset_register`.
bool Taints::follow_hint() {
  const std::vector<Operand>& operands = e_.instruction().operands;
  const auto is_hint = [&](std::size_t index) {
    return operands[index].kind == Kind::reg && e_.function().unset_registers.contains(operands[index].index);
  };
  const bool is_value = e_.instruction().opcode == "mov" && is_hint(1);
  if (!is_value && !(e_.instruction().opcode == "add" && is_hint(0) && width(operands[0]) == 64)) return false;
  const Value site = e_.add_site();
  const Value taint = e_.resize(e_.service(i64, "declare_unset", site), 32);
  if (is_value) return assign(operands[0], taint), true;
  e_.service(nothing, "renew_unset", site, {e_.read(operands[1], ptx::b64), e_.read(operands[2], ptx::b64), taint});
  return true;
}

/// A callee that is not PTX would leave what an earlier call has put in the same place.
void Taints::forget_results() {
  const Operand& results = e_.instruction().operands[0];
  for (const Operand& result : results.items) {
    if (result.kind != Kind::variable) continue;
    e_.service(nothing, "store_unset", e_.add_site({.space = Space::param}),
               {e_.parameter(result.index), word(e_.variable(result).size), clean, word(0)});
  }
}

void Taints::propagate() {
  const ptx::Instruction& instruction = e_.instruction();
  const std::vector<Operand>& operands = instruction.operands;
  const std::string_view op = instruction.opcode;
  for (const Operand& operand : operands) {
    if (operand.kind == Kind::address && !op.starts_with("prefetch")) require(of(operand), Use::address);
  }
  if (op == "brx") return require(of(operands[0]), Use::branch);
  if ((op == "atom" || op == "red") && !instruction.has("cas") && !instruction.has("exch"))
    require(of(operands[op == "atom" ? 2 : 1]), Use::update);
  if (op == "call") forget_results();
  if (!has_result(instruction)) return;
  Indices results;
  ptx::collect_registers(operands[0], results);
  if (std::ranges::none_of(results, [&](std::uint32_t reg) { return suspects_[reg]; })) return;
  // A shuffle's rule has yet to take the taint of its source, which may be the same register.
  if (op != "shfl" && !follow_hint() && !follow_move()) assign(operands[0], of_result());
}

void Taints::load(const Operand& item, Value address, unsigned size, Value site, Value is_unset) {
  if (item.kind != Kind::reg || !suspects_[item.index]) return;
  const auto ask = [&] { assign(item, e_.resize(e_.service(i64, "load_unset", site, {address, word(size)}), 32)); };
  is_unset ? e_.rarely(e_.icmp("ne", is_unset, 0), ask) : ask();
}

void Taints::store(const Operand& item, Value address, unsigned size, Value site, bool is_member) {
  const Value taint = of(item);
  const auto tell = [&] { e_.service(nothing, "store_unset", site, {address, word(size), taint, word(is_member)}); };
  if (e_.instruction().has("param")) return tell();
  if (!is_clean(taint)) e_.rarely(e_.icmp("ne", taint, 0), tell);
}

bool Taints::has_neighbours(const Operand& address) const {
  constexpr std::int64_t reach = 16;
  const auto offset = static_cast<std::int64_t>(address.items[0].value);
  const std::set<std::int64_t>& offsets = stored_offsets_.at(address.items[0].index);
  const auto here = offsets.find(offset);
  const auto is_near = [&](std::int64_t low, std::int64_t high) { return Word(high) - Word(low) < reach; };
  return (here != offsets.begin() && is_near(*std::prev(here), offset)) ||
         (std::next(here) != offsets.end() && is_near(offset, *std::next(here)));
}

}  // namespace cupola::cpu::translate
