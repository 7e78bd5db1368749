// Runs each block's bytecode on a stack of SSA names. A variable that a block reads before assigning it gets a phi;
// `phis.cpp` then finds each phi's operands, and removes those that are trivial or unused.
#include "compiler/frontend/ssa.hpp"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <utility>

#include "compiler/frontend/phis.hpp"

namespace cupola::compiler {
namespace {

struct Slot {
  enum class Sort : std::uint8_t { value, null, list, cell, assigner, set_aside };

  NodeId node = unbound;
  Sort sort = Sort::value;
  int variable = -1;  ///< Of a cell, that is set aside, or that names a function which assigns its captures.
};

/// A function defined in the kernel, as far as it can be followed without types.
struct Definition {
  int source = 0;
  std::vector<int> captures;
  std::optional<NodeId> defaults;
  std::vector<int> assigned;  ///< Its `nonlocal` variables.
};

/// Thrown to end a block at a construct that kernels cannot hold.
struct Refusal {
  const char* message;
};

constexpr char assigner_refused[] =
    "a function that assigns nonlocal variables must be defined once, and called by name where it is defined";

class Builder {
 public:
  Builder(const Function& function, Graph& graph) : function_(function), graph_(graph), variables_(graph) {}

  void build() {
    split_into_blocks();
    find_stores();
    entry_stacks_.resize(graph_.blocks.size());
    entry_stacks_[0].emplace();
    // The order of the source lets a closure's definition be seen before its uses.
    for (bool progress = true; progress;) {
      progress = false;
      for (block_ = 0; block_ < std::ssize(graph_.blocks); ++block_) {
        if (!entry_stacks_[block_] || !graph_.blocks[block_].nodes.empty()) continue;
        translate_block();
        progress = true;
      }
    }
    variables_.finish();
  }

 private:
  void find_stores() {
    const auto size = static_cast<int>(graph_.code.size());
    for (int i = 0; i < size; ++i) {
      const Bytecode& instruction = graph_.code[i];
      if (instruction.opcode == Opcode::store) ++stores_[instruction.number], last_store_[instruction.number] = i;
      if (instruction.opcode != Opcode::assigns) continue;
      for (const std::string& name : instruction.names) {
        ++stores_[variable_named(name)], last_store_[variable_named(name)] = size;
      }
    }
    loop_start_.resize(size);
    for (int i = size, start = size; i-- > 0;) {
      const Opcode opcode = graph_.code[i].opcode;
      if (opcode == Opcode::jump || opcode == Opcode::jump_if) start = std::min(start, graph_.code[i].number);
      loop_start_[i] = start = std::min(start, i);
    }
  }

  void split_into_blocks() {
    const auto size = std::ssize(graph_.code);
    std::vector<bool> starts(size + 1);
    starts[0] = true;
    for (int i = 0; i < size; ++i) {
      const Opcode opcode = graph_.code[i].opcode;
      if (opcode >= Opcode::jump) starts[i + 1] = true;
      if (opcode >= Opcode::jump && opcode <= Opcode::for_iter) starts[graph_.code[i].number] = true;
    }
    first_of_block_.push_back(0);  // The entry block, which holds only the arguments.
    for (int i = 0; i < size; ++i) {
      if (starts[i]) first_of_block_.push_back(i);
      block_at_.push_back(static_cast<int>(first_of_block_.size()) - 1);
    }
    graph_.blocks.resize(first_of_block_.size());
    first_of_block_.push_back(static_cast<int>(size));
  }

  NodeId add(Action action, std::vector<NodeId> operands = {}, int number = 0, std::string_view name = {}) {
    graph_.nodes.push_back({action, block_, source_, number, name, std::move(operands)});
    return graph_.blocks[block_].nodes.emplace_back(graph_.nodes.size() - 1);
  }

  NodeId builtin(std::string_view name, std::vector<NodeId> operands) {
    return add(Action::builtin, std::move(operands), 0, name);
  }

  void push(NodeId node, Slot::Sort sort = Slot::Sort::value) { stack_.push_back({node, sort}); }

  Slot pop_slot() {
    const Slot slot = stack_.at(stack_.size() - 1);
    stack_.pop_back();
    return slot;
  }

  NodeId pop() {
    const Slot slot = pop_slot();
    if (slot.sort == Slot::Sort::assigner) throw Refusal{assigner_refused};
    return slot.node;
  }

