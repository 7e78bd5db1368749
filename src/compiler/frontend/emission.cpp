// Writes a typed function as MLIR, by lowering its reachable blocks once more with a live emitter.
#include <algorithm>

#include "compiler/frontend/builtins/numpy_rules.hpp"
#include "compiler/frontend/emit/carving.hpp"
#include "compiler/frontend/emit/conventions.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/interpreter.hpp"
#include "compiler/frontend/observer.hpp"
#include "compiler/frontend/tiles/language.hpp"

namespace cupola::compiler {
namespace {

class Emission {
 public:
  Emission(Program& program, Instance& instance, std::optional<Convention> convention)
      : instance_(instance),
        graph_(*instance.graph),
        convention_(convention),
        values_(graph_.nodes.size()),
        e_(program, instance, values_, false),
        parameters_(e_),
        observer_(e_, instance),
        labels_(graph_.blocks.size()) {
    e_.returns_status = convention == Convention::numba_device;
    e_.error_record = e_.fresh(Repr::ptr);
    e_.enter(graph_.nodes[0]);
  }

  void receive_varying_arguments() {
    for (const Value& shape : instance_.arguments) {
      Regs parts;
      for (const Repr repr : varying_reprs(shape)) parts.push_back(parameters_.add(repr));
      auto next = parts.cbegin();
      arguments_.push_back(with_parts(shape, next));
    }
    if (e_.module.lowered.convention == Convention::launch) parameters_.add(e_.error_record);
    if (instance_.carves) e_.carving_state = parameters_.add(Repr::ptr);
  }

  void receive_entry_arguments(const std::vector<Constant>& given) {
    if (e_.returns_status) result_slot_ = parameters_.add(Repr::ptr);
    arguments_ = instance_.arguments;
    for (std::size_t i = 0; i < given.size(); ++i) {
      Value& argument = arguments_[instance_.function->parameter_at(i)];
      if (given[i].parts.empty())
        argument = e_.with_literals(parameters_.receive(e_.adopt(given[i].type), *convention_));
    }
    if (instance_.carves) e_.carving_state = new_carving_state(e_);
  }

  /// Whether a kernel can raise is known only after its body. One that cannot has no parameter for the record.
  void receive_error_record() {
    if (convention_ != Convention::launch) return;
    if (!e_.module.lowered.errors.empty()) return parameters_.add(e_.error_record);
    preamble_ = concat("  ", e_.name(e_.error_record), " = llvm.mlir.zero : !llvm.ptr\n");
  }

  void emit_body() {
    for (const int block : graph_.order) {
      if (instance_.blocks[block].reached) make_label(block);
    }
    for (const int block : graph_.order) {
      if (!instance_.blocks[block].reached) continue;
      try {
        emit_block(block);
      } catch (const Diverges&) {
        e_.statement({"llvm.unreachable"});
      } catch (CompileError& error) {
        e_.blame(error);
        throw;
      }
    }
    check_carvings();
    if (!exit_) return;
    e_.place(*exit_);
    if (!convention_) return e_.give_back(exit_->parameters);
    auto next = exit_->parameters.cbegin();
    return_from_entry(e_, with_parts(*instance_.result, next), *convention_, result_slot_);
  }

  void define(std::string_view linkage, const std::string& symbol, const std::vector<Repr>& results,
              std::string_view attributes) {
    const Function& function = *instance_.function;
    const std::string location =
        concat(" loc(", quoted(function.name), "(", quoted(function.file), ":", function.line, ":0))");
    e_.module.add_definition(concat("llvm.func ", linkage, "@", quoted(symbol), "(", parameters_.text(), ")",
                                    results.empty() ? "" : " -> ", result_spelling(results), " attributes {convergent",
                                    attributes, "} {\n", preamble_, e_.body(), "}", e_.options.lineinfo ? location : "",
                                    "\n"));
  }

  bool uses_block() const { return e_.uses_block; }

  bool lends_memory() const {
    if (!e_.has_allocated || !instance_.result) return false;
    return std::ranges::count(instance_.result->parts, Reg{Repr::ptr}) != 0;
  }

