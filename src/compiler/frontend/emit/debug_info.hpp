// Describes the variables of a function for a GPU's debugger. lower/debug_scopes.cpp gives them their scopes.
#pragma once

#include <map>

#include "compiler/frontend/emit/scope.hpp"

namespace cupola::compiler {

class DebugVariables {
 public:
  DebugVariables(Scope& e, const Function& function) : e_(e), function_(function) {}

  /// Whether the function has debug information. If not, nothing else may be called.
  bool are_wanted() const { return e_.module.describes_variables && !function_.library; }
  /// Tells of each value that a variable ever has, in the order of the source, before any is described.
  void expect(int variable, const Type& type, int line);
  /// From here on, the variable has this value.
  void describe(int variable, const Value& value);

 private:
  /// A debugger knows one type for each name. Real numbers share their common type, and any other takes a new name.
  struct Declaration {
    Type type;
    int line = 0;
  };

  Scope& e_;
  const Function& function_;
  std::map<int, std::vector<Declaration>> declarations_;
};

}  // namespace cupola::compiler
