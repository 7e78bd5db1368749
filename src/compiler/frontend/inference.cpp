// Type inference: sparse conditional constant propagation over types and constant parts together.
//
// Blocks are lowered, muted, until no value changes. A branch on a constant reaches one side only, so dead code is
// never typed. Early rounds see types that later widen, so an error counts only if its block still fails at the end.
#include <algorithm>
#include <set>

#include "compiler/frontend/builtins/numpy_rules.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/interpreter.hpp"
#include "compiler/frontend/tiles/language.hpp"

namespace cupola::compiler {
namespace {

constexpr int max_recursion_rounds = 12;

/// Of values that may be absent.
bool same(const auto& a, const auto& b) {
  if (!a || !b) return !a && !b;
  return &*a == &*b || (a->type == b->type && a->parts == b->parts && a->origin == b->origin);
}

class Inference {
 public:
  Inference(Program& program, Instance& instance, bool guesses)
      : instance_(instance), graph_(*instance.graph), e_(program, instance, instance.values, true) {
    e_.guesses = guesses;
    instance.values.assign(graph_.nodes.size(), nullptr);
    instance.blocks.assign(graph_.blocks.size(), {});
    instance.evaluated_by_host.assign(graph_.code.size(), false);
  }

  /// Returns the changes that the code needs, if it has met any. Its other findings are then worthless.
  std::vector<Rewrite> run() {
    instance_.blocks[0].reached = true;
    pending_.insert(0);
    while (!pending_.empty() && (e_.guesses || e_.rewrites.empty())) visit(pending_.extract(pending_.begin()).value());
    return std::move(e_.rewrites);
  }

  /// Drops the blocks that only an early round reached, and joins what the others return.
  std::optional<Value> result() {
    for (BlockFacts& facts : instance_.blocks) facts.reached = false;
    instance_.blocks[0].reached = true;
    std::optional<Value> result = instance_.result;
    for (const int block : graph_.order) {
      BlockFacts& facts = instance_.blocks[block];
      if (!facts.reached) facts = {};
      for (const int successor : facts.successors) instance_.blocks[successor].reached = true;
      if (!facts.returned) continue;
      e_.enter(graph_.nodes[graph_.blocks[block].nodes.back()]);
      guard(facts, [&] { widen(result, *facts.returned, "the function's result"); });
    }
    return result;
  }

 private:
  void guard(BlockFacts& facts, Callback<void()> work) {
    try {
      work();
    } catch (const Diverges&) {
      facts.successors.clear();
    } catch (CompileError& error) {
      e_.blame(error);
      facts.error = std::move(error);
    }
  }

  /// A tile kernel may have a variable of no one type, as long as it is not read.
  enum class Use : std::uint8_t { at_once, in_loop, later };

  /// Makes `joined` able to stand for `value` too.
  void widen(std::optional<Value>& joined, const Value& value, std::string_view what, Use use = Use::at_once) {
    const Value& earlier = joined ? *joined : value;
    const auto type =
        e_.is_tiled() ? tiles::joined_type(earlier, value, what, use != Use::at_once) : joined_type(e_, earlier, value);
    if (type && tiles::is_unusable(*type)) {
      if (use != Use::later && !tiles::is_unusable(earlier.type) && !tiles::is_unusable(value.type))
        fail((*type)->label);
      joined = static_value(*type);
      return;
    }
    if (!type && value.is(Kind::tuple) && joined->is(Kind::tuple) &&
        (value.type.is_list() || instance_.function->generator) &&
        value.type->members.size() != joined->type->members.size()) {
      fail(
          "the length of a list or a tuple must be known at compile time; fill a cuda.local.array and count its items");
    }
    if (!type)
      fail("Cannot unify ", joined->type, " and ", value.type, " for ", what, ": its type depends on the path taken");
    Value next = anonymous(convert(e_, value, *type), true);
    const Regs before = joined ? convert(e_, *joined, *type).parts : next.parts;
    for (std::size_t i = 0; i < before.size(); ++i) {
      Reg& part = next.parts[i];
      if (before[i].form != part.form || before[i].bits != part.bits) part = {.repr = part.repr, .whole = part.whole};
      part.whole = part.whole && before[i].whole;
    }
    joined = std::move(next);
  }

  void update(NodeId id, NodeValue value) {
    if (same(instance_.values[id], value)) return;
    instance_.values[id] = std::move(value);
    for (const NodeId user : graph_.users[id]) {
      const Node& node = graph_.nodes[user];
      const bool still_to_come = node.block == graph_.nodes[id].block && node.action != Action::phi;
      if (!still_to_come && instance_.blocks[node.block].reached) pending_.insert(node.block);
    }
  }

