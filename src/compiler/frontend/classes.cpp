// The interpreter's part in the program's classes: making instances and changed copies, and what instances inherit.
#include <algorithm>

#include "compiler/frontend/builtins/builtin.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/emit/structures.hpp"
#include "compiler/frontend/interpreter.hpp"

namespace cupola::compiler {
namespace {

bool is_instance(const Type& type) {
  return type.has_class() && !type.is(Kind::foreign) && !type->label.empty() && type->object;
}

Value method_of(std::string_view builtin, const Value& owner) {
  return compose({.kind = Kind::method}, {builtin_value(builtin), owner});
}

Value as_tuples(Scope& e, const Value& value) {
  if (!is_instance(value.type) || value.is(Kind::tuple) || value.is(Kind::enumeration)) return value;
  Values fields = fields_of(e, value);
  for (Value& field : fields) field = as_tuples(e, field);
  return tuple_value(fields);
}

/// What a dataclass's constructor takes.
struct Constructor {
  Constructor(Scope& e, const Type& cls) : described(e.evaluate("class.constructor", {static_value(cls)})) {
    for (const Type& name : described.type->members[0]->members) names.push_back(name->label);
  }
  std::size_t positional() const { return described.member(1).reg().bits; }
  bool is_own() const { return described.member(2).reg().is(1); }

