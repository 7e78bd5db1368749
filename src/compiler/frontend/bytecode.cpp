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
      "call_spread", "list",      "list_append",  "list_extend",   "set_aside",       "unpack",   "unpack_star",
      "assigns",     "function",  "set_captures", "set_defaults",  "set_annotations", "jump",     "jump_if",
      "for_iter",    "give_back", "raise",        "refuse"};
  static_assert(std::size(names) == static_cast<std::size_t>(Opcode::refuse) + 1);
  const auto* found = std::find(std::begin(names), std::end(names), name);
  if (found == std::end(names)) throw std::invalid_argument(concat("unknown opcode ", name));
  return static_cast<Opcode>(found - names);
}

std::vector<Bytecode> rewrite(std::vector<Bytecode> code, std::vector<Rewrite> loops) {
  for (const Rewrite& each : loops) {
    if (each.variable >= 0) code[each.head].number = each.variable + 1;
  }
  std::erase_if(loops, [](const Rewrite& each) { return each.variable >= 0; });
  const int size = static_cast<int>(code.size());
  std::vector<int> copies_at(size, -1), moved(size + 1);
  std::ranges::reverse(loops);
  for (const Rewrite& loop : loops)
    copies_at[loop.head] = static_cast<int>(std::min(loop.count, max_unrolled_instructions));
  // The copies are followed by one more `for_iter`, which finds the iterator exhausted, and its unreachable body.
  std::int64_t growth = 0;
  for (int i = 0; i <= size;) {
    const int copies = i < size ? copies_at[i] : -1, end = copies < 0 ? i + 1 : code[i].number, length = end - i;
    for (; i < end; ++i) moved[i] = static_cast<int>(i + growth);
    if (copies >= 0) growth += std::int64_t{copies - 1} * length + 2;
    if (copies < 0 || size + growth <= max_unrolled_instructions) continue;
    const auto loop = std::ranges::find(loops, end - length, &Rewrite::head);
    fail("unrolling this loop ", loop->count, " times would exceed ", max_unrolled_instructions, " instructions");
  }

  std::vector<Bytecode> result;
  result.reserve(size + growth);
  for (int head = 0; head < size;) {
    const int copies = copies_at[head], end = copies < 0 ? head + 1 : code[head].number, length = end - head;
    const auto add = [&](int index, int copy) {
      Bytecode& added = result.emplace_back(code[index]);
      if (copies >= 0 && index == head) added.extra = 1;
      if (!has_target(added)) return;
      const bool is_within = copies >= 0 && added.number >= head && added.number < end;
      added.number = moved[added.number] + (is_within ? (copy + (added.number == head)) * length : 0);
    };
    for (int copy = 0; copy < copies; ++copy) {
      for (int i = head; i < end; ++i) add(i, copy);
    }
    add(head, 0);
    if (copies >= 0) {
      result.push_back({.opcode = Opcode::refuse,
                        .name = "this loop cannot be unrolled, as its length is no constant",
                        .position = code[head].position});
    }
    head = end;
  }
  return result;
}

}  // namespace cupola::compiler
