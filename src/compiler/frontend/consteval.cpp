// The interpreter's part in `consteval`: which operations the host runs, and what it is shown of run-time values.
#include <algorithm>
#include <functional>

#include "compiler/frontend/builtins/builtin.hpp"
#include "compiler/frontend/builtins/iteration.hpp"
#include "compiler/frontend/interpreter.hpp"

namespace cupola::compiler {
namespace {

bool names_types(const Value& value) {
  if (!value.is(Kind::tuple)) return value.type.is(Role::type);
  const Values members = value.members();
  return std::all_of(members.begin(), members.end(), names_types);
}

/// Other builtins, such as `len` and `isinstance`, say the same of a parameter as they do outside `consteval`.
bool takes_types(const Type& callee) {
  const std::string& name = callee->label;
  return !callee.is(Role::builtin) || name == "consteval" || name == "print" || name == "str" || name == "repr";
}

bool holds_own_object(const Type& type) {
  if (type.is(Role::builtin)) return type->label == "print";
  return type.is(Kind::closure) || (type.is(Kind::object) && !type.is(Role::type)) ||
         std::ranges::any_of(type->members, holds_own_object);
}

bool is_parameter(const Graph& graph, NodeId id) {
  const Node& node = graph.nodes[id];
  return node.action == Action::read && node.operands[0] != unbound &&
         graph.nodes[node.operands[0]].action == Action::argument;
}

}  // namespace

void Interpreter::open_consteval(NodeId id) {
  const Graph& graph = *instance_.graph;
  for (const NodeId user : graph.users[id]) {
    const Node& call = graph.nodes[user];
    if (call.action != Action::call || call.operands[0] != id) continue;
    for (int source = source_ + 1; source <= call.source; ++source) instance_.evaluated_by_host[source] = true;
  }
}

/// A parameter stands for its type. A device function's number does so only beside a type, as it may yet be a constant.
Values Interpreter::operands_for_host(const Node& node, std::size_t first) {
  Values values = operands(node, first);
  const bool is_call = node.action == Action::call;
  if (is_call && !takes_types(value_of(node.operands[0]).type)) return values;
  const bool beside_types = std::any_of(values.begin(), values.end(), names_types);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i].fixed() || !is_parameter(*instance_.graph, node.operands[first + i])) continue;
    if (beside_types || (is_call && (instance_.id == 0 || values[i].is(Kind::array)))) {
      values[i] = describe_type(values[i].type);
    }
  }
  return values;
}

std::optional<Value> Interpreter::attribute_in_host(const Node& node) {
  const Value& owner = value_of(node.operands[0]);
  const std::string& name = bytecode(node).name;
  if (owner.fixed()) {
    if (const Object found = host.attribute(to_host(owner), name)) return from_host(found);
    if (!owner.type.is(Role::type)) return std::nullopt;
  } else if (find_member(owner.type, name)) {
    return std::nullopt;  // As in `consteval(a.ndim)`.
  }
  const bool has_fields =
      owner.is(Kind::tuple) || owner.is(Kind::structure) || owner.is(Kind::record) || owner.is(Kind::vector);
  if (has_fields) return std::nullopt;
  const Value type = describe_type(owner.type.is(Role::type) ? owner.type.element() : owner.type);
  const Object found = host.attribute(to_host(type), name);
  return found ? std::optional(from_host(found)) : std::nullopt;
}

/// A generator expression takes its iterable as it is, and a loop over a constant is unrolled.
std::optional<Value> Interpreter::iterate_in_host(NodeId id) {
  const Graph& graph = *instance_.graph;
  const Value& iterable = value_of(graph.nodes[id].operands[0]);
  if (!iterable.fixed()) return std::nullopt;
  const auto& users = graph.users[id];
  if (users.size() == 1 && graph.nodes[users[0]].action == Action::call) return iterable;
  return make_iterator(*this, apply("consteval", {iterable}));
}

std::optional<Value> Interpreter::evaluate_in_host(NodeId id) {
  const Node& node = instance_.graph->nodes[id];
  // A guess must not touch the program's objects: the loops that it has passed over may yet change them.
  for (const NodeId operand : rewrites.empty() ? std::vector<NodeId>() : node.operands) {
    if (operand != unbound && holds_own_object(value_of(operand).type)) throw Diverges{};
  }
  if (node.action == Action::attribute) return attribute_in_host(node);
  if (node.name == "for.iter") return iterate_in_host(id);
  const bool is_operator = node.action == Action::builtin && node.name.starts_with("operator.");
  if (!is_operator && node.action != Action::call) return std::nullopt;
  const Value callee = is_operator ? builtin_value(node.name) : value_of(node.operands[0]);
  Arguments arguments{operands_for_host(node, is_operator ? 0 : 1)};
  if (!is_operator) arguments.keywords = bytecode(node).names;
  Values& values = arguments.values;
  const bool ours = callee.type.is(Role::builtin) && callee.type->label.starts_with("consteval");
  if (is_operator && values.size() == 2 && std::any_of(values.begin(), values.end(), names_types)) {
    if (std::all_of(values.begin(), values.end(), names_types)) return apply(callee, std::move(arguments));
    for (const Value& value : values) {
      if (value.type.is_number()) fail("a parameter stands for its type in consteval(), and has no value there");
    }
  }
  if (ours) return apply(callee, std::move(arguments));
  if (!callee.fixed() || !std::all_of(values.begin(), values.end(), std::mem_fn(&Value::fixed))) return std::nullopt;
  const Value result = call_in_host(callee, arguments);
  // A generator can be read only once, and this line is lowered many times.
  const bool generates = callee.is(Kind::closure) && host.function(callee.type->object).generator;
  return generates ? as_sequence(*this, result) : result;
}

}  // namespace cupola::compiler