  std::vector<NodeId> pop(int count) {
    std::vector<NodeId> nodes(count);
    for (int i = count; i-- > 0;) nodes[i] = pop();
    return nodes;
  }

  /// The callee, and the first argument if the other slot holds one.
  std::vector<NodeId> pop_callee() {
    std::vector<NodeId> nodes;
    for (int i = 0; i < 2; ++i) {
      const Slot slot = pop_slot();
      if (slot.sort == Slot::Sort::assigner) assigner_ = &named_closures_.at(slot.variable);
      if (slot.sort == Slot::Sort::null) continue;
      nodes.insert(nodes.begin(), slot.sort == Slot::Sort::assigner ? make_closure(*assigner_) : slot.node);
    }
    return nodes;
  }

  /// Pushes the result of a call, and stores the variables that the callee has assigned.
  void finish_call(NodeId call) {
    const Definition* callee = std::exchange(assigner_, nullptr);
    if (!callee) return push(call);
    push(add(Action::member, {call}, 0));
    int member = 0;
    for (const int variable : callee->assigned) assign(variable, add(Action::member, {call}, ++member));
  }

  void assign(int variable, NodeId value) {
    const bool is_set_aside = std::ranges::any_of(
        stack_, [&](const Slot& slot) { return slot.sort == Slot::Sort::set_aside && slot.variable == variable; });
    variables_.write(block_, variable, add(Action::bind, {value}, variable, is_set_aside ? in_comprehension : ""));
  }

  void finish_store(NodeId store, const Bytecode& instruction) {
    if (instruction.number != 0) assign(instruction.number - 1, store);
  }

  int variable_named(const std::string& name) const {
    const auto& all = function_.variables;
    return static_cast<int>(std::find(all.begin(), all.end(), name) - all.begin());
  }

  int stack_variable(std::size_t depth) const { return static_cast<int>(function_.variables.size() + depth); }

  void flow_to(int target, std::size_t depth) {
    graph_.blocks[block_].successors.push_back(target);
    graph_.blocks[target].predecessors.push_back(block_);
    for (std::size_t i = 0; i < depth; ++i) variables_.write(block_, stack_variable(i), stack_[i].node);
    if (!entry_stacks_[target]) entry_stacks_[target].emplace(stack_.begin(), stack_.begin() + std::ptrdiff_t(depth));
  }

  void jump(int target) {
    add(Action::jump);
    flow_to(target, stack_.size());
  }

  /// A closure sees its variables as they are when it runs, so it is made anew wherever its name is read.
  NodeId make_closure(const Definition& definition, int depth = 0) {
    if (depth > 32) throw Refusal{"a function defined inside a kernel cannot call itself; define it outside"};
    std::vector<NodeId> captures;
    for (const int variable : definition.captures) {
      captures.push_back(read(variable, depth + 1));
      const auto store = last_store_.find(variable);
      if (store != last_store_.end() && store->second > loop_start_[source_] && !named_closures_.contains(variable))
        graph_.outdated_closures.emplace(graph_.code[definition.source].object.get(), variable);
    }
    const NodeId captured = builtin("tuple.build", std::move(captures));
    const NodeId defaults = definition.defaults ? *definition.defaults : builtin("tuple.build", {});
    return add(Action::closure, {captured, defaults}, definition.source);
  }

  NodeId read(int variable, int depth = 0) {
    if (const auto found = named_closures_.find(variable); found != named_closures_.end()) {
      if (!found->second.assigned.empty()) throw Refusal{assigner_refused};
      return make_closure(found->second, depth);
    }
    return add(Action::read, {variables_.read(block_, variable)}, variable);
  }

  void load(int variable) {
    const auto found = named_closures_.find(variable);
    if (found == named_closures_.end() || found->second.assigned.empty()) return push(read(variable));
    stack_.push_back({unbound, Slot::Sort::assigner, variable});
  }