  std::vector<Annotation> annotations() const {
    std::vector<Annotation> found;
    for (std::size_t id = 0; id < graph_.nodes.size(); ++id) {
      const Node& node = graph_.nodes[id];
      const bool named = node.action == Action::bind || node.action == Action::argument || node.action == Action::phi;
      if (!named || !values_[id] || node.number >= std::ssize(instance_.function->variables)) continue;
      const int line =
          node.action == Action::argument ? instance_.function->line : graph_.code[node.source].position.line;
      found.push_back({line, instance_.function->variables[node.number], values_[id]->type->name});
    }
    return found;
  }

 private:
  /// The blocks that can follow `start`, on paths that do not pass `avoided`.
  std::vector<bool> reachable(int start, int avoided) const {
    std::vector<bool> found(graph_.blocks.size());
    for (std::vector<int> pending{start}; !pending.empty();) {
      const int block = pending.back();
      pending.pop_back();
      if (block == avoided || found[block]) continue;
      found[block] = true;
      pending.insert(pending.end(), instance_.blocks[block].successors.begin(),
                     instance_.blocks[block].successors.end());
    }
    return found;
  }

  /// Threads agree on where carved arrays lie only if none can skip one and then make another.
  void check_carvings() {
    struct First : Interpreter::Carving {
      std::vector<bool> without;  ///< The blocks that can be reached without passing it.
    };
    std::vector<First> firsts;
    for (const auto& carving : e_.carvings) {
      const int block = carving.node->block;
      const auto precedes = [&](const First& first) {
        return first.site == carving.site && !first.may_be_skipped && !first.without[block];
      };
      if (std::ranges::none_of(firsts, precedes)) firsts.push_back({carving, reachable(0, block)});
    }
    for (const First& first : firsts) {
      const Node* node = first.node;
      instance_.carved_sites.insert(first.site);
      const std::vector<bool> after = reachable(node->block, -1);
      for (std::size_t block = 0; block < after.size(); ++block) {
        instance_.may_skip_carving |=
            first.may_be_skipped || (first.without[block] && instance_.blocks[block].returned);
      }
      for (const First& later : firsts) {
        const int block = later.node->block;
        const bool follows = block == node->block ? later.node > node : after[block];
        if (later.site == first.site || !follows || !(first.may_be_skipped || first.without[block])) continue;
        CompileError error(
            "a shared array whose shape is no constant cannot be made in a branch or a loop if another follows; make "
            "it before");
        e_.enter(*node);
        e_.blame(error);
        throw error;
      }
    }
  }

  void make_label(int block) {
    std::vector<Repr> reprs;
    for (const NodeId phi : graph_.blocks[block].phis) {
      if (!instance_.values[phi]) continue;
      const auto own = varying_reprs(*instance_.values[phi]);
      reprs.insert(reprs.end(), own.begin(), own.end());
    }
    labels_[block] = e_.label(reprs);
    auto next = labels_[block].parameters.cbegin();
    for (const NodeId phi : graph_.blocks[block].phis) {
      if (instance_.values[phi]) values_[phi] = node_value(with_parts(*instance_.values[phi], next));
    }
  }

  Regs edge_arguments(int from, int to, Callback<Reg()> is_taken) {
    const Block& target = graph_.blocks[to];
    const auto edge =
        std::find(target.predecessors.begin(), target.predecessors.end(), from) - target.predecessors.begin();
    Regs arguments;
    for (const NodeId phi : target.phis) {
      if (!instance_.values[phi] || tiles::is_unusable(instance_.values[phi]->type)) continue;
      const Value& shape = *instance_.values[phi];
      const NodeId operand = graph_.nodes[phi].operands[edge];
      const bool assigned = operand != unbound && values_[operand];
      if (assigned) e_.note_widening(*values_[operand], shape.type, "where paths join");
      const Value value =
          assigned ? fitted(e_, *values_[operand], shape.type, e_.options.numpy_rules ? is_taken() : bit(true))
                   : zero_value(shape.type);
      const Regs parts = varying_parts(shape, value.parts);
      arguments.insert(arguments.end(), parts.begin(), parts.end());
    }
    return arguments;
  }

