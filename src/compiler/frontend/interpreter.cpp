#include "compiler/frontend/interpreter.hpp"

#include <algorithm>

#include "compiler/frontend/builtins/builtin.hpp"
#include "compiler/frontend/builtins/formatting.hpp"
#include "compiler/frontend/builtins/generators.hpp"
#include "compiler/frontend/builtins/iteration.hpp"
#include "compiler/frontend/builtins/operators.hpp"
#include "compiler/frontend/emit/arrays.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/tiles/language.hpp"

namespace cupola::compiler {
namespace {

/// Such a value starts a stretch of code that the host evaluates, which ends where the value is called.
bool opens_consteval(const Type& type) {
  return type.is(Role::builtin) && (type->label == "consteval" || type->label == "consteval.block.__exit__");
}

/// The methods of arrays that a vector has by way of one.
bool is_reduction(std::string_view name) {
  constexpr std::string_view names[] = {"all", "any",  "argmax", "argmin", "max",   "mean",
                                        "min", "prod", "std",    "sum",    "trace", "var"};
  return std::ranges::count(names, name) != 0;
}

bool changes_list(std::string_view name) {
  constexpr std::string_view names[] = {"append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort"};
  return std::ranges::count(names, name) != 0;
}

}  // namespace

Frame Interpreter::where() const {
  return {instance_.function->file, instance_.function->name, instance_.graph->code[source_].position};
}

/// As in Numba, a function has its shared arrays once for each list of argument types, unless it is `expanded`.
std::string Interpreter::shared_site() {
  instance_.has_shared_arrays = true;
  const Function& function = *instance_.function;
  std::string site = concat(instance_.caller, "/", reinterpret_cast<std::uintptr_t>(function.identity), ":",
                            instance_.graph->code[source_].origin);
  for (const Value& argument : instance_.arguments) {
    const bool as_declared = argument.is(Kind::array) && !function.declared.empty();
    site += as_declared ? concat("|", argument.type.element()->key, argument.type.rank())
                        : key_of({plain(argument.type), argument.parts});
  }
  return site;
}

void Interpreter::note_carving(const std::string& site) {
  instance_.carves = true;
  if (!muted) carvings.push_back({node_, site});
}

void Interpreter::blame(CompileError& error) const {
  if (!instance_.function->library) error.frames.push_back(where());
}

void Interpreter::enter(const Node& node) {
  node_ = &node;
  source_ = node.source;
  if (muted || !options.lineinfo) return;
  const Position& position = bytecode(node).position;
  locate(concat(" loc(", quoted(instance_.function->file), ":", position.line, ":", position.column + 1, ")"));
}

const Value& Interpreter::value_of(NodeId id) const {
  if (id == unbound || !values_[id]) throw Diverges{};
  return *values_[id];
}

Values Interpreter::operands(const Node& node, std::size_t first) const {
  Values values;
  for (std::size_t i = first; i < node.operands.size(); ++i) values.push_back(value_of(node.operands[i]));
  return values;
}

void Interpreter::read_unbound(const Node& node) {
  if (node.number >= std::ssize(instance_.function->variables)) throw Diverges{};
  const std::string message =
      concat("the variable '", instance_.function->variables[node.number], "' is used before it is assigned");
  const auto& code = instance_.graph->code;
  const auto last_change = std::find_if(code.rend() - node.source, code.rend(), [&](const Bytecode& earlier) {
    return (earlier.opcode == Opcode::store || earlier.opcode == Opcode::unbind) && earlier.number == node.number;
  });
  if (is_tiled()) throw CompileError(message, CompileError::Cause::unsupported);
  if (last_change == code.rend() || last_change->opcode == Opcode::unbind) fail(message);
  // Another path assigns it, and this one may never be taken.
  raise_if(bit(true), "UnboundLocalError", message);
  throw Diverges{};
}

Value Interpreter::unpack(const Node& node) {
  const Bytecode& instruction = bytecode(node);
  const bool starred = instruction.opcode == Opcode::unpack_star;
  const std::int64_t before = instruction.number, after = starred ? instruction.extra : 0;
  const Values items = items_of(*this, value_of(node.operands[0]), starred ? std::nullopt : std::optional(before));
  const std::int64_t count = std::ssize(items);
  if (count < before + after || (count > before && !starred)) {
    fail_as(is_tiled() ? CompileError::Cause::value : CompileError::Cause::typing, "cannot unpack ", count,
            " values into ", starred ? "at least " : "", before + after, " variables");
  }
  if (!starred) return tuple_value(items);
  Values targets(items.begin(), items.begin() + before);
  targets.push_back(tuple_value(Values(items.begin() + before, items.end() - after)));
  targets.insert(targets.end(), items.end() - after, items.end());
  return tuple_value(targets);
}

/// A known answer is hidden, so that both ways out of the test are typed and widen the variables, as in Numba-CUDA.
Reg Interpreter::loop_test(Reg more) {
  if (!more.known() || instance_.function->library || instance_.loop_tests == Instance::LoopTests::trusted) return more;
  instance_.loop_tests = Instance::LoopTests::hidden;
  return op(Repr::i1, {"arith.constant ", more.bits ? "true" : "false"});
}

void Interpreter::ask_for(const Rewrite& change) {
  if (guesses || rewrites.empty()) rewrites.push_back(change);
  if (!guesses) throw Diverges{};
}

std::optional<std::int64_t> Interpreter::rounds_to_unroll(const Node& node) {
  const Value& iterator = value_of(node.operands[0]);
  const bool folds = instance_.function->generator;
  const bool must =
      node.number || needs_unrolling(iterator.type) || (folds && gathers_items(instance_.arguments.end()[-2]));
  // Within a loop that stays one, a length that is known now may be that of the first round alone.
  const auto encloses = [&](const Bytecode& each) {
    return each.opcode == Opcode::for_iter && each.extra == 0 && each.number > node.source;
  };
  if (!must && (!folds || std::any_of(instance_.graph->code.data(), &bytecode(node), encloses))) return std::nullopt;
  const auto count = most_items(*this, iterator);
  if (!count && must) fail_not_constant("the length of this loop");
  return must || (count && *count <= longest_unrolled_generator) ? count : std::nullopt;
}

Value Interpreter::next(const Node& node) {
  const Value& iterator = value_of(node.operands[0]);
  const bool unrolled = bytecode(node).extra != 0;
  if (const auto count = unrolled || !muted ? std::nullopt : rounds_to_unroll(node)) {
    ask_for({node.source, *count});
    return tuple_value({truth_value(bit(false)), Value(), Value()});
  }
  Step step = unrolled ? advance(*this, with_tuples_set_aside(iterator))
                       : advance(*this, iterator, loop_test(continues(*this, iterator)));
  if (is_tiled() && !unrolled && step.item.is(Kind::integer) && step.item.known()) {  // It is no constant in any round.
    const Reg first = step.item.reg();
    step.item.parts = {op(first.repr, {concat("arith.constant ", first.bits, " : ", first.repr)})};
  }
  return tuple_value({truth_value(step.more), step.item, step.rest});
}

/// A generator expression has read its variables, and has no place to keep.
void Interpreter::require_prompt_use(NodeId id) const {
  const Graph& graph = *instance_.graph;
  const auto& users = graph.users[id];
  const int block = graph.nodes[id].block + (graph.nodes[id].action == Action::argument);
  bool is_prompt = users.size() == 1 && graph.nodes[users[0]].block == block && !graph.blocks[block].is_loop_head;
  for (NodeId between = id + 1; is_prompt && graph.nodes[id].action == Action::bind && between < users[0]; ++between) {
    const Node& node = graph.nodes[between];
    is_prompt = node.action != Action::bind || std::ranges::none_of(graph.code, [&](const Bytecode& instruction) {
                  return instruction.opcode == Opcode::load_cell && instruction.number == node.number;
                });
  }
  if (!is_prompt && !users.empty())
    fail("a generator expression must be used once and at once; keep its items with tuple()");
}

/// A function that is kept in another value holds its variables as they were, where Python's would see them change.
void Interpreter::require_current_captures(const Type& type) const {
  const auto& outdated = instance_.graph->outdated_closures;
  if (const auto found = outdated.find(type->object.get()); type.is(Kind::closure) && found != outdated.end()) {
    const std::string& name = instance_.function->variables[found->second];
    fail("this keeps a function that uses '", name,
         "', which is assigned again later; give the function its present value as a default, as in lambda ", name, "=",
         name, ": ...");
  }
  if (type.is(Kind::iterator)) return;
  for (const Type& member : type->members) require_current_captures(member);
}

/// An iterator that a variable hands out more than once has to remember how far it has come.
Value Interpreter::bind(NodeId id, const Value& value) {
  if (value.is(Kind::handle) && value.type->label == "ContextManager")
    fail("a context manager cannot be kept; call it in the 'with' statement");
  if (!value.is(Kind::iterator)) return value;
  if (is_generator(value)) require_prompt_use(id);
  const Graph& graph = *instance_.graph;
  const auto& users = graph.users[id];
  if (users.size() > 1 && needs_unrolling(value.type)) {
    fail("an iterator over values of different types cannot keep its place; use it once");
  }
  const int block = graph.nodes[id].block + (graph.nodes[id].action == Action::argument);
  const bool used_once = users.size() == 1 && graph.nodes[users[0]].block == block && !graph.blocks[block].is_loop_head;
  return used_once ? value : remembering(*this, value);
}

Value Interpreter::lower(NodeId id) {
  const Node& node = instance_.graph->nodes[id];
  if (instance_.evaluated_by_host[node.source]) {
    if (auto value = evaluate_in_host(id)) return *std::move(value);
  }
  if (products_.contains(id)) return lower_sum_of_products(id);
  if (auto value = defer_product(id)) return *std::move(value);
  switch (node.action) {
    case Action::read:
      read_unbound(node);
    case Action::bind:
      return bind(id, value_of(node.operands[0]));
    case Action::attribute:
      return attribute(value_of(node.operands[0]), bytecode(node).name);
    case Action::set_attribute:
      if (auto vector = assign_element(id)) return *std::move(vector);
      note_assignment(node);
      return apply("setattr", {value_of(node.operands[0]), static_value(text_type(bytecode(node).name)),
                               value_of(node.operands[1])});
    case Action::builtin:
      if (auto item = plain_tuple_item(node)) return *std::move(item);
      if (auto vector = node.name == "operator.setitem" ? assign_element(id) : std::nullopt) return *std::move(vector);
      return apply_written(builtin_value(node.name), {operands(node)});
    case Action::call:
      return apply_written(value_of(node.operands[0]), {operands(node, 1), bytecode(node).names});
    case Action::call_spread:
      return apply_written(value_of(node.operands[0]), tiles::spread(items_of(*this, value_of(node.operands[1]))));
    case Action::unpack:
      return unpack(node);
    case Action::member:
      return value_of(node.operands[0]).member(node.number);
    case Action::closure: {
      const Object& code = instance_.graph->code[node.number].object;
      return compose({.kind = Kind::closure, .label = host.function(code).name, .object = code}, operands(node));
    }
    case Action::next:
      return next(node);
    default:
      return value_of(node.operands[0]);
  }
}

/// `t[k]`, without the copies of `t` that a call would make.
std::optional<Value> Interpreter::plain_tuple_item(const Node& node) {
  if (node.name != "operator.getitem") return std::nullopt;
  const Value &tuple = value_of(node.operands[0]), &index = value_of(node.operands[1]);
  if (!tuple.is(Kind::tuple) || tuple.type.has_class() || plain(index.type) != int64 || !index.known() ||
      host.is_overloaded(std::string(node.name))) {
    return std::nullopt;
  }
  return tuple_item(*this, tuple, index.reg());
}

/// The value of a node that only passes one on, or null.
NodeValue Interpreter::shared_value(NodeId id) {
  const Node& node = instance_.graph->nodes[id];
  if (node.action == Action::constant) {
    NodeValue& known = constants_[bytecode(node).object.get()];
    if (known) return known;
    NodeValue made = node_value(from_host(bytecode(node).object));
    if (made->is(Kind::tuple)) known = made;
    return made;
  }
  if ((node.action != Action::read && node.action != Action::bind) || node.operands[0] == unbound) return nullptr;
  const NodeValue& held = values_[node.operands[0]];
  return held && node.action == Action::bind && (held->is(Kind::iterator) || held->is(Kind::handle)) ? nullptr : held;
}

NodeValue Interpreter::evaluate(NodeId id) {
  if (++evaluations_ % 1024 == 0) host.check_interrupt();
  enter(instance_.graph->nodes[id]);
  NodeValue value = shared_value(id);
  if (!value) value = node_value(lower(id));
  const Node& node = instance_.graph->nodes[id];
  if (!instance_.graph->outdated_closures.empty() && (node.action == Action::bind || node.name == "tuple.join"))
    require_current_captures(value->type);
  if (node.action == Action::read && tiles::is_unusable(value->type)) fail(value->type->label);
  if (opens_consteval(value->type)) open_consteval(id);
  return value;
}

void Interpreter::stop(const Node& node) {
  if (node.action == Action::refuse) {
    throw CompileError(std::string(node.name),
                       node.number || is_tiled() ? CompileError::Cause::unsupported : CompileError::Cause::typing);
  }
  const Value& exception = value_of(node.operands[0]);
  const bool by_user = !instance_.function->library;
  if (exception.is(Kind::formatted) && exception.type->label == "exception") {
    return raise_formatted(*this, exception, by_user);
  }
  if (!exception.type.is(Role::exception)) fail("only exceptions can be raised, not ", exception.type);
  raise_if(bit(true), Raised{exception.type->object, "", by_user}, {exception.type->label});
}

Value Interpreter::returned(const Node& node) {
  const Value& value = value_of(node.operands[0]);
  if (!muted && is_mutable_record(value.type) && !is_unnamed(node.operands[0])) instance_.gives_named = true;
  const auto& declared = instance_.declared_result;
  if (!declared) return value;
  if (value.is(Kind::none) && module.lowered.convention == Convention::c_device) return zero_value(*declared);
  if (value.is(Kind::none) != declared->is(Kind::none) && !declared->is(Kind::optional)) {
    fail("the function returns ", value.type, ", but its signature says ", *declared);
  }
  return convert(*this, value, *declared);
}

std::optional<Value> Interpreter::find_attribute(const Value& given, const std::string& name) {
  const Value owner = present(*this, given);
  const Type& type = owner.type;
  if (const Builtin* builtin = is_tiled() ? tiles::find_member(type, name) : find_member(type, name)) {
    const Value callee = builtin_value(builtin->name);
    return builtin->details.is_attribute ? apply(callee, {{owner}}) : compose({.kind = Kind::method}, {callee, owner});
  }
  if (auto field = field_named(*this, owner, name)) {
    // An instance within one of the host's is the host's too, and Python works out its properties.
    if (owner.origin && field->is(Kind::structure)) field->origin = host.attribute(owner.origin, name);
    return field;
  }
  if (type.is(Kind::vector) && is_reduction(name)) return find_attribute(vector_to_array(*this, owner), name);
  if (type.is_list() && changes_list(name)) refuse_changing_list();
  if (owner.origin && type.is(Kind::structure)) {
    if (const Object found = host.attribute(owner.origin, name)) return from_host(found);
  }
  if (type.is(Kind::object) && !type.is(Role::builtin)) {
    if (const Object found = host.attribute(to_host(owner), name)) return from_host(found);
  }
  if (const auto member = host.member(type, name)) {
    const Value callee = static_value(member->callee);
    return member->is_method ? compose({.kind = Kind::method}, {callee, owner}) : apply(callee, {{owner}});
  }
  if (auto found = class_attribute(owner, name)) return found;
  if (type.is(Kind::text)) {
    const Value method = static_value(text_type(name));
    if (truth(*this, evaluate("text.has_method", {method})).is(1))
      return compose({.kind = Kind::method}, {builtin_value("text.call"), tuple_value({owner, method})});
  }
  // A constant tuple may be one of the host's own kinds, such as `sys.float_info`.
  if (type.is(Kind::tuple) && owner.origin) {
    if (const Object found = host.attribute(owner.origin, name)) return from_host(found);
  }
  return std::nullopt;
}

}  // namespace cupola::compiler
