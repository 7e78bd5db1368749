#include "compiler/frontend/observer.hpp"

namespace cupola::compiler {
namespace {

bool assigns(const Node& node) { return node.action == Action::bind || node.action == Action::argument; }

}  // namespace

Observer::Observer(Interpreter& e, const Instance& instance)
    : e_(e),
      instance_(instance),
      tracer_(e, *instance.function),
      variables_(e, *instance.function),
      is_active_(e.module.trace->is_on || variables_.are_wanted()) {
  if (!is_active_) return;
  const Graph& graph = *instance.graph;
  for (const Node& node : graph.nodes) {
    if (assigns(node) && node.name != in_comprehension) lasting_.insert(node.number);
  }
  for (std::size_t id = 0; id < graph.nodes.size() && variables_.are_wanted(); ++id) {
    const Node& node = graph.nodes[id];
    if (!is_shown(node) || !instance.values[id] || !instance.blocks[node.block].reached) continue;
    variables_.expect(node.number, instance.values[id]->type,
                      node.block == 0 ? instance.function->line : graph.code[node.source].position.line);
  }
}

/// Nothing tells when a comprehension gives a name back to the variable that it has hidden, so that one keeps it.
bool Observer::is_shown(const Node& node) const {
  return assigns(node) && (node.name != in_comprehension || !lasting_.contains(node.number));
}

void Observer::begin_block(int block, const std::vector<NodeValue>& values) {
  if (!is_active_) return;
  const Graph& graph = *instance_.graph;
  e_.enter(graph.nodes[graph.blocks[block].nodes.front()]);
  block == 0 ? tracer_.enter() : tracer_.begin_block();
  if (!variables_.are_wanted()) return;
  for (const NodeId phi : graph.blocks[block].phis) {
    const int variable = graph.nodes[phi].number;
    if (values[phi] && lasting_.contains(variable)) variables_.describe(variable, *values[phi]);
  }
}

void Observer::reach(const Node& node) {
  if (!is_active_ || node.block == 0) return;
  e_.enter(node);
  tracer_.reach(instance_.graph->code[node.source].position.line);
}

void Observer::note(const Node& node, const Value& value) {
  if (!is_active_ || !is_shown(node)) return;
  tracer_.assign(node.number, value);
  if (variables_.are_wanted()) variables_.describe(node.number, value);
}

}  // namespace cupola::compiler
