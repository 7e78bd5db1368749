// Draws a graph in the DOT language.
#include <cstdio>

#include "cpu/driver/graph.hpp"
#include "cpu/driver/launch.hpp"

namespace cupola::cpu::api {
namespace {

struct Kind {
  std::string_view name;
  unsigned flag;  ///< The one that asks for its parameters.
};

/// In the order of CUgraphNodeType.
constexpr Kind kinds[] = {
    {"KERNEL", CU_GRAPH_DEBUG_DOT_FLAGS_KERNEL_NODE_PARAMS},
    {"MEMCPY", CU_GRAPH_DEBUG_DOT_FLAGS_MEMCPY_NODE_PARAMS},
    {"MEMSET", CU_GRAPH_DEBUG_DOT_FLAGS_MEMSET_NODE_PARAMS},
    {"HOST", CU_GRAPH_DEBUG_DOT_FLAGS_HOST_NODE_PARAMS},
    {"GRAPH", 0},
    {"EMPTY", 0},
    {"EVENT_WAIT", CU_GRAPH_DEBUG_DOT_FLAGS_EVENT_NODE_PARAMS},
    {"EVENT_RECORD", CU_GRAPH_DEBUG_DOT_FLAGS_EVENT_NODE_PARAMS},
    {"EXT_SEMAS_SIGNAL", CU_GRAPH_DEBUG_DOT_FLAGS_EXT_SEMAS_SIGNAL_NODE_PARAMS},
    {"EXT_SEMAS_WAIT", CU_GRAPH_DEBUG_DOT_FLAGS_EXT_SEMAS_WAIT_NODE_PARAMS},
    {"MEM_ALLOC", CU_GRAPH_DEBUG_DOT_FLAGS_MEM_ALLOC_NODE_PARAMS},
    {"MEM_FREE", CU_GRAPH_DEBUG_DOT_FLAGS_MEM_FREE_NODE_PARAMS},
    {"BATCH_MEM_OP", CU_GRAPH_DEBUG_DOT_FLAGS_BATCH_MEM_OP_NODE_PARAMS},
    {"CONDITIONAL", CU_GRAPH_DEBUG_DOT_FLAGS_CONDITIONAL_NODE_PARAMS},
};

std::string name_of(const Object& object) { return concat("n", object.id()); }

std::string label_of(const Node& node, unsigned flags) {
  const Operation& operation = *node.operation;
  const auto wants = [&](unsigned flag) { return (flags & (flag | CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE)) != 0; };
  std::string label(kinds[operation.type].name);
  if (const auto* kernel = dynamic_cast<const KernelLaunch*>(&operation))
    label += "\\n" + kernel->function->info().name;
  if (wants(kinds[operation.type].flag)) label += "\\n" + operation.describe();
  if (wants(CU_GRAPH_DEBUG_DOT_FLAGS_HANDLES)) label += "\\nhandle " + hex(node.id());
  return label;
}

void draw(const Graph& graph, unsigned flags, std::string& out) {
  out += concat("subgraph cluster_", name_of(graph), " {\n");
  for (const auto& node : graph.nodes) {
    out += concat(name_of(*node), " [shape=box label=\"", label_of(*node, flags), "\"];\n");
    for (const auto& edge : node->dependencies) out += concat(name_of(*edge.node), " -> ", name_of(*node), ";\n");
    for (const auto& body : bodies_of(*node->operation)) {
      draw(*body, flags, out);
      if (!body->nodes.empty()) out += concat(name_of(*node), " -> ", name_of(*body->nodes[0]), " [style=dashed];\n");
    }
  }
  out += "}\n";
}

}  // namespace

CUPOLA_API(cuGraphDebugDotPrint, 11030, CUgraph graph, const char* path, unsigned flags) {
  std::string text = "digraph dot {\n";
  draw(graph_of(graph), flags, text);
  text += "}\n";
  std::FILE* file = std::fopen(&at(path), "we");
  const bool is_written = file != nullptr && std::fputs(text.c_str(), file) >= 0;
  if (file == nullptr || std::fclose(file) != 0 || !is_written) {
    fail(CUDA_ERROR_OPERATING_SYSTEM, concat("cannot write ", path));
  }
}

}  // namespace cupola::cpu::api
