// A function's control-flow graph in SSA form, untyped.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "compiler/frontend/bytecode.hpp"
#include "compiler/host.hpp"

namespace cupola::compiler {

/// Names an SSA value: an index into `Graph::nodes`.
using NodeId = int;
/// Stands for a variable that has no value.
inline constexpr NodeId unbound = -1;

enum class Action : std::uint8_t {
  argument,       ///< Variable `number` on entry.
  phi,            ///< Of variable `number`, with one operand for each predecessor.
  constant,       ///< The bytecode's object.
  read,           ///< The operand, which variable `number` holds and which may be unbound.
  bind,           ///< The operand, as it is assigned to variable `number`. See `in_comprehension`.
  attribute,      ///< The bytecode's name, of the operand.
  set_attribute,  ///< Of the first operand.
  builtin,        ///< A call of the builtin `name`.
  call,           ///< Of the first operand; the bytecode has the keywords.
  call_spread,    ///< Of the first operand, with the members of the second.
  unpack,         ///< The operand as a tuple with one member for each target.
  member,         ///< Member `number` of the operand.
  closure,        ///< Of the bytecode's code, with a tuple of captures and one of defaults.
  next,           ///< A tuple of whether the iterator has an item, that item, and the iterator after it.
                  ///< `number` is 1 in a comprehension.
  // Terminators.
  jump,
  branch,  ///< To the first successor when the operand is true.
  give_back,
  raise,
  refuse,
};

/// The `name` of a `bind` that lasts only to the end of a comprehension.
inline constexpr std::string_view in_comprehension = "comprehension";

struct Node {
  Action action = Action::constant;
  int block = 0;
  int source = 0;  ///< The index of the bytecode that it comes from.
  int number = 0;
  std::string_view name;
  std::vector<NodeId> operands;
};

struct Block {
  std::vector<NodeId> phis;
  std::vector<NodeId> nodes;  ///< The last is the terminator.
  std::vector<int> predecessors, successors;
  bool is_loop_head = false;
};

struct Graph {
  std::vector<Bytecode> code;
  std::vector<Node> nodes;
  std::vector<Block> blocks;  ///< In the order of the source. The first is the entry, and has no predecessor.
  std::vector<int> order;     ///< The reachable blocks, each after all that dominate it.
  std::vector<std::vector<NodeId>> users;
  /// The code of each closure that is made before one of its variables is assigned, and that variable.
  std::unordered_map<const void*, int> outdated_closures;
};

/// Only phis that are used are kept, so a variable may change its type where its old value is dead.
Graph build_graph(const Function& function, std::vector<Bytecode> code);

}  // namespace cupola::compiler
