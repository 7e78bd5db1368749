// Follows the emission of a function, and tells debuggers of its lines and variables if the module is for one.
#pragma once

#include "compiler/frontend/emit/debug_info.hpp"
#include "compiler/frontend/emit/tracing.hpp"
#include "compiler/frontend/interpreter.hpp"

namespace cupola::compiler {

class Observer {
 public:
  Observer(Interpreter& e, const Instance& instance);

  /// `values` has those of the block's phis.
  void begin_block(int block, const std::vector<NodeValue>& values);
  /// Before a node is lowered, and after.
  void reach(const Node& node);
  void note(const Node& node, const Value& value);
  void leave(const Value& result) { tracer_.leave(result); }

 private:
  bool is_shown(const Node& node) const;

  Interpreter& e_;
  const Instance& instance_;
  Tracer tracer_;
  DebugVariables variables_;
  const bool is_active_;
  std::set<int> lasting_;  ///< The variables that are assigned outside comprehensions.
};

}  // namespace cupola::compiler
