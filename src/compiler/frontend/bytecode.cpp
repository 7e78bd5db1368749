#include "compiler/frontend/bytecode.hpp"

#include <algorithm>
#include <stdexcept>

namespace cupola::compiler {
namespace {

bool has_target(const Bytecode& instruction) {
  return instruction.opcode == Opcode::jump || instruction.opcode == Opcode::jump_if ||
         instruction.opcode == Opcode::for_iter;
}

}  // namespace

Opcode opcode_named(std::string_view name) {
  constexpr std::string_view names[] = {
      "constant",    "null",      "load",         "load_cell",     "store",           "unbind",   "pop",
      "copy",        "swap",      "attribute",    "set_attribute", "operation",       "set_item", "call",
      "call_spread", "list",      "list_append",  "list_extend",   "list_finish",     "unpack",   "unpack_star",
      "assigns",     "function",  "set_captures", "set_defaults",  "set_annotations", "jump",     "jump_if",
      "for_iter",    "give_back", "raise",        "refuse"};
  static_assert(std::size(names) == static_cast<std::size_t>(Opcode::refuse) + 1);
  const auto* found = std::find(std::begin(names), std::end(names), name);
  if (found == std::end(names)) throw std::invalid_argument(concat("unknown opcode ", name));
  return static_cast<Opcode>(found - names);
}

void unroll_loop(std::vector<Bytecode>& code, int head, std::int64_t count) {
  const int end = code[head].number, length = end - head;
  if (count > (max_unrolled_instructions - std::ssize(code)) / length) {
    fail("unrolling this loop ", count, " times would exceed ", max_unrolled_instructions, " instructions");
  }
  // The copies are followed by one more `for_iter`, which finds the iterator exhausted, and its unreachable body.
  const int copies = static_cast<int>(count), growth = (copies - 1) * length + 2;
  const auto moved = [&](int target) { return target >= end ? target + growth : target; };
  std::vector<Bytecode> result;
  const auto add = [&](Bytecode instruction, auto retarget) {
    if (has_target(instruction)) instruction.number = retarget(instruction.number);
    result.push_back(std::move(instruction));
  };
  code[head].extra = 1;
  for (int i = 0; i < head; ++i) add(code[i], moved);
  for (int copy = 0; copy < copies; ++copy) {
    for (int i = head; i < end; ++i) {
      add(code[i], [&](int target) {
        if (target < head || target >= end) return moved(target);
        return target + (target == head ? copy + 1 : copy) * length;
      });
    }
  }
  add(code[head], moved);
  add({.opcode = Opcode::refuse, .name = "this loop cannot be unrolled", .position = code[head].position}, moved);
  for (int i = end; i < std::ssize(code); ++i) add(code[i], moved);
  code = std::move(result);
}

}  // namespace cupola::compiler