  void emit_block(int index) {
    const Block& block = graph_.blocks[index];
    if (index != 0) e_.place(labels_[index]);
    observer_.begin_block(index, values_);
    for (std::size_t i = 0; i + 1 < block.nodes.size(); ++i) {
      const NodeId id = block.nodes[i];
      observer_.reach(graph_.nodes[id]);
      values_[id] =
          graph_.nodes[id].action == Action::argument ? node_value(e_.bind(id, arguments_[i])) : e_.evaluate(id);
      observer_.note(graph_.nodes[id], *values_[id]);
    }
    const Node& node = graph_.nodes[block.nodes.back()];
    const auto& successors = instance_.blocks[index].successors;
    observer_.reach(node);
    e_.enter(node);
    if (successors.size() == 1) {
      e_.jump(labels_[successors[0]], edge_arguments(index, successors[0], [] { return bit(true); }));
    } else if (successors.size() == 2) {
      const Reg condition = truth(e_, e_.value_of(node.operands[0]));
      const Regs yes = edge_arguments(index, successors[0], [&] { return condition; });
      const Regs no = edge_arguments(index, successors[1], [&] { return e_.bit_not(condition); });
      e_.branch(condition, labels_[successors[0]], yes, labels_[successors[1]], no);
    } else if (node.action == Action::give_back) {
      const Value& shape = *instance_.result;
      if (!exit_) exit_ = e_.label(varying_reprs(shape));
      const Value result = fitted(e_, e_.returned(node), shape.type);
      observer_.leave(result);
      e_.jump(*exit_, varying_parts(shape, result.parts));
    } else {
      e_.stop(node);
      e_.statement({"llvm.unreachable"});
    }
  }

  Instance& instance_;
  const Graph& graph_;
  const std::optional<Convention> convention_;  ///< Of the entry function only.
  std::vector<NodeValue> values_;
  Interpreter e_;
  ParameterList parameters_;
  Observer observer_;
  Values arguments_;
  std::vector<Label> labels_;
  std::optional<Label> exit_;
  Reg result_slot_;
  std::string preamble_;
};

std::string entry_attributes(const Request& request) {
  if (!request.tiles) return request.convention <= Convention::numba_kernel ? ", nvvm.kernel" : "";
  std::vector<std::string> hints;
  if (request.tiles->warps) hints.push_back(concat("warps = ", request.tiles->warps, " : i64"));
  if (request.tiles->occupancy) hints.push_back(concat("occupancy = ", request.tiles->occupancy, " : i64"));
  return concat(", nvvm.kernel, tile.kernel = {", join(hints, ", "), "}");
}

}  // namespace

void emit_function(Program& program, Instance& instance) {
  if (instance.state != Instance::State::typed) return;
  require_stack_room();
  instance.state = Instance::State::emitting;
  instance.symbol = program.module.unique_symbol(instance.function->name);
  const auto emission = std::make_unique<Emission>(program, instance, std::nullopt);
  emission->receive_varying_arguments();
  emission->emit_body();
  instance.lends_memory = emission->lends_memory();
  instance.uses_block = emission->uses_block();
  if (instance.recursive && instance.lends_memory) {
    fail("the recursive function ", instance.function->name, "() cannot both make arrays and return one");
  }
  emission->define(
      "internal ", instance.symbol, instance.result ? varying_reprs(*instance.result) : std::vector<Repr>(),
      instance.lends_memory                                                              ? ", kernel.lends_memory"
      : (instance.function->always_inline || instance.uses_block) && !instance.recursive ? ", always_inline"
                                                                                         : "");
  instance.state = Instance::State::emitted;
}

std::vector<Annotation> emit_entry(Program& program, Instance& instance, const Request& request) {
  Emission emission(program, instance, request.convention);
  emission.receive_entry_arguments(request.arguments);
  emission.emit_body();
  emission.receive_error_record();
  const Type result = instance.result ? instance.result->type : Type();
  emission.define("", request.symbol, entry_results(result, request.convention), entry_attributes(request));
  return emission.annotations();
}

}  // namespace cupola::compiler
