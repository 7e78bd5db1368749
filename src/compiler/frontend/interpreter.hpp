// Gives each node of a function its value. Inference does so with a muted emitter, and emission with a live one.
#pragma once

#include "compiler/frontend/emit/scope.hpp"
#include "compiler/frontend/emit/vectors.hpp"
#include "compiler/frontend/program.hpp"

namespace cupola::compiler {

/// Thrown where execution does not go on: after a call that never returns, or a read of an unbound variable.
struct Diverges {};

/// Whether any of the values, or what an optional among them holds, `has_class`.
bool concerns_class(const Values& values);

class Interpreter : public Scope {
 public:
  Interpreter(Program& program, Instance& instance, std::vector<NodeValue>& values, bool silent)
      : Scope(program.module, *instance.function->host, options_in_force(instance.options, *instance.function), silent),
        program_(program),
        instance_(instance),
        values_(values) {}

  using Scope::apply;
  using Scope::evaluate;
  Value apply(const Value& callee, Arguments arguments) override;
  std::optional<Value> find_attribute(const Value& owner, const std::string& name) override;
  Frame where() const override;
  std::string shared_site() override;
  void note_carving(const std::string& site) override;
  std::optional<Value> own_operation(std::string_view builtin, const Values& arguments) override;

  /// Makes `node` the source of what is lowered next.
  void enter(const Node& node);
  /// For any node but a phi, an argument or a terminator.
  NodeValue evaluate(NodeId id);
  /// `value` as the variable that node `id` assigns holds it.
  Value bind(NodeId id, const Value& value);
  /// Throws `Diverges` if the node has no value.
  const Value& value_of(NodeId id) const;
  /// Lowers a `raise` or a `refuse`.
  void stop(const Node& node);
  /// What a `give_back` returns, as the declared type if there is one.
  Value returned(const Node& node);
  /// Adds the current line to the error.
  void blame(CompileError& error) const;

  /// Above all, the loops whose bodies have to be compiled once for each item. Inference passes over each as if it were
  /// empty, so all that it finds after the first is a guess, and it must begin again. With `guesses` off, it stops
  /// there.
  std::vector<Rewrite> rewrites;
  bool guesses = false;

  /// Where emission has met a shared array that is carved at run time.
  struct Carving {
    const Node* node;
    std::string site;
    bool may_be_skipped = false;  ///< By the function that the node calls.
  };
  std::vector<Carving> carvings;

 private:
  const Bytecode& bytecode(const Node& node) const { return instance_.graph->code[node.source]; }
  Values operands(const Node& node, std::size_t first = 0) const;
  Value lower(NodeId id);
  NodeValue shared_value(NodeId id);
  [[noreturn]] void read_unbound(const Node& node);
  std::optional<Value> plain_tuple_item(const Node& node);
  Value unpack(const Node& node);
  Reg loop_test(Reg more);
  Value next(const Node& node);
  std::optional<std::int64_t> rounds_to_unroll(const Node& node);
  void ask_for(const Rewrite& change);
  void require_prompt_use(NodeId id) const;
  void require_current_captures(const Type& type) const;

  // classes.cpp
  std::optional<Value> class_attribute(const Value& owner, const std::string& name);
  Value construct(const Type& cls, const Arguments& arguments);
  Value make_named_tuple(const Type& cls, const Arguments& arguments);
  Value default_of(const Type& cls, const std::string& field);
  std::optional<Value> call_on_instance(std::string_view builtin, const Arguments& arguments);
  Value replace_fields(const Arguments& arguments);
  Value call_other(const Value& callee, const Arguments& arguments);
  bool is_unnamed(NodeId id) const;
  void note_holding(const Type& owner, const Value& given);
  void note_assignment(const Node& node);

  // elements.cpp
  std::optional<Value> assign_element(NodeId id);
  std::optional<Place> place_of(NodeId id);
  Lanes lanes_of_node(const Node& node);

  // consteval.cpp
  void open_consteval(NodeId id);
  std::optional<Value> evaluate_in_host(NodeId id);
  std::optional<Value> attribute_in_host(const Node& node);
  std::optional<Value> iterate_in_host(NodeId id);
  Values operands_for_host(const Node& node, std::size_t first);

  // own_operators.cpp
  /// A call that the source spells out, which the program's overloads get to see whatever its arguments are.
  Value apply_written(const Value& callee, Arguments arguments);
  std::optional<Value> call_own(const Type& builtin, const Arguments& arguments);
  std::optional<Value> call_special_method(std::string_view name, const Values& arguments);

  // products.cpp
  bool is_plain_operation(const Node& node, std::initializer_list<std::string_view> names) const;
  NodeId sum_that_takes(NodeId operand) const;
  std::optional<Value> defer_product(NodeId id);
  Value lower_sum_of_products(NodeId id);

  // calls.cpp
  Value call_builtin(const Value& callee, const Arguments& arguments);
  Value lower_builtin_or_overload(const Value& callee, const Arguments& arguments);
  std::optional<Value> call_overload(const Type& callee, const Arguments& arguments, bool own_only = false);
  Value call_closure(const Value& closure, const Arguments& arguments);
  Value call_function(const Function& function, const Arguments& arguments, const Values& captures = {},
                      const Values& defaults = {});
  Instance& instantiate(const Function& function, const Values& arguments, const std::optional<Type>& result);
  Value call_instance(Instance& callee, const Values& arguments);
  Value call_in_host(const Value& callee, const Arguments& arguments);

  Program& program_;
  Instance& instance_;
  std::vector<NodeValue>& values_;
  std::unordered_map<const void*, NodeValue> constants_;
  unsigned evaluations_ = 0;
  int source_ = 0;
  const Node* node_ = nullptr;
  std::set<const Node*> named_results_;  ///< The calls of functions that `give_named`.
  /// A product that the sum which it stands under has to work out.
  struct Product {
    NodeId operand;  ///< Of the sum.
    Value first, second;
    Type item;
  };
  std::unordered_map<NodeId, std::vector<Product>> products_;
};

}  // namespace cupola::compiler
