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

  /// The test of an mbarrier, if its inputs never change and all else in the loop only follows from it. Otherwise none.
  std::uint32_t lone_test(const Indices& members) const {
    constexpr std::string_view harmless[] = {"bra", "selp", "setp", "mov", "not", "and", "cvt"};
    std::uint32_t test = none;
    for (const std::uint32_t index : members) {
      const Instruction& instruction = body_[index];
      const bool tests = instruction.has("try_wait") || instruction.has("test_wait");
      if (tests ? test != none : std::ranges::count(harmless, instruction.opcode) == 0) return none;
      if (instruction.opcode != "bra" && !steady_.contains(index)) return none;
      const auto is_inner = [&](std::uint32_t reg) { return definitions_.contains(reg); };
      if (!tests && !std::ranges::all_of(sources(instruction), is_inner)) return none;
      if (tests) test = index;
    }
    return test;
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

std::set<std::uint32_t> awaited_tests(const Function& function, const Flow& flow) {
  constexpr std::size_t longest = 16;
  std::set<std::uint32_t> tests;
  for (const Indices& members : flow.loops()) {
    if (members.size() <= longest) tests.insert(Loop(function, members).lone_test(members));
  }
  tests.erase(none);
  return tests;
}

}  // namespace cupola::cpu::ptx
