#include "cpu/ptx/origins.hpp"

#include <algorithm>
#include <set>

#include "cpu/ptx/registers.hpp"

namespace cupola::cpu::ptx {

using Indices = std::vector<std::uint32_t>;

Origins::Origins(const Function& function) : function_(function), registers_(function.registers.size()) {
  find_packed_arrays();
  for (const Variable& variable : function.variables) {
    if (variable.reg != none) registers_[variable.reg].kind = Knowledge::Kind::number;
  }
  std::vector<Indices> readers(registers_.size());
  Indices pending;
  Indices named;
  for (auto i = static_cast<std::uint32_t>(function.body.size()); i-- > 0;) {
    const std::vector<Operand>& operands = function.body[i].operands;
    if (operands.empty() || operands[0].kind == Operand::Kind::address) continue;
    named.clear();
    for (const Operand& source : std::span(operands).subspan(1)) collect_registers(source, named);
    for (const std::uint32_t reg : named) readers[reg].push_back(i);
    pending.push_back(i);
  }
  while (!pending.empty()) {
    const Instruction& instruction = function.body[pending.back()];
    pending.pop_back();
    const Knowledge value = result(instruction);
    named.clear();
    collect_registers(instruction.operands[0], named);
    for (const std::uint32_t reg : named) {
      const Knowledge joined = join(registers_[reg], value);
      if (joined == registers_[reg]) continue;
      registers_[reg] = joined;
      pending.insert(pending.end(), readers[reg].begin(), readers[reg].end());
    }
  }
}

/// Compilers keep the address of `__local_depot` in %SPL and %SP, and take that of each array in it by `add.u64`.
void Origins::find_packed_arrays() {
  std::uint32_t depot = none;
  std::set<std::uint32_t> frame;
  std::set<std::uint64_t> starts;
  for (const Instruction& instruction : function_.body) {
    const std::vector<Operand>& operands = instruction.operands;
    if (operands.size() < 2 || operands[0].kind != Operand::Kind::reg) continue;
    const Operand& source = operands[1];
    const bool from_frame = source.kind == Operand::Kind::reg && frame.contains(source.index);
    if (depot == none && instruction.opcode == "mov" && source.kind == Operand::Kind::variable &&
        function_.variables[source.index].name.starts_with("__local_depot")) {
      depot = source.index;
      frame.insert(operands[0].index);
    } else if (from_frame && instruction.opcode == "cvta") {
      frame.insert(operands[0].index);
    } else if (from_frame && instruction.opcode == "add" && instruction.has("u64") && operands.size() == 3 &&
               operands[2].kind == Operand::Kind::integer && operands[2].value < function_.variables[depot].size) {
      packed_[&instruction] = {.index = depot, .offset = operands[2].value};
      starts.insert(operands[2].value);
    }
  }
  for (auto& [instruction, array] : packed_) {
    const auto next = starts.upper_bound(array.offset);
    array.size = (next == starts.end() ? function_.variables[depot].size : *next) - array.offset;
  }
}

std::optional<Origin> Origins::find(const Operand& operand) const {
  const Knowledge known = of(operand);
  return known.kind == Knowledge::Kind::address ? std::optional(known.origin) : std::nullopt;
}

Origins::Knowledge Origins::of(const Operand& operand) const {
  using enum Knowledge::Kind;
  switch (operand.kind) {
    case Operand::Kind::reg:
      return registers_[operand.index];
    case Operand::Kind::variable:
    case Operand::Kind::symbol:
      return {address, {operand.kind, operand.index}};
    case Operand::Kind::vector:
      return {std::ranges::any_of(operand.items, [&](const Operand& item) { return of(item).is_tainted(); }) ? anything
                                                                                                             : number};
    default:
      return {number};
  }
}

Origins::Knowledge Origins::join(const Knowledge& a, const Knowledge& b) {
  using enum Knowledge::Kind;
  if (a.kind == unset || a == b) return b;
  if (b.kind == unset) return a;
  return {a.is_tainted() || b.is_tainted() ? anything : difference};
}

Origins::Knowledge Origins::sum(const Knowledge& a, const Knowledge& b) {
  using enum Knowledge::Kind;
  if (a.kind == unset || b.kind == unset) return {};
  if (a.kind == number) return b;
  if (b.kind == number) return a;
  return {a.is_tainted() || b.is_tainted() ? anything : difference};
}

Origins::Knowledge Origins::result(const Instruction& instruction) const {
  using enum Knowledge::Kind;
  if (const auto array = packed_.find(&instruction); array != packed_.end()) return {address, array->second};
  const std::string_view op = instruction.opcode;
  const auto sources = std::span(instruction.operands).subspan(1);
  const auto tainted = [&](std::span<const Operand> some) {
    return std::ranges::any_of(some, [&](const Operand& source) { return of(source).is_tainted(); });
  };
  if (instruction.operands[0].kind == Operand::Kind::reg) {
    const bool by_constant = sources.size() == 2 && sources[1].kind == Operand::Kind::integer;
    if (sources.size() == 1 && (op == "mov" || op == "cvta" || op == "cvt")) return of(sources[0]);
    if (sources.size() == 2 && op == "add") return sum(of(sources[0]), of(sources[1]));
    if (by_constant && (op == "sub" || op == "or")) return of(sources[0]);
    if (sources.size() == 3 && op == "selp") return join(of(sources[0]), of(sources[1]));
    if (sources.size() == 3 && op == "mad" && !tainted(sources.first(2))) return of(sources[2]);
  }
  if (op == "setp" || op == "call") return {number};
  return {tainted(sources) ? anything : op == "sub" || op == "neg" || op == "not" ? difference : number};
}

}  // namespace cupola::cpu::ptx