  /// Takes the instructions that complete the function made at `source_`, and the store that names it.
  void define_closure() {
    Definition definition{source_};
    if (source_ > 0 && graph_.code[source_ - 1].opcode == Opcode::assigns) {
      for (const std::string& name : graph_.code[source_ - 1].names)
        definition.assigned.push_back(variable_named(name));
    }
    const auto next_is = [&](Opcode opcode) { return graph_.code[source_ + 1].opcode == opcode; };
    for (; next_is(Opcode::set_captures) || next_is(Opcode::set_defaults) || next_is(Opcode::set_annotations);
         ++source_) {
      const NodeId tuple = pop();
      if (next_is(Opcode::set_defaults)) definition.defaults = tuple;
      if (next_is(Opcode::set_captures)) definition.captures = cells_.at(tuple);
    }
    const int name = graph_.code[source_ + 1].number;
    const bool named = next_is(Opcode::store);
    if (named && stores_[name] == 1 && name >= std::ssize(function_.parameters)) {
      named_closures_[name] = std::move(definition);
      ++source_;
      return;
    }
    if (!definition.assigned.empty()) throw Refusal{assigner_refused};
    for (const int variable : definition.captures) {
      const int assignments = stores_[variable] + (variable < std::ssize(function_.parameters));
      if (named && assignments > 1)
        throw Refusal{"a function defined more than once cannot capture a reassigned variable"};
    }
    push(make_closure(definition));
  }

  void operation(const Bytecode& instruction) {
    std::vector<int> cells;
    for (auto i = stack_.size() - instruction.number; i < stack_.size(); ++i) {
      if (stack_[i].sort == Slot::Sort::cell) cells.push_back(stack_[i].variable);
    }
    std::vector<NodeId> operands = pop(instruction.number);
    push(builtin(instruction.name, cells.empty() ? std::move(operands) : std::vector<NodeId>()));
    if (!cells.empty()) cells_[stack_.back().node] = std::move(cells);
  }

  void unpack(const Bytecode& instruction) {
    const int count = instruction.number + (instruction.opcode == Opcode::unpack_star ? 1 + instruction.extra : 0);
    const NodeId items = add(Action::unpack, {pop_slot().node});
    for (int i = count; i-- > 0;) push(add(Action::member, {items}, i));
  }

  void for_iter(const Bytecode& instruction) {
    const bool builds_list = std::ranges::count(stack_, Slot::Sort::list, &Slot::sort) != 0;
    const NodeId step = add(Action::next, {pop()}, builds_list);
    const NodeId more = add(Action::member, {step}, 0);
    push(add(Action::member, {step}, 2));
    push(add(Action::member, {step}, 1));
    add(Action::branch, {more});
    flow_to(block_ + 1, stack_.size());
    flow_to(block_at_[instruction.number], stack_.size() - 2);
  }

  void jump_if(const Bytecode& instruction) {
    const NodeId condition = pop();
    const int taken = block_at_[instruction.number], passed = block_ + 1;
    if (taken == passed) return jump(taken);
    add(Action::branch, {condition});
    flow_to(instruction.extra ? taken : passed, stack_.size());
    flow_to(instruction.extra ? passed : taken, stack_.size());
  }

  void translate(const Bytecode& instruction) {
    const int number = instruction.number;
    switch (instruction.opcode) {
      case Opcode::constant:
        return push(add(Action::constant));
      case Opcode::null:
        return push(unbound, Slot::Sort::null);
      case Opcode::load:
        return load(number);
      case Opcode::load_cell:
        return stack_.push_back({unbound, Slot::Sort::cell, number});
      case Opcode::store:
        if (stack_.back().sort == Slot::Sort::set_aside) return variables_.write(block_, number, pop());
        return assign(number, pop());
      case Opcode::set_aside:
        return stack_.push_back({variables_.read(block_, number), Slot::Sort::set_aside, number});
      case Opcode::unbind:
        return variables_.write(block_, number, unbound);
      case Opcode::pop:
        pop_slot();
        return;
      case Opcode::copy:
        return stack_.push_back(stack_.at(stack_.size() - number));
      case Opcode::swap:
        return std::swap(stack_.back(), stack_.at(stack_.size() - number));
      case Opcode::attribute:
        return push(add(Action::attribute, {pop()}));
      case Opcode::set_attribute: {
        const auto operands = pop(2);
        return finish_store(add(Action::set_attribute, {operands[1], operands[0]}), instruction);
      }
      case Opcode::operation:
        return operation(instruction);
      case Opcode::set_item: {
        const auto operands = pop(3);
        return finish_store(builtin("operator.setitem", {operands[1], operands[2], operands[0]}), instruction);
      }
      case Opcode::call: {
        const auto arguments = pop(number);
        auto operands = pop_callee();
        operands.insert(operands.end(), arguments.begin(), arguments.end());
        return finish_call(add(Action::call, std::move(operands)));
      }
      case Opcode::call_spread: {
        const NodeId arguments = pop_slot().node;
        return finish_call(add(Action::call_spread, {pop_callee().at(0), arguments}));
      }
      case Opcode::list:
        return push(builtin("list.build", pop(number)), Slot::Sort::list);
      case Opcode::list_append:
      case Opcode::list_extend: {
        const NodeId added = builtin(instruction.opcode == Opcode::list_append ? "tuple.build" : "tuple", {pop()});
        NodeId& list = stack_.at(stack_.size() - number).node;
        list = builtin("tuple.join", {list, added});
        return;
      }
      case Opcode::unpack:
      case Opcode::unpack_star:
        return unpack(instruction);
      case Opcode::assigns:
        return;
      case Opcode::function:
        return define_closure();
      case Opcode::set_captures:
      case Opcode::set_defaults:
      case Opcode::set_annotations:
        throw Refusal{"this form of function definition is not supported in kernels"};
      case Opcode::jump:
        return jump(block_at_[number]);
      case Opcode::jump_if:
        return jump_if(instruction);
      case Opcode::for_iter:
        return for_iter(instruction);
      case Opcode::give_back:
      case Opcode::raise:
        add(instruction.opcode == Opcode::raise ? Action::raise : Action::give_back, {pop()});
        return;
      case Opcode::refuse:
        add(Action::refuse, {}, number, instruction.name);
        return;
    }
  }

