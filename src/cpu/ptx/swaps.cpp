#include "cpu/ptx/swaps.hpp"

#include <algorithm>
#include <ranges>
#include <tuple>

#include "cpu/ptx/registers.hpp"

namespace cupola::cpu::ptx {
namespace {

using Indices = std::vector<std::uint32_t>;

/// The instructions that give `operand` its value, directly or through those with one of the opcodes.
std::set<std::uint32_t> sources(const Function& function, const std::vector<Indices>& writers, const Operand& operand,
                                std::initializer_list<std::string_view> through) {
  std::set<std::uint32_t> found;
  Indices pending;
  collect_registers(operand, pending);
  while (!pending.empty()) {
    const std::uint32_t reg = pending.back();
    pending.pop_back();
    for (const std::uint32_t index : writers[reg]) {
      const Instruction& writer = function.body[index];
      if (!found.insert(index).second || std::ranges::count(through, writer.opcode) == 0) continue;
      for (const Operand& source : std::span(writer.operands).subspan(1)) collect_registers(source, pending);
    }
  }
  return found;
}

/// The loads that are only compared, to see whether an atomic on the same item would change anything.
Indices glances(const Function& function) {
  const auto item = [](const Operand& address) {
    return std::tuple(address.items[0].kind, address.items[0].index, address.items[0].value);
  };
  std::set<decltype(item({}))> updated;
  Indices named;
  for (const Instruction& instruction : function.body) {
    const std::vector<Operand>& operands = instruction.operands;
    const bool is_atomic = instruction.opcode == "atom" || instruction.opcode == "red";
    if (is_atomic && !instruction.has("add") && !instruction.has("inc") && !instruction.has("dec"))
      updated.insert(item(operands[instruction.opcode == "atom" ? 1 : 0]));
    for (std::size_t i = 0; i < operands.size() && instruction.opcode != "setp" && instruction.opcode != "cvt"; ++i) {
      if (i > 0 || operands[i].kind == Operand::Kind::address) collect_registers(operands[i], named);
    }
  }
  std::vector<bool> used(function.registers.size());
  for (const std::uint32_t reg : named) used[reg] = true;
  for (const Instruction& conversion : std::views::reverse(function.body)) {
    if (conversion.opcode != "cvt") continue;
    const Operand& result = conversion.operands[0];
    if (result.kind == Operand::Kind::reg && !used[result.index]) continue;
    for (const Operand& source : conversion.operands) {
      if (source.kind == Operand::Kind::reg) used[source.index] = true;
    }
  }
  Indices loads;
  for (std::uint32_t i = 0; i < function.body.size(); ++i) {
    const Instruction& load = function.body[i];
    if (load.opcode == "ld" && load.operands[0].kind == Operand::Kind::reg &&
        updated.contains(item(load.operands[1])) && !used[load.operands[0].index]) {
      loads.push_back(i);
    }
  }
  return loads;
}

}  // namespace

std::set<std::uint32_t> harmless_races(const Function& function) {
  std::vector<Indices> writers(function.registers.size());
  Indices swaps;
  for (std::uint32_t i = 0; i < function.body.size(); ++i) {
    const Instruction& instruction = function.body[i];
    if (instruction.operands.empty() || instruction.operands[0].kind == Operand::Kind::address) continue;
    Indices results;
    collect_registers(instruction.operands[0], results);
    for (const std::uint32_t reg : results) writers[reg].push_back(i);
    if (instruction.opcode == "atom" && instruction.has("cas")) swaps.push_back(i);
  }
  const auto rounds_to_word = [&](std::uint32_t index) {
    const Instruction& instruction = function.body[index];
    return instruction.opcode == "and" && instruction.operands[2].kind == Operand::Kind::integer &&
           static_cast<std::int32_t>(instruction.operands[2].value) == -4;
  };
  std::set<std::uint32_t> harmless;
  for (const std::uint32_t swap : swaps) {
    const std::vector<Operand>& operands = function.body[swap].operands;
    for (const std::uint32_t index : sources(function, writers, operands[2], {"mov", "cvt", "selp", "and", "or"})) {
      if (function.body[index].opcode == "ld") harmless.insert(index);
    }
    if (std::ranges::any_of(sources(function, writers, operands[1], {"mov", "cvt", "cvta"}), rounds_to_word))
      harmless.insert(swap);
  }
  std::ranges::copy(glances(function), std::inserter(harmless, harmless.end()));
  return harmless;
}

}  // namespace cupola::cpu::ptx
