#include "compiler/frontend/phis.hpp"

#include <numeric>
#include <optional>
#include <utility>

namespace cupola::compiler {

NodeId Variables::read(int block, int variable) {
  const auto [found, added] = current_.emplace(key(block, variable), unbound);
  if (added && block != 0) {
    found->second = phis_.emplace_back(graph_.nodes.size());
    graph_.nodes.push_back({.action = Action::phi, .block = block, .number = variable});
  }
  return found->second;
}

NodeId Variables::resolve(NodeId node) {
  NodeId root = node;
  while (root != unbound && replacement_[root] != root) root = replacement_[root];
  while (node != root) node = std::exchange(replacement_[node], root);
  return root;
}

void Variables::replace_trivial_phis() {
  replacement_.resize(graph_.nodes.size());
  std::iota(replacement_.begin(), replacement_.end(), 0);
  // A phi's operands are mostly made after it, so going backwards settles most of them in one round.
  for (bool progress = true; progress;) {
    progress = false;
    for (auto phi = phis_.rbegin(); phi != phis_.rend(); ++phi) {
      if (replacement_[*phi] != *phi) continue;
      std::optional<NodeId> only;
      bool trivial = true;
      for (const NodeId operand : graph_.nodes[*phi].operands) {
        const NodeId value = resolve(operand);
        if (value == *phi) continue;
        trivial = trivial && only.value_or(value) == value;
        only = value;
      }
      if (!trivial) continue;
      replacement_[*phi] = only.value_or(unbound);
      progress = true;
    }
  }
}

void Variables::keep_used_phis() {
  graph_.users.resize(graph_.nodes.size());
  std::vector<NodeId> pending;
  for (const Block& block : graph_.blocks) pending.insert(pending.end(), block.nodes.begin(), block.nodes.end());
  for (std::size_t i = 0; i < pending.size(); ++i) {
    const NodeId user = pending[i];
    for (NodeId& operand : graph_.nodes[user].operands) {
      operand = resolve(operand);
      if (operand == unbound) continue;
      Node& used = graph_.nodes[operand];
      if (used.action == Action::phi && graph_.users[operand].empty()) {
        Block& block = graph_.blocks[used.block];
        block.phis.push_back(operand);
        used.source = graph_.nodes[block.nodes.front()].source;
        pending.push_back(operand);
      }
      graph_.users[operand].push_back(user);
    }
  }
}

void Variables::finish() {
  for (std::size_t i = 0; i < phis_.size(); ++i) {  // Reading adds further phis.
    const NodeId phi = phis_[i];
    for (const int predecessor : graph_.blocks[graph_.nodes[phi].block].predecessors) {
      const NodeId value = read(predecessor, graph_.nodes[phi].number);
      graph_.nodes[phi].operands.push_back(value);
    }
  }
  replace_trivial_phis();
  keep_used_phis();
}

}  // namespace cupola::compiler