  void translate_block() {
    stack_ = *entry_stacks_[block_];
    for (std::size_t i = 0; i < stack_.size(); ++i) stack_[i].node = variables_.read(block_, stack_variable(i));
    source_ = first_of_block_[block_];
    if (block_ == 0) {
      const auto count = static_cast<int>(function_.variables.size());
      for (int variable = 0; variable < count; ++variable) {
        if (variable < std::ssize(function_.parameters) || variable >= count - static_cast<int>(function_.captures)) {
          variables_.write(0, variable, add(Action::argument, {}, variable));
        }
      }
      return jump(1);
    }
    try {
      for (; source_ < first_of_block_[block_ + 1]; ++source_) translate(graph_.code[source_]);
      if (graph_.code[--source_].opcode < Opcode::jump) jump(block_ + 1);
    } catch (const Refusal& refusal) {
      add(Action::refuse, {}, 1, refusal.message);
    }
  }

  const Function& function_;
  Graph& graph_;
  Variables variables_;
  std::vector<int> first_of_block_, block_at_;
  std::vector<std::optional<std::vector<Slot>>> entry_stacks_;
  std::unordered_map<int, int> stores_, last_store_;
  std::vector<int> loop_start_;  ///< For each instruction, the first of the outermost loop around it, or else itself.
  std::unordered_map<int, Definition> named_closures_;
  std::unordered_map<NodeId, std::vector<int>> cells_;
  std::vector<Slot> stack_;
  const Definition* assigner_ = nullptr;  ///< The callee of the call being translated, if it assigns variables.
  int block_ = 0, source_ = 0;
};

/// Fills in `order` with a reverse postorder, and marks the targets of backward edges.
void order_blocks(Graph& graph) {
  enum class Visit : std::uint8_t { never, open, done };
  std::vector<Visit> visits(graph.blocks.size());
  std::vector<std::pair<int, std::size_t>> path{{0, 0}};
  while (!path.empty()) {
    auto& [block, seen] = path.back();
    const auto& successors = graph.blocks[block].successors;
    visits[block] = Visit::open;
    if (seen == successors.size()) {
      visits[block] = Visit::done;
      graph.order.push_back(block);
      path.pop_back();
      continue;
    }
    // Taking the later successor first keeps the order close to that of the source.
    const auto [early, late] = std::minmax(successors.front(), successors.back());
    const int next = seen++ == 0 ? late : early;
    if (visits[next] == Visit::open) graph.blocks[next].is_loop_head = true;
    if (visits[next] == Visit::never) path.emplace_back(next, 0);
  }
  std::reverse(graph.order.begin(), graph.order.end());
}

}  // namespace

Graph build_graph(const Function& function, std::vector<Bytecode> code) {
  Graph graph{.code = std::move(code)};
  Builder(function, graph).build();
  order_blocks(graph);
  return graph;
}

}  // namespace cupola::compiler
