// Turns reads and writes of variables into SSA values and phis.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "compiler/frontend/ssa.hpp"

namespace cupola::compiler {

class Variables {
 public:
  explicit Variables(Graph& graph) : graph_(graph) {}

  void write(int block, int variable, NodeId value) { current_[key(block, variable)] = value; }
  /// The value that the block has last given the variable, or else a phi for its value on entry.
  NodeId read(int block, int variable);
  /// Once every block is translated: completes the phis, keeps those that matter, and fills in `Graph::users`.
  void finish();

 private:
  static std::uint64_t key(int block, int variable) {
    return static_cast<std::uint64_t>(block) << 32 | static_cast<std::uint32_t>(variable);
  }
  NodeId resolve(NodeId node);
  void replace_trivial_phis();
  void keep_used_phis();

  Graph& graph_;
  std::unordered_map<std::uint64_t, NodeId> current_;
  std::vector<NodeId> phis_;
  std::vector<NodeId> replacement_;
};

}  // namespace cupola::compiler
