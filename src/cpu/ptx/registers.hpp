// What a look at a whole function tells about its registers.
#pragma once

#include "cpu/ptx/flow.hpp"

namespace cupola::cpu::ptx {

struct RegisterUse {
  std::uint32_t mentions = 0;

  /// Whenever it holds a NaN, f32 arithmetic made it, and so the GPU would hold 0x7fffffff. Such a register may keep
  /// the host's NaN until something looks at its bits, which keeps that correction out of chains of arithmetic.
  bool computed_float = false;
};

/// Appends those that the operand names.
void collect_registers(const Operand& operand, std::vector<std::uint32_t>& registers);

std::vector<RegisterUse> register_uses(const Function& function);

/// For each register, whether one instruction alone writes it, and always before it is read. Most are like that.
std::vector<bool> single_assignments(const Function& function, const Flow& flow);

}  // namespace cupola::cpu::ptx