  Value described;
  std::vector<std::string_view> names;
};

/// The member with this value, as `Colour(2)` gives it. `members` is a tuple of all, and for flags a mask of their
/// bits.
Value enum_member(Scope& e, const Value& members, const Value& mask, const Value& given) {
  const Type& type = members.type.element();
  if (given.type == type) return given;
  const Value value = operand(e, given);
  Reg is_valid = bit(false);
  if (!mask.is(Kind::none)) {
    is_valid = e.compare(Test::eq, e.bit_and(as_index(e, value, "a flag"), e.bit_not(mask.reg())), i64(0));
  } else {
    for (const Value& member : members.members()) {
      is_valid = e.bit_or(is_valid, truth(e, e.apply("operator.eq", {value, {type.element(), member.parts}})));
    }
  }
  const bool is_shown = value.type.is_integral();
  e.raise_if(e.bit_not(is_valid), "ValueError", concat(is_shown ? "{}" : "this", " is not a valid ", type->label),
             is_shown ? Regs{as_index(e, value, "")} : Regs());
  return {type, convert(e, value, type.element()).parts};
}

}  // namespace

/// What an instance or `super()` has from its class, beyond the methods and properties of the class itself.
std::optional<Value> Interpreter::class_attribute(const Value& owner, const std::string& name) {
  const Type& type = owner.type;
  if (type.is(Kind::method) && type.element() == builtin_type("super")) {
    const Value after = owner.member(1).member(0), self = owner.member(1).member(1);
    const Value cls = self.is(Kind::object) ? self : apply("type", {self});
    const Value found = evaluate("class.inherited", {after, cls, static_value(text_type(name))});
    const std::string& sort = found.type->members[1]->label;
    if (sort == "method") return compose({.kind = Kind::method}, {found.member(0), self});
    return sort == "property" ? apply(found.member(0), {{self}}) : found.member(0);
  }
  if (is_instance(type)) {
    if (name == "__class__") return from_host(type->object);
    if (name == "_replace" && type.is(Kind::tuple)) return method_of("dataclasses.replace", owner);
    if (truth(*this, evaluate("class.shares", {from_host(type->object), static_value(text_type(name))})).is(1)) {
      return from_host(host.attribute(type->object, name));
    }
  }
  if (name == "__class__") return type.is_number() ? apply("type", {owner}) : builtin_value("object");
  const bool is_copyable = type.is(Kind::record) || type.is(Kind::structure) || type.is(Kind::tuple);
  return is_copyable && name == "copy" ? std::optional(method_of("copy.copy", owner)) : std::nullopt;
}

Value Interpreter::default_of(const Type& cls, const std::string& field) {
  const Value name = static_value(text_type(field));
  const std::string sort = evaluate("class.default_sort", {static_value(cls), name}).type->label;
  if (sort.empty()) fail(cls, "() is missing the argument '", field, "'");
  if (sort == "unset") {  // The class's own code is to assign it.
    const int index = find_field(cls, field);
    const Type type = (cls->members[index].is(Kind::none) ? as_dtype(*this, static_value(cls)) : cls)->members[index];
    return type.is(Kind::record) ? new_record(*this, type) : zero_value(strong(type));
  }
  const Value found = evaluate("class.default", {static_value(cls), name});
  return sort == "factory" ? apply(found, {}) : found;
}

Value Interpreter::make_named_tuple(const Type& cls, const Arguments& arguments) {
  std::vector<std::string_view> names;
  for (const Field& field : cls->fields) names.push_back(field.name);
  const auto bound = bind_arguments(cls->label, names, names.size(), arguments);
  Values members;
  for (std::size_t i = 0; i < bound.size(); ++i)
    members.push_back(bound[i] ? *bound[i] : default_of(cls, cls->fields[i].name));
  return compose({.kind = Kind::tuple,
                  .has_operators = cls->has_operators,
                  .fields = cls->fields,
                  .label = cls->label,
                  .object = cls->object},
                 members);
}

/// Whether the node gives an instance that was just made, and that nothing else will use.
bool Interpreter::is_unnamed(NodeId id) const {
  const Graph& graph = *instance_.graph;
  const Node& node = graph.nodes[id];
  if (node.action == Action::read && node.operands[0] != unbound) {
    const NodeId variable = node.operands[0];
    if (graph.nodes[variable].action != Action::bind) return false;
    // Only reads that take a number from it, or assign a field, may come before this one.
    const auto passes_on = [&](NodeId read) {
      const auto is_harmless = [&](NodeId user) {
        const Node& use = graph.nodes[user];
        return use.action == Action::attribute ? values_[user] && values_[user]->type.is_number()
                                               : use.action == Action::set_attribute && use.operands[1] != read;
      };
      return read > id || graph.nodes[read].action != Action::read ||
             !std::ranges::all_of(graph.users[read], is_harmless);
    };
    const bool is_last_use =
        graph.nodes[variable].block == node.block || graph.nodes[graph.users[id][0]].action == Action::give_back;
    return is_last_use && std::ranges::count_if(graph.users[variable], passes_on) == 1 &&
           is_unnamed(graph.nodes[variable].operands[0]);
  }
  const bool makes = node.action == Action::call || node.action == Action::call_spread ||
                     (node.action == Action::builtin && node.name != "operator.getitem");
  return makes && !named_results_.contains(&node);
}

/// `given` is for a field of an `owner`.
void Interpreter::note_holding(const Type& owner, const Value& given) {
  if (muted || !is_mutable_record(given.type)) return;
  const auto is_its_maker = [&](NodeId id) {
    return values_[id] && values_[id]->parts == given.parts && is_unnamed(id);
  };
  if (std::ranges::none_of(node_->operands, is_its_maker))
    module.held_instances.note_shared(owner, given.type, where());
}

void Interpreter::note_assignment(const Node& node) {
  const Type& owner = value_of(node.operands[0]).type;
  if (muted || !is_mutable_record(owner)) return;
  const std::string& function = instance_.function->name;
  if (!function.ends_with("__init__") && !function.ends_with("__post_init__"))
    module.held_instances.note_changed(owner);
  // A property holds nothing; what its setter assigns is noted there.
  if (find_field(owner, bytecode(node).name) >= 0) note_holding(owner, value_of(node.operands[1]));
}

Value Interpreter::construct(const Type& cls, const Arguments& arguments) {
  if (cls.is(Role::named_tuple)) {
    if (cls->has_operators && truth(*this, evaluate("class.constructs", {static_value(cls)})).is(1)) {
      fail(cls, " defines its own __new__ or __init__, which a kernel cannot run");
    }
    return make_named_tuple(cls, arguments);
  }
  const Constructor constructor(*this, cls);
  if (!muted) module.held_instances.note_made(cls);
  if (constructor.is_own()) {
    const Value instance = new_record(*this, as_dtype(*this, static_value(cls)));
    for (int i = 0; i < std::ssize(cls->fields); ++i)
      set_field(*this, instance, i, default_of(cls, cls->fields[i].name));
    apply(attribute(instance, "__init__"), arguments);
    return instance;
  }
  const auto bound = bind_arguments(cls->label, constructor.names, constructor.positional(), arguments);
  std::vector<std::optional<Value>> given(cls->fields.size());
  Values extra;  // The InitVars.
  for (std::size_t i = 0; i < bound.size(); ++i) {
    const std::string name(constructor.names[i]);
    const int field = find_field(cls, name);
    (field < 0 ? extra.emplace_back() : given[field].emplace()) = bound[i] ? *bound[i] : default_of(cls, name);
  }
  Values fields;
  for (std::size_t i = 0; i < given.size(); ++i)
    fields.push_back(given[i] ? *given[i] : default_of(cls, cls->fields[i].name));
  const Value instance = new_instance(*this, cls, fields);
  for (const Value& argument : arguments.values) {
    if (instance.is(Kind::record)) note_holding(cls, argument);
  }
  if (const auto finish = host.member(instance.type, "__post_init__")) {
    extra.insert(extra.begin(), instance);
    apply(static_value(finish->callee), {extra});
  }
  return instance;
}

/// As in Python, a dataclass's constructor runs again, and a named tuple's does not.
Value Interpreter::replace_fields(const Arguments& arguments) {
  const Value original = present(*this, arguments.values.at(0));
  if (!is_instance(original.type) || original.is(Kind::enumeration) ||
      arguments.values.size() != arguments.keywords.size() + 1) {
    fail("replace() takes an instance of a dataclass or a named tuple, and then keywords, not ",
         describe(arguments.values));
  }
  const Type cls = from_host(original.type->object).type;
  const auto constructor = cls.is(Role::named_tuple) ? std::nullopt : std::optional(Constructor(*this, cls));
  Arguments all{Values(arguments.values.begin() + 1, arguments.values.end()), arguments.keywords};
  for (int i = 0; i < std::ssize(cls->fields); ++i) {
    const std::string& name = cls->fields[i].name;
    if (std::ranges::count(arguments.keywords, name) || (constructor && !std::ranges::count(constructor->names, name)))
      continue;
    all.values.push_back(field_at(*this, original, i));
    all.keywords.push_back(name);
  }
  return constructor ? construct(cls, all) : make_named_tuple(cls, all);
}

/// The builtins that make or look into instances.
std::optional<Value> Interpreter::call_on_instance(std::string_view builtin, const Arguments& arguments) {
  const Values& values = arguments.values;
  if (builtin == "super" && values.size() == 2) return method_of("super", tuple_value(values));
  if ((builtin == "dataclasses.replace" || builtin == "copy.replace") && !values.empty())
    return replace_fields(arguments);
  if (builtin == "dataclasses.astuple" && values.size() == 1) return as_tuples(*this, present(*this, values[0]));
  if (builtin != "copy.copy" || values.size() != 1) return std::nullopt;
  const Value original = present(*this, values[0]);
  if (original.is(Kind::array)) return apply("array.copy", {original});
  if (original.is(Kind::record)) {
    const Value copy = new_record(*this, original.type);
    compiler::store(*this, ArrayView(copy.reg(), copy.type, {}).first(), original);
    return copy;
  }
  if (!original.is(Kind::structure) || original.type->role != Role::mutable_class) return original;
  return new_instance(*this, from_host(original.type->object).type, fields_of(*this, original));
}

/// A call of an object that has no other role: a class of enums, or an instance with `__call__`.
Value Interpreter::call_other(const Value& callee, const Arguments& arguments) {
  const Value found = evaluate("object.callee", {callee});
  if (!found.is(Kind::tuple)) return apply(found, arguments);
  if (arguments.values.size() != 1)
    fail(callee.type, " takes the value of one member, not ", describe(arguments.values));
  return enum_member(*this, found.member(0), found.member(1), arguments.values[0]);
}

}  // namespace cupola::compiler
