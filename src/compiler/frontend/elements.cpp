// Assignment to an element of a vector or a matrix. In an array or a record, only that element is stored. In a
// variable, the variable gets a new vector, since vectors are values.
#include <algorithm>

#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/interpreter.hpp"

namespace cupola::compiler {
namespace {

bool is_subscript(const Node& node) { return node.action == Action::builtin && node.name == "operator.getitem"; }

bool is_store(const Node& node) { return node.action == Action::set_attribute || node.name == "operator.setitem"; }

/// Whether anything but further stores into its elements sees the vector that node `start` gives.
bool is_observed(const Graph& graph, NodeId start) {
  std::vector<bool> seen(graph.nodes.size());
  for (std::vector<NodeId> pending{start}; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    for (const NodeId user : graph.users[id]) {
      const Node& node = graph.nodes[user];
      const bool passes_on = node.action == Action::bind || node.action == Action::read || node.action == Action::phi ||
                             (is_store(node) && node.operands[0] == id);
      if (!passes_on) return true;
      if (!seen[user]) pending.push_back(user);
      seen[user] = true;
    }
  }
  return false;
}

Place lane_place(Scope& e, const Place& vector, Reg position) {
  const Type& element = vector.type.element();
  if (position.known()) return vector.part(position.bits * size_of(element), element);
  ArrayView lanes(vector.address(e), element, {i64(vector.type->count)});
  lanes.readonly = vector.array.readonly, lanes.aligned = vector.array.aligned;
  return lanes.at({position});
}

}  // namespace

/// What a node that reads or writes an attribute or an item selects of its vector.
Lanes Interpreter::lanes_of_node(const Node& node) {
  const Type& vector = value_of(node.operands[0]).type;
  const bool by_key = node.action == Action::builtin;
  if (by_key && !value_of(node.operands[1]).is(Kind::text))
    return select_lanes(*this, vector, value_of(node.operands[1]));
  const std::string& name = by_key ? value_of(node.operands[1]).type->label : bytecode(node).name;
  if (auto lanes = named_lanes(vector, name)) return *std::move(lanes);
  fail("cannot assign to the attribute '", name, "' of ", vector);
}

/// Where the vector lies that a node has loaded.
std::optional<Place> Interpreter::place_of(NodeId id) {
  const Node& node = instance_.graph->nodes[id];
  if (node.action != Action::attribute && !is_subscript(node)) return std::nullopt;
  const Value owner = present(*this, value_of(node.operands[0]));
  const Value key = is_subscript(node) ? value_of(node.operands[1]) : static_value(text_type(bytecode(node).name));
  if (!key.is(Kind::text)) {
    const bool is_item = owner.is(Kind::array) || owner.is(Kind::pointer);
    return is_item ? std::optional(compiler::locate(*this, owner, key)) : std::nullopt;
  }
  const int index = find_field(owner.type, key.type->label);
  if (index < 0) return std::nullopt;
  if (owner.is(Kind::record)) return field_of(*this, ArrayView(owner.reg(), owner.type, {}), index).first();
  return owner.type->fields[index].is_boxed ? std::optional(ArrayView(owner.member(index)).first()) : std::nullopt;
}

/// Nothing unless the store is into a vector. The result is the variable's new value, if a variable holds the vector.
std::optional<Value> Interpreter::assign_element(NodeId id) {
  const Graph& graph = *instance_.graph;
  const Node& store_node = graph.nodes[id];
  if (!value_of(store_node.operands[0]).is(Kind::vector)) return std::nullopt;
  Lanes lanes = lanes_of_node(store_node);
  NodeId root = store_node.operands[0];
  for (; is_subscript(graph.nodes[root]) && value_of(graph.nodes[root].operands[0]).is(Kind::vector);
       root = graph.nodes[root].operands[0]) {  // As in `m[i][j] = x`.
    const Regs outer = lanes_of_node(graph.nodes[root]).positions;
    lanes.positions = read_lanes(*this, {vector_type(int64, std::ssize(outer)), outer}, lanes).parts;
  }
  const Value& given = value_of(store_node.operands.back());
  if (const auto place = place_of(root)) {
    const Regs parts = convert(*this, given, lanes.type).parts;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      compiler::store(*this, lane_place(*this, *place, lanes.positions[i]), scalar(place->type.element(), parts[i]));
    }
    return Value();
  }
  if (graph.nodes[root].action != Action::read) {
    fail("this ", value_of(root).type,
         " is a value that cannot change; put it into a variable first, or make a new one");
  }
  if (bytecode(store_node).number == 0) {
    ask_for({.head = store_node.source, .variable = graph.nodes[root].number});
  } else if (!is_observed(graph, id)) {
    fail("'", instance_.function->variables[graph.nodes[root].number], "' is a copy of a ", value_of(root).type,
         ", and nothing reads it after this change; return it, or store it back");
  }
  return with_lanes(*this, value_of(root), lanes, given);
}

}  // namespace cupola::compiler
