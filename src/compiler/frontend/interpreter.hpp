// Gives each node of a function its value. Inference does so with a muted emitter, and emission with a live one.
#pragma once

#include "compiler/codegen/scope.hpp"
#include "compiler/frontend/program.hpp"

namespace cupola::compiler {

/// Thrown where execution does not go on: after a call that never returns, or a read of an unbound variable.
struct Diverges {};

/// Thrown for a loop whose body has to be compiled once for each item.
struct UnrollRequest {
  int head = 0;
  std::int64_t count = 0;
};

class Interpreter : public Scope {
 public:
  Interpreter(Program& program, Instance& instance, std::vector<std::optional<Value>>& values, bool silent)
      : Scope(program.module, program.host, instance.options, silent),
        program_(program),
        instance_(instance),
        values_(values) {}

  using Scope::apply;
  using Scope::evaluate;
  Value apply(const Value& callee, Arguments arguments) override;
  std::optional<Value> find_attribute(const Value& owner, const std::string& name) override;
  Frame where() const override;
  std::string site() const override;

  /// Makes `node` the source of what is lowered next.
  void enter(const Node& node);
  /// For any node but a phi, an argument or a terminator.
  Value evaluate(NodeId id);
  /// Throws `Diverges` if the node has no value.
  const Value& value_of(NodeId id) const;
  /// Lowers a `raise` or a `refuse`.
  void stop(const Node& node);
  /// What a `give_back` returns, as the declared type if there is one.
  Value returned(const Node& node);
  /// Adds the current line to the error.
  void blame(CompileError& error) const;

 private:
  const Bytecode& bytecode(const Node& node) const { return instance_.graph->code[node.source]; }
  Values operands(const Node& node, std::size_t first = 0) const;
  Value lower(NodeId id);
  Value read(const Node& node);
  Value unpack(const Node& node);
  Value next(const Node& node);
  Value bind(NodeId id);

  // consteval.cpp
  void open_consteval(NodeId id);
  std::optional<Value> evaluate_in_host(NodeId id);
  std::optional<Value> attribute_in_host(const Node& node);
  std::optional<Value> iterate_in_host(NodeId id);
  Values operands_for_host(const Node& node, std::size_t first);

  // calls.cpp
  Value call_builtin(const Value& callee, const Arguments& arguments);
  std::optional<Value> call_overload(const Type& callee, const Arguments& arguments);
  Value call_closure(const Value& closure, const Arguments& arguments);
  Value call_function(const Function& function, const Arguments& arguments, const Values& captures = {},
                      const Values& defaults = {});
  Instance& instantiate(const Function& function, const Values& arguments, const std::optional<Type>& result);
  Value call_instance(Instance& callee, const Values& arguments);
  Value make_named_tuple(const Type& cls, const Arguments& arguments);
  Value call_in_host(const Value& callee, const Arguments& arguments);

  Program& program_;
  Instance& instance_;
  std::vector<std::optional<Value>>& values_;
  int source_ = 0;
};

}  // namespace cupola::compiler
