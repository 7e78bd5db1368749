#include "cpu/ptx/spins.hpp"

#include <algorithm>
#include <unordered_map>

#include "cpu/ptx/registers.hpp"

namespace cupola::cpu::ptx {
namespace {

using Indices = std::vector<std::uint32_t>;

bool loads_what_others_can_write(const Instruction& instruction) {
  return instruction.opcode == "ld" && !instruction.has("param") && !instruction.has("local") &&
         !instruction.has("const") && !instruction.has("nc");
}

Indices sources(const Instruction& instruction) {
  Indices registers;
  if (instruction.guard != none) registers.push_back(instruction.guard);
  for (std::size_t i = 1; i < instruction.operands.size(); ++i) collect_registers(instruction.operands[i], registers);
  return registers;
}

class Loop {
 public:
  Loop(const Function& function, const Indices& members) : body_(function.body) {
    for (const std::uint32_t index : members) {
      const Instruction& instruction = body_[index];
      Indices results;
      if (!instruction.operands.empty() && instruction.operands[0].kind != Operand::Kind::address) {
        collect_registers(instruction.operands[0], results);
      }
      for (const std::uint32_t reg : results) definitions_[reg].push_back(index);
      const bool steers = instruction.opcode == "bra" || instruction.opcode == "ret" || instruction.opcode == "exit";
      if (steers && instruction.guard != none) conditions_.push_back(instruction.guard);
    }
    for (const std::uint32_t index : members) {
      const Instruction& instruction = body_[index];
      if (!instruction.operands.empty() && !loads_what_others_can_write(instruction) && is_steady(instruction))
        steady_.insert(index);
    }
  }

  void find_awaited(std::set<std::uint32_t>& loads) {
    while (!conditions_.empty()) {
      const std::uint32_t reg = conditions_.back();
      conditions_.pop_back();
      const auto found = definitions_.find(reg);
      if (found == definitions_.end() || !followed_.insert(reg).second) continue;
      for (const std::uint32_t index : found->second) {
        if (loads_what_others_can_write(body_[index]) && is_steady(body_[index])) loads.insert(index);
        for (const std::uint32_t source : sources(body_[index])) conditions_.push_back(source);
      }
    }
  }

 private:
  /// Whether its inputs are the same at every turn.
  bool is_steady(const Instruction& instruction) const {
    const Indices inputs = sources(instruction);
    return std::all_of(inputs.begin(), inputs.end(), [&](std::uint32_t reg) {
      const auto found = definitions_.find(reg);
      return found == definitions_.end() || (found->second.size() == 1 && steady_.contains(found->second[0]));
    });
  }

  const std::vector<Instruction>& body_;
  std::unordered_map<std::uint32_t, Indices> definitions_;  ///< Those inside the loop, by register.
  std::set<std::uint32_t> steady_;
  Indices conditions_;
  std::set<std::uint32_t> followed_;
};

}  // namespace

std::set<std::uint32_t> awaited_loads(const Function& function, const Flow& flow) {
  std::set<std::uint32_t> loads;
  for (const Indices& members : flow.loops()) Loop(function, members).find_awaited(loads);
  return loads;
}

}  // namespace cupola::cpu::ptx
