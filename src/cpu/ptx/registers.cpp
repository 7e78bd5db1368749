#include "cpu/ptx/registers.hpp"

namespace cupola::cpu::ptx {
namespace {

using Indices = std::vector<std::uint32_t>;

bool is_arithmetic(const Instruction& instruction) {
  for (const std::string_view opcode : {"add", "sub", "mul", "fma", "mad", "div", "rcp", "sqrt"}) {
    if (instruction.opcode == opcode) return instruction.has("f32");
  }
  return false;
}

/// Whether it only chooses among registers and constants other than NaN.
bool is_copy(const Instruction& instruction) {
  const std::size_t sources = instruction.opcode == "mov" ? 1 : instruction.opcode == "selp" ? 2 : 0;
  if (sources == 0 || instruction.operands.size() <= sources) return false;
  for (const Operand& source : std::span(instruction.operands).subspan(1, sources)) {
    const auto bits = literal_bits(source, b32);
    if (bits ? (*bits & 0x7fffffff) > 0x7f800000 : source.kind != Operand::Kind::reg) return false;
  }
  return !instruction.has("pred");
}

/// The registers that `seeds` reach through copies.
std::vector<bool> spread(Indices seeds, const std::vector<Indices>& copies) {
  std::vector<bool> reached(copies.size());
  while (!seeds.empty()) {
    const std::uint32_t reg = seeds.back();
    seeds.pop_back();
    if (reached[reg]) continue;
    reached[reg] = true;
    seeds.insert(seeds.end(), copies[reg].begin(), copies[reg].end());
  }
  return reached;
}

}  // namespace

void collect_registers(const Operand& operand, Indices& registers) {
  if (operand.kind == Operand::Kind::reg) registers.push_back(operand.index);
  for (const Operand& item : operand.items) collect_registers(item, registers);
}

std::vector<RegisterUse> register_uses(const Function& function) {
  Indices mentioned;
  Indices computed;
  Indices other;
  std::vector<Indices> copies(function.registers.size());
  for (const Variable& variable : function.variables) {
    if (variable.reg == none) continue;
    mentioned.push_back(variable.reg);
    other.push_back(variable.reg);
  }
  for (const Instruction& instruction : function.body) {
    if (instruction.operands.empty()) continue;
    for (const Operand& operand : instruction.operands) collect_registers(operand, mentioned);
    const Operand& result = instruction.operands[0];
    if (result.kind == Operand::Kind::reg && is_copy(instruction)) {
      for (std::size_t i = 1; i < instruction.operands.size() && i <= 2; ++i) {
        const Operand& source = instruction.operands[i];
        if (source.kind == Operand::Kind::reg) copies[source.index].push_back(result.index);
      }
    } else {
      collect_registers(result, is_arithmetic(instruction) ? computed : other);
    }
  }
  const std::vector<bool> from_arithmetic = spread(std::move(computed), copies);
  const std::vector<bool> from_other = spread(std::move(other), copies);
  std::vector<RegisterUse> uses(function.registers.size());
  for (const std::uint32_t reg : mentioned) {
    ++uses[reg].mentions;
    uses[reg].computed_float = from_arithmetic[reg] && !from_other[reg] && function.registers[reg] == 32;
  }
  return uses;
}

std::vector<bool> single_assignments(const Function& function, const Flow& flow) {
  std::vector<bool> single(function.registers.size(), true);
  for (const Variable& variable : function.variables) {
    if (variable.reg != none) single[variable.reg] = false;
  }
  Indices writers(single.size(), none);
  Indices read;
  Indices written;
  for (std::uint32_t i = 0; i < function.body.size(); ++i) {
    const Instruction& instruction = function.body[i];
    read.assign(instruction.guard != none, instruction.guard);
    written.clear();
    for (const Operand& operand : instruction.operands) {
      const bool is_result = &operand == instruction.operands.data() && operand.kind != Operand::Kind::address;
      collect_registers(operand, is_result ? written : read);
      if (is_result && instruction.opcode == "wgmma") collect_registers(operand, read);
    }
    for (const std::uint32_t reg : read)
      single[reg] = single[reg] && writers[reg] != none && flow.leads_to(writers[reg], i);
    for (const std::uint32_t reg : written) {
      single[reg] = single[reg] && writers[reg] == none && instruction.guard == none;
      writers[reg] = i;
    }
  }
  return single;
}

}  // namespace cupola::cpu::ptx
