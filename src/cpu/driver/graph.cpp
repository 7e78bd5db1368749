// The structure of graphs: nodes, edges, copies, and what they keep alive.
#include "cpu/driver/graph.hpp"

#include <algorithm>
#include <climits>
#include <cstring>
#include <unordered_map>

#include "cpu/driver/context.hpp"
#include "cpu/driver/graph_memory.hpp"

namespace cupola::cpu::api {
namespace {

auto edge_to(std::vector<Node::Edge>& edges, const Node& node) {
  return std::find_if(edges.begin(), edges.end(), [&](const Node::Edge& edge) { return edge.node == &node; });
}

bool is_connected(Node& from, Node& to) { return edge_to(to.dependencies, from) != to.dependencies.end(); }

void connect(Node& from, Node& to, CUgraphEdgeData data) {
  to.dependencies.push_back({&from, data});
  from.dependents.push_back({&to, data});
}

void disconnect(Node& from, Node& to) {
  to.dependencies.erase(edge_to(to.dependencies, from));
  from.dependents.erase(edge_to(from.dependents, to));
}

bool has_memory_nodes(const Graph& graph) {
  return graph.has(CU_GRAPH_NODE_TYPE_MEM_ALLOC) || graph.has(CU_GRAPH_NODE_TYPE_MEM_FREE);
}

/// Answers a query for a list: its length if `out` is null, and otherwise as much of it as `count` has room for.
void list(std::span<const Node::Edge> found, CUgraphNode* out, CUgraphEdgeData* data, std::size_t* count) {
  const std::size_t room = std::exchange(at(count), found.size());
  if (out == nullptr) return require(data == nullptr);
  *count = std::min(room, found.size());
  std::fill_n(out, room, nullptr);
  for (std::size_t i = 0; i < *count; ++i) {
    out[i] = found[i].node->handle();
    if (data != nullptr) data[i] = found[i].data;
  }
}

void list_edges(std::span<const Node::Edge> found, CUgraphNode* out, CUgraphEdgeData* data, std::size_t* count) {
  for (const auto& [node, edge] : found) {
    const bool is_plain = (edge.from_port | edge.to_port | edge.type) == 0;
    require(is_plain || out == nullptr || data != nullptr, CUDA_ERROR_LOSSY_QUERY);
  }
  list(found, out, data, count);
}

void list_nodes(CUgraph graph, bool only_roots, CUgraphNode* out, std::size_t* count) {
  std::vector<Node::Edge> found;
  for (const auto& node : graph_of(graph).nodes) {
    if (!only_roots || node->dependencies.empty()) found.push_back({node.get(), {}});
  }
  list(found, out, nullptr, count);
}

UserObject& user_object(CUuserObject handle, unsigned count) {
  require(count != 0 && count <= INT_MAX);
  return find<UserObject>(handle, CUDA_ERROR_INVALID_VALUE);
}

}  // namespace

UserObject::~UserObject() {
  static TaskPtr& last = *new TaskPtr;  // One after another, or a large graph would start a thread for each.
  last = schedule({last}, [call = destructor] { call.run(*current_cancellation()); }, Pace::slow);
  hasten({last});
}

Node& Graph::add(OperationPtr operation, std::span<const CUgraphNode> dependencies, const CUgraphEdgeData* edges) {
  require(
      !is_body || (operation->type != CU_GRAPH_NODE_TYPE_MEM_ALLOC && operation->type != CU_GRAPH_NODE_TYPE_MEM_FREE),
      "the body of a conditional node cannot allocate or free");
  if (operation->type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
    for (const auto& other : nodes) {
      const auto* free = dynamic_cast<const GraphFree*>(other->operation.get());
      require(free == nullptr || free->memory != static_cast<const GraphFree&>(*operation).memory,
              "the graph already frees this memory");
    }
  }
  std::vector<Node*> earlier;
  for (const CUgraphNode dependency : dependencies) {
    require(std::find(earlier.begin(), earlier.end(), &node(dependency)) == earlier.end(), "a dependency is repeated");
    earlier.push_back(&node(dependency));
  }
  Node& added = *nodes.emplace_back(std::make_shared<Node>());
  added.graph = this;
  added.operation = std::move(operation);
  for (Node* dependency : earlier) connect(*dependency, added, edges != nullptr ? *edges++ : CUgraphEdgeData{});
  return added;
}

Node& Graph::node(CUgraphNode handle) const {
  Node& found = node_of(handle);
  require(found.graph == this, "the node belongs to another graph");
  return found;
}

std::shared_ptr<Graph> Graph::clone() const {
  if (is_stateful()) fail(CUDA_ERROR_NOT_SUPPORTED, "a graph with memory or conditional nodes cannot be copied");
  auto copy = std::make_shared<Graph>();
  copy->user_objects = user_objects;
  std::unordered_map<const Node*, Node*> copies;
  for (const auto& original : nodes) {
    OperationPtr operation = original->operation;
    for (const auto& child : bodies_of(*original->operation)) {
      operation = std::make_shared<Nested>(child->handle(), CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE);
    }
    Node& added = copy->add(std::move(operation), {});
    added.cloned_from = original->id();
    copies[original.get()] = &added;
  }
  for (const auto& original : nodes) {
    for (const auto& [from, data] : original->dependencies) connect(*copies[from], *copies[original.get()], data);
  }
  return copy;
}

bool Graph::has(CUgraphNodeType type) const {
  for (const auto& node : nodes) {
    if (node->operation->type == type) return true;
    for (const auto& body : bodies_of(*node->operation)) {
      if (body->has(type)) return true;
    }
  }
  return false;
}

bool Graph::is_stateful() const { return has_memory_nodes(*this) || has(CU_GRAPH_NODE_TYPE_CONDITIONAL); }

Nested::Nested(CUgraph handle, CUgraphChildGraphNodeOwnership ownership) : Operation(CU_GRAPH_NODE_TYPE_GRAPH) {
  Graph& child = graph_of(handle);
  const bool is_moved = ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE;
  require(!is_moved || !child.is_nested, "the graph already belongs to a node");
  bodies.push_back(is_moved ? share(child) : child.clone());
  bodies[0]->is_nested = true;
  bodies[0]->unpublish();
  handles.push_back(bodies[0]->handle());
}

Nested::Nested(const CUDA_CONDITIONAL_NODE_PARAMS& parameters)
    : Operation(CU_GRAPH_NODE_TYPE_CONDITIONAL),
      condition(share(find<Condition>(std::uint64_t{parameters.handle}, CUDA_ERROR_INVALID_VALUE))),
      kind(parameters.type) {
  require(!condition->is_used, "the condition already decides another node");
  const bool has_else = driver_version() >= 12080;  // That release brought switches too.
  const unsigned most = !has_else || kind == CU_GRAPH_COND_TYPE_WHILE ? 1 : kind == CU_GRAPH_COND_TYPE_IF ? 2 : 1 << 20;
  require(kind <= (has_else ? CU_GRAPH_COND_TYPE_SWITCH : CU_GRAPH_COND_TYPE_WHILE));
  require(parameters.size != 0 && parameters.size <= most, "the node cannot have so many bodies");
  while (bodies.size() < parameters.size) {
    Graph& body = *bodies.emplace_back(std::make_shared<Graph>());
    body.is_nested = body.is_body = true;
    handles.push_back(body.handle());
  }
}

std::string Nested::describe() const {
  constexpr std::string_view kinds[] = {"IF", "WHILE", "SWITCH"};
  return condition == nullptr ? "" : concat(kinds[kind], ' ', hex(condition->id()));
}

std::span<const std::shared_ptr<Graph>> bodies_of(const Operation& operation) {
  if (const auto* nested = dynamic_cast<const Nested*>(&operation)) return nested->bodies;
  return {};
}

CUPOLA_API(cuGraphCreate, 10000, CUgraph* graph, unsigned flags) {
  require(graph != nullptr && flags == 0);
  *graph = std::make_shared<Graph>()->publish();
}

CUPOLA_API(cuGraphDestroy, 10000, CUgraph handle) {
  Graph& graph = graph_of(handle);
  require(!graph.is_nested, "the graph belongs to a node");
  graph.retire();
}

CUPOLA_API(cuGraphClone, 10000, CUgraph* copy, CUgraph graph) {
  require(copy != nullptr);
  *copy = graph_of(graph).clone()->publish();
}

CUPOLA_API(cuGraphNodeFindInClone, 10000, CUgraphNode* copy, CUgraphNode original, CUgraph clone) {
  const std::uint64_t wanted = node_of(original).id();
  for (const auto& node : graph_of(clone).nodes) {
    if (node->cloned_from == wanted) return give(&at(copy), node->handle());
  }
  fail(CUDA_ERROR_INVALID_VALUE);
}

CUPOLA_API(cuGraphNodeGetType, 10000, CUgraphNode node, CUgraphNodeType* type) {
  at(type) = node_of(node).operation->type;
}

CUPOLA_API(cuGraphGetNodes, 10000, CUgraph graph, CUgraphNode* out, std::size_t* count) {
  list_nodes(graph, false, out, count);
}

CUPOLA_API(cuGraphGetRootNodes, 10000, CUgraph graph, CUgraphNode* out, std::size_t* count) {
  list_nodes(graph, true, out, count);
}

CUPOLA_API(cuGraphGetEdges, 12030, CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data,
           std::size_t* count) {
  require((from == nullptr) == (to == nullptr));
  std::vector<Node::Edge> sources, targets;
  for (const auto& node : graph_of(graph).nodes) {
    sources.insert(sources.end(), node->dependencies.begin(), node->dependencies.end());
    targets.resize(sources.size(), {node.get(), {}});
  }
  std::size_t room = at(count);
  list_edges(sources, from, data, &room);
  list(targets, to, nullptr, count);
}

CUPOLA_API(cuGraphNodeGetDependencies, 12030, CUgraphNode node, CUgraphNode* out, CUgraphEdgeData* data,
           std::size_t* count) {
  list_edges(node_of(node).dependencies, out, data, count);
}

CUPOLA_API(cuGraphNodeGetDependentNodes, 12030, CUgraphNode node, CUgraphNode* out, CUgraphEdgeData* data,
           std::size_t* count) {
  list_edges(node_of(node).dependents, out, data, count);
}

CUPOLA_API(cuGraphAddDependencies, 12030, CUgraph handle, const CUgraphNode* from, const CUgraphNode* to,
           const CUgraphEdgeData* data, std::size_t count) {
  const Graph& graph = graph_of(handle);
  for (std::size_t i = 0; i < count; ++i) {
    Node &source = graph.node(items(from, count)[i]), &target = graph.node(items(to, count)[i]);
    require(&source != &target && !is_connected(source, target), "the edge exists, or joins a node to itself");
    connect(source, target, data != nullptr ? data[i] : CUgraphEdgeData{});
  }
}

CUPOLA_API(cuGraphRemoveDependencies, 12030, CUgraph handle, const CUgraphNode* from, const CUgraphNode* to,
           const CUgraphEdgeData*, std::size_t count) {
  const Graph& graph = graph_of(handle);
  require(count == 0 || !has_memory_nodes(graph), "edges cannot be removed from a graph with memory nodes");
  for (std::size_t i = 0; i < count; ++i) {
    Node &source = graph.node(items(from, count)[i]), &target = graph.node(items(to, count)[i]);
    require(is_connected(source, target), "there is no such edge");
    disconnect(source, target);
  }
}

CUPOLA_API(cuGraphGetEdges, 10000, CUgraph graph, CUgraphNode* from, CUgraphNode* to, std::size_t* count) {
  cuGraphGetEdges_12030(graph, from, to, nullptr, count);
}

CUPOLA_API(cuGraphNodeGetDependencies, 10000, CUgraphNode node, CUgraphNode* out, std::size_t* count) {
  cuGraphNodeGetDependencies_12030(node, out, nullptr, count);
}

CUPOLA_API(cuGraphNodeGetDependentNodes, 10000, CUgraphNode node, CUgraphNode* out, std::size_t* count) {
  cuGraphNodeGetDependentNodes_12030(node, out, nullptr, count);
}

CUPOLA_API(cuGraphAddDependencies, 10000, CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
           std::size_t count) {
  cuGraphAddDependencies_12030(graph, from, to, nullptr, count);
}

CUPOLA_API(cuGraphRemoveDependencies, 10000, CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
           std::size_t count) {
  cuGraphRemoveDependencies_12030(graph, from, to, nullptr, count);
}

CUPOLA_API(cuGraphDestroyNode, 10000, CUgraphNode handle) {
  const auto node = share(node_of(handle));
  require(!has_memory_nodes(*node->graph), "nodes cannot be removed from a graph with memory nodes");
  while (!node->dependencies.empty()) disconnect(*node->dependencies.back().node, *node);
  while (!node->dependents.empty()) disconnect(*node, *node->dependents.back().node);
  std::erase(node->graph->nodes, node);
}

CUPOLA_API(cuGraphConditionalHandleCreate, 12030, CUgraphConditionalHandle* handle, CUgraph graph, CUcontext context,
           unsigned default_value, unsigned flags) {
  require(handle != nullptr && flags <= CU_GRAPH_COND_ASSIGN_DEFAULT);
  context_or_current(context);
  Condition& condition = *graph_of(graph).conditions.emplace_back(std::make_shared<Condition>());
  condition.default_value = default_value;
  condition.resets = flags == CU_GRAPH_COND_ASSIGN_DEFAULT;
  *handle = condition.id();
}

CUPOLA_API(cuUserObjectCreate, 11030, CUuserObject* handle, void* data, CUhostFn destroy, unsigned count,
           unsigned flags) {
  require(handle != nullptr && count != 0 && count <= INT_MAX && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  const auto object = std::make_shared<UserObject>(destroy, data);
  object->references = count;
  *handle = object->publish();
}

CUPOLA_API(cuUserObjectRetain, 11030, CUuserObject handle, unsigned count) {
  UserObject& object = user_object(handle, count);
  object.references += count;
  object.publish();
}

CUPOLA_API(cuUserObjectRelease, 11030, CUuserObject handle, unsigned count) {
  UserObject& object = user_object(handle, count);
  require(count <= object.references, "the caller has fewer references");
  if ((object.references -= count) == 0) object.unpublish();
}

CUPOLA_API(cuGraphRetainUserObject, 11030, CUgraph graph, CUuserObject handle, unsigned count, unsigned flags) {
  auto& retained = graph_of(graph).user_objects;
  const auto object = share(user_object(handle, count));
  require(flags <= CU_GRAPH_USER_OBJECT_MOVE);
  if (flags == CU_GRAPH_USER_OBJECT_MOVE) cuUserObjectRelease_11030(handle, count);
  retained[object] += count;
}

CUPOLA_API(cuGraphReleaseUserObject, 11030, CUgraph graph, CUuserObject handle, unsigned count) {
  auto& retained = graph_of(graph).user_objects;
  const auto found = retained.find(share(user_object(handle, count)));
  require(found != retained.end() && count <= found->second, "the graph has fewer references");
  if ((found->second -= count) == 0) retained.erase(found);
}

}  // namespace cupola::cpu::api