  void join_phi(NodeId id) {
    const Node& phi = graph_.nodes[id];
    const auto& variables = instance_.function->variables;
    const bool is_variable = phi.number < std::ssize(variables), in_loop = graph_.blocks[phi.block].is_loop_head;
    const std::string what = is_variable ? concat("'", variables[phi.number], "'") : "this expression";
    e_.enter(phi);
    std::optional<Value> joined = instance_.values[id] ? std::optional(*instance_.values[id]) : std::nullopt;
    bool may_be_unbound = false;
    for (std::size_t i = 0; i < phi.operands.size(); ++i) {
      const auto& taken = instance_.blocks[graph_.blocks[phi.block].predecessors[i]].successors;
      const NodeId operand = phi.operands[i];
      if (std::find(taken.begin(), taken.end(), phi.block) == taken.end()) continue;
      if (operand == unbound || !instance_.values[operand]) {
        may_be_unbound = true;
        continue;
      }
      e_.enter(graph_.nodes[operand]);
      const Value& value = *instance_.values[operand];
      widen(joined, e_.is_tiled() && in_loop ? tiles::carried(value) : value, what,
            !is_variable ? Use::at_once
            : in_loop    ? Use::in_loop
                         : Use::later);
    }
    if (e_.is_tiled() && may_be_unbound)
      joined = tiles::unusable(concat("the variable ", what, " is not assigned on every path to here"));
    update(id, joined ? node_value(*std::move(joined)) : nullptr);
  }

  void finish_block(const Block& block, BlockFacts& facts) {
    const Node& node = graph_.nodes[block.nodes.back()];
    e_.enter(node);
    if (node.action == Action::jump) {
      facts.successors = block.successors;
    } else if (node.action == Action::branch) {
      const Reg condition = truth(e_, e_.value_of(node.operands[0]));
      facts.successors = condition.known() ? std::vector{block.successors[condition.bits ? 0 : 1]} : block.successors;
    } else if (node.action == Action::give_back) {
      facts.returned = e_.returned(node);
    } else {
      e_.stop(node);
    }
  }

  void visit(int index) {
    const Block& block = graph_.blocks[index];
    BlockFacts facts{.reached = true};
    guard(facts, [&] {
      for (const NodeId phi : block.phis) join_phi(phi);
      std::size_t arguments = 0;
      for (std::size_t i = 0; i + 1 < block.nodes.size(); ++i) {
        const NodeId id = block.nodes[i];
        update(id, graph_.nodes[id].action == Action::argument
                       ? node_value(e_.bind(id, instance_.arguments[arguments++]))
                       : e_.evaluate(id));
      }
      finish_block(block, facts);
    });
    const auto& before = instance_.blocks[index].successors;
    for (const int successor : facts.successors) {
      if (std::find(before.begin(), before.end(), successor) != before.end()) continue;
      instance_.blocks[successor].reached = true;
      pending_.insert(successor);
    }
    instance_.blocks[index] = std::move(facts);
  }

  Instance& instance_;
  const Graph& graph_;
  Interpreter e_;
  std::set<int> pending_;
};

bool has_error(const Instance& instance) {
  return std::ranges::any_of(instance.blocks, [](const BlockFacts& facts) { return facts.error.has_value(); });
}

/// One round of inference, begun again whenever loops have to be unrolled. Guessing at later loops keeps that from
/// happening once for each. A wrong guess that matters leaves an error, and then the round is made without.
std::optional<Value> infer_result(Program& program, Instance& instance) {
  std::shared_ptr<const Graph> before_guesses;
  for (bool guesses = true;;) {
    Inference inference(program, instance, guesses);
    std::vector<Rewrite> loops = inference.run();
    if (loops.size() > 1 && !before_guesses) before_guesses = instance.graph;
    if (loops.empty()) {
      std::optional<Value> result = inference.result();
      if (!before_guesses || !has_error(instance)) return result;
    } else {
      const Position position = instance.graph->code[loops.front().head].position;
      try {
        instance.graph = std::make_shared<const Graph>(
            build_graph(*instance.function, rewrite(instance.graph->code, std::move(loops))));
        continue;
      } catch (CompileError& error) {
        error.frames.push_back({instance.function->file, instance.function->name, position});
        if (!before_guesses) throw;
      }
    }
    instance.graph = std::exchange(before_guesses, nullptr);
    guesses = false;
  }
}

[[noreturn]] void fail_at_definition(const Function& function, const char* message) {
  CompileError error(message);
  error.frames.push_back({function.file, function.name, {function.line}});
  throw error;
}

}  // namespace

void infer_types(Program& program, Instance& instance) {
  instance.graph = program.graph_of(*instance.function);
  if (instance.declared_result) instance.result = anonymous(zero_value(*instance.declared_result), false);
  // A recursive call sees the result of the round before, and nothing in the first round.
  for (int round = 0;; ++round) {
    const std::shared_ptr<const Graph> graph = instance.graph;
    std::optional<Value> result = infer_result(program, instance);
    if (instance.loop_tests == Instance::LoopTests::hidden && has_error(instance)) {
      instance.loop_tests = Instance::LoopTests::trusted;
      instance.graph = graph;
      result = infer_result(program, instance);
    }
    const bool settled = !instance.recursive || same(result, instance.result);
    instance.result = std::move(result);
    if (settled) break;
    if (round == max_recursion_rounds) {
      fail_at_definition(*instance.function, "Return type of recursive function does not converge");
    }
    program.forget_after(instance);
  }
  for (const int block : instance.graph->order) {
    if (instance.blocks[block].error) throw CompileError(*instance.blocks[block].error);
  }
  if (instance.recursive && !instance.result) {
    fail_at_definition(*instance.function, "cannot type infer runaway recursion: every path calls the function again");
  }
}

}  // namespace cupola::compiler
