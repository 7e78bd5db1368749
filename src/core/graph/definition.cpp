// Adding nodes, and the structure of a graph.
#include <algorithm>
#include <stdexcept>

#include "core/graph/state.hpp"
#include "core/invalid_value.hpp"
#include "core/release.hpp"
#include "cupola/capture.hpp"
#include "driver/driver.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace cupola {
namespace {

using detail::GraphState;
using detail::NodeState;

/// Calls `ask(out, count)`, which is one of the driver's queries for a list, for the length and then for the nodes.
template <class Ask>
std::vector<CUgraphNode> listed(Ask ask) {
  std::size_t count = 0;
  ask(nullptr, &count);
  std::vector<CUgraphNode> found(count);
  if (count != 0) ask(found.data(), &count);
  return found;
}

/// An edge that capture made may have data, which the driver wants to see asked for.
struct EdgeData {
  CUgraphEdgeData* room_for(const CUgraphNode* out, std::size_t count) {
    data.resize(count);
    return out != nullptr ? data.data() : nullptr;
  }
  std::vector<CUgraphEdgeData> data;
};

std::vector<CUgraphNode> successors_of(CUgraphNode node, EdgeData& edges) {
  return listed([&](CUgraphNode* out, std::size_t* count) {
    CUPOLA_CALL(cuGraphNodeGetDependentNodes, node, out, edges.room_for(out, *count), count);
  });
}

CUmemPoolProps pool_properties(const GraphAllocOptions& options) {
  const bool is_managed = options.memory_type == GraphMemoryType::managed;
  const CUmemLocation location =
      options.memory_type == GraphMemoryType::host
          ? CUmemLocation{CU_MEM_LOCATION_TYPE_HOST, 0}
          : CUmemLocation{CU_MEM_LOCATION_TYPE_DEVICE, options.device.value_or(Device()).id()};
  return {.allocType = is_managed ? CU_MEM_ALLOCATION_TYPE_MANAGED : CU_MEM_ALLOCATION_TYPE_PINNED,
          .location = location};
}

/// Tells the nodes of `clone` what those of `original` keep alive, so that each can let go of that by itself.
/// Whatever the driver cannot find in the clone lives as long as the clone does.
void inherit(GraphState& clone, const GraphState& original) {
  for (const auto& [raw, node] : original.nodes) {
    CUgraphNode found = nullptr;
    if (node->attachment == nullptr && node->bodies.empty()) continue;
    if (CUPOLA_TRY(cuGraphNodeFindInClone, &found, raw, clone.raw) != CUDA_SUCCESS) continue;
    NodeState& copy = *(clone.nodes[found] = std::make_shared<NodeState>(*node));
    copy.raw = found;
    copy.is_copy = true;
    for (auto& body : copy.bodies) {
      CUgraph child = nullptr;
      CUPOLA_CALL(cuGraphChildGraphNodeGetGraph, found, &child);
      const auto source = std::exchange(body, make_state<GraphState>(child));
      inherit(*body, *source);
    }
  }
}

}  // namespace

bool GraphPosition::is_valid() const noexcept { return graph_->raw != nullptr && (!node_ || node_->raw != nullptr); }

void GraphPosition::require_valid() const {
  if (is_valid()) return;
  throw std::runtime_error(graph_->raw != nullptr ? "this GraphNode has been destroyed"
                                                  : "this GraphDefinition is no longer valid: its node is gone");
}

GraphDefinition GraphPosition::graph() const { return {root_, graph_}; }

GraphNode GraphPosition::node_at(CUgraphNode raw) const {
  GraphNode node;
  node.root_ = root_;
  node.graph_ = graph_;
  node.after_ = {raw};
  if (const auto known = graph_->nodes.find(raw); known != graph_->nodes.end()) {
    node.node_ = known->second;
    return node;
  }
  node.node_ = std::make_shared<NodeState>(NodeState{.raw = raw});
  CUPOLA_CALL(cuGraphNodeGetType, raw, &node.node_->type);
  graph_->nodes.emplace(raw, node.node_);
  return node;
}

// The leading arguments of every call of the driver's that adds a node.
#define CUPOLA_ADD(function, ...) \
  add([&](CUgraphNode* node) { CUPOLA_CALL(function, node, graph_->raw, after_.data(), after_.size(), __VA_ARGS__); })

template <class Add>
GraphNode GraphPosition::add(Add call) const {
  require_valid();
  CUgraphNode raw = nullptr;
  call(&raw);
  graph_->nodes.erase(raw);  // A node that the driver's own API destroyed may have had this address.
  return node_at(raw);
}

KernelNode GraphPosition::launch(const LaunchConfig& config, const KernelCall& call) const {
  const auto node = CUPOLA_ADD(cuGraphAddKernelNode, NativeKernelNode(config, call).get()).as<KernelNode>();
  try {
    node.remember(config, call);
  } catch (const DriverError&) {
    if (CUPOLA_TRY(cuGraphDestroyNode, node.handle()) == CUDA_SUCCESS) graph_->nodes.erase(node.handle());
    throw;
  }
  return node;
}

AllocNode GraphPosition::allocate(std::size_t size, const GraphAllocOptions& options) const {
  if (size == 0) throw InvalidValue("the size of a graph's allocation must be positive");
  std::vector<CUmemAccessDesc> grants;
  for (const Device peer : options.peer_access) {
    grants.push_back({{CU_MEM_LOCATION_TYPE_DEVICE, peer.id()}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE});
  }
  CUDA_MEM_ALLOC_NODE_PARAMS native{pool_properties(options), grants.data(), grants.size(), size};
  return CUPOLA_ADD(cuGraphAddMemAllocNode, &native).as<AllocNode>();
}

FreeNode GraphPosition::deallocate(CUdeviceptr address) const {
  return CUPOLA_ADD(cuGraphAddMemFreeNode, address).as<FreeNode>();
}

MemsetNode GraphPosition::memset(const GraphOperand& destination, const FillPattern& pattern) const {
  const CUDA_MEMSET_NODE_PARAMS native = native_fill(destination, pattern);
  const GraphNode node = CUPOLA_ADD(cuGraphAddMemsetNode, &native, current_context_handle());
  node.keep({destination.owner});
  node.state().operand_sizes[0] = destination.size;
  return node.as<MemsetNode>();
}

MemcpyNode GraphPosition::memcpy(const GraphOperand& destination, const GraphOperand& source, std::size_t size) const {
  const CUDA_MEMCPY3D native = native_copy(destination, source, size);
  const GraphNode node = CUPOLA_ADD(cuGraphAddMemcpyNode, &native, current_context_handle());
  node.keep({destination.owner, source.owner});
  node.state().operand_sizes = {destination.size, source.size};
  return node.as<MemcpyNode>();
}

HostCallbackNode GraphPosition::callback(const HostFunction& function) const {
  const CUDA_HOST_NODE_PARAMS native{function.function, function.data};
  const GraphNode node = CUPOLA_ADD(cuGraphAddHostNode, &native);
  node.keep({function.owner});
  return node.as<HostCallbackNode>();
}

EventRecordNode GraphPosition::record(const Event& event) const {
  const auto node = CUPOLA_ADD(cuGraphAddEventRecordNode, event.handle()).as<EventRecordNode>();
  node.update(event);
  return node;
}

EventWaitNode GraphPosition::wait(const Event& event) const {
  const auto node = CUPOLA_ADD(cuGraphAddEventWaitNode, event.handle()).as<EventWaitNode>();
  node.update(event);
  return node;
}

ChildGraphNode GraphPosition::embed(const GraphDefinition& child) const {
  if (child.graph_ == graph_) throw std::invalid_argument("a graph cannot be embedded in itself");
  const GraphNode node = CUPOLA_ADD(cuGraphAddChildGraphNode, child.handle());
  inherit(*node.bodies().front().graph_, *child.graph_);
  return node.as<ChildGraphNode>();
}

EmptyNode GraphPosition::join(const std::vector<GraphNode>& others) const {
  std::vector<CUgraphNode> after = after_;
  for (const GraphNode& other : others) {
    if (other.graph_ != graph_) throw InvalidValue("nodes must belong to the same GraphDefinition");
    if (std::find(after.begin(), after.end(), other.handle()) == after.end()) after.push_back(other.handle());
  }
  const auto add_empty = [&](CUgraphNode* node) {
    CUPOLA_CALL(cuGraphAddEmptyNode, node, graph_->raw, after.data(), after.size());
  };
  return add(add_empty).as<EmptyNode>();
}

GraphNode GraphPosition::add_conditional(GraphCondition condition, CUgraphConditionalNodeType type,
                                         unsigned count) const {
  if (count == 0) throw InvalidValue("a switch needs at least one branch");
  if ((count > 1 || type == CU_GRAPH_COND_TYPE_SWITCH) && driver::version() < 12080) {
    throw std::runtime_error(concat("if-else and switch nodes need a driver for CUDA 12.8, and this one is for ",
                                    driver::version_text(driver::version())));
  }
  CUgraphNodeParams native{.type = CU_GRAPH_NODE_TYPE_CONDITIONAL};
  native.conditional = {condition.handle, type, count, nullptr, current_context_handle()};
  const GraphNode node = add([&](CUgraphNode* raw) {
    CUPOLA_CALL(cuGraphAddNode, raw, graph_->raw, after_.data(), nullptr, after_.size(), &native);
  });
  NodeState& state = node.state();
  state.condition = condition;
  state.kind = type;
  for (const CUgraph body : std::span(native.conditional.phGraph_out, count)) {
    state.bodies.push_back(make_state<GraphState>(body));
  }
  return node;
}

IfNode GraphPosition::if_then(GraphCondition condition) const {
  return add_conditional(condition, CU_GRAPH_COND_TYPE_IF, 1).as<IfNode>();
}

IfElseNode GraphPosition::if_else(GraphCondition condition) const {
  return add_conditional(condition, CU_GRAPH_COND_TYPE_IF, 2).as<IfElseNode>();
}

WhileNode GraphPosition::while_loop(GraphCondition condition) const {
  return add_conditional(condition, CU_GRAPH_COND_TYPE_WHILE, 1).as<WhileNode>();
}

SwitchNode GraphPosition::switch_on(GraphCondition condition, unsigned count) const {
  return add_conditional(condition, CU_GRAPH_COND_TYPE_SWITCH, count).as<SwitchNode>();
}

GraphDefinition::GraphDefinition() {
  root_ = graph_ = make_state<GraphState>();
  CUPOLA_CALL(cuGraphCreate, &graph_->raw, 0);
  graph_->is_owned = true;
}

GraphDefinition::GraphDefinition(std::shared_ptr<GraphState> root, std::shared_ptr<GraphState> graph) {
  root_ = std::move(root);
  graph_ = std::move(graph);
}

CUgraph GraphDefinition::handle() const {
  require_valid();
  return graph_->raw;
}

GraphCondition GraphDefinition::create_condition(std::optional<unsigned> default_value) const {
  GraphCondition condition;
  CUPOLA_CALL(cuGraphConditionalHandleCreate, &condition.handle, handle(), current_context_handle(),
              default_value.value_or(0), default_value ? CU_GRAPH_COND_ASSIGN_DEFAULT : 0);
  return condition;
}

std::vector<GraphNode> GraphDefinition::nodes() const {
  const auto ask = [&](CUgraphNode* out, std::size_t* count) { CUPOLA_CALL(cuGraphGetNodes, handle(), out, count); };
  std::vector<GraphNode> found;
  for (const CUgraphNode node : listed(ask)) found.push_back(node_at(node));
  return found;
}

std::vector<std::pair<GraphNode, GraphNode>> GraphDefinition::edges() const {
  std::vector<std::pair<GraphNode, GraphNode>> found;
  for (const GraphNode& node : nodes()) {
    for (const GraphNode& next : node.successors()) found.emplace_back(node, next);
  }
  return found;
}

void GraphDefinition::debug_dot_print(const std::string& path, unsigned flags) const {
  CUPOLA_CALL(cuGraphDebugDotPrint, handle(), expand_home(path).c_str(), flags);
}

NodeState& GraphNode::state() const {
  require_valid();
  return *node_;
}

CUgraphNode GraphNode::handle() const { return state().raw; }
CUgraphNodeType GraphNode::type() const noexcept { return node_->type; }

void GraphNode::require_type(CUgraphNodeType wanted) const {
  if (type() != wanted) throw std::invalid_argument("the node is of another type");
}

std::vector<GraphNode> GraphNode::predecessors() const {
  std::vector<GraphNode> found;
  if (!is_valid()) return found;
  const auto ask = [&](CUgraphNode* out, std::size_t* count) {
    CUPOLA_CALL(cuGraphNodeGetDependencies, handle(), out, EdgeData().room_for(out, *count), count);
  };
  for (const CUgraphNode node : listed(ask)) found.push_back(node_at(node));
  return found;
}

std::vector<GraphNode> GraphNode::successors() const {
  std::vector<GraphNode> found;
  if (!is_valid()) return found;
  EdgeData edges;
  for (const CUgraphNode node : successors_of(handle(), edges)) found.push_back(node_at(node));
  return found;
}

bool GraphNode::connect(const GraphNode& next) const {
  if (next.graph_ != graph_) throw InvalidValue("nodes must belong to the same GraphDefinition");
  const CUgraphNode from = handle(), to = next.handle();
  EdgeData edges;
  const std::vector<CUgraphNode> existing = successors_of(from, edges);
  if (std::find(existing.begin(), existing.end(), to) != existing.end()) return false;
  CUPOLA_CALL(cuGraphAddDependencies, graph_->raw, &from, &to, nullptr, 1);
  return true;
}

bool GraphNode::disconnect(const GraphNode& next) const {
  if (!is_valid() || !next.is_valid()) return false;
  const CUgraphNode from = handle(), to = next.handle();
  EdgeData edges;
  const std::vector<CUgraphNode> existing = successors_of(from, edges);
  const auto found = std::find(existing.begin(), existing.end(), to);
  if (found == existing.end()) return false;
  CUPOLA_CALL(cuGraphRemoveDependencies, graph_->raw, &from, &to, &edges.data[found - existing.begin()], 1);
  return true;
}

void GraphNode::destroy() const {
  if (!is_valid()) return;
  CUPOLA_CALL(cuGraphDestroyNode, handle());
  graph_->nodes.erase(handle());
  keep({});
  node_->invalidate();
}

std::vector<GraphDefinition> GraphNode::bodies() const {
  auto& known = state().bodies;
  if (known.empty() && type() == CU_GRAPH_NODE_TYPE_GRAPH) {
    CUgraph child = nullptr;
    CUPOLA_CALL(cuGraphChildGraphNodeGetGraph, handle(), &child);
    known.push_back(make_state<GraphState>(child));
  }
  std::vector<GraphDefinition> found;
  for (const auto& body : known) found.push_back({root_, body});
  return found;
}

void GraphNode::keep(std::array<Owner, 2> owners) const {
  NodeState& node = state();
  const Owner both = owners[0] || owners[1] ? std::make_shared<const std::array<Owner, 2>>(owners) : nullptr;
  const CUuserObject former = std::exchange(node.attachment, keep_alive(graph_->raw, both));
  node.owners.swap(owners);
  const bool was_copy = std::exchange(node.is_copy, false);
  if (former == nullptr) return;
  const CUresult status = CUPOLA_TRY(cuGraphReleaseUserObject, graph_->raw, former, 1);
  if (!was_copy) check(status, "cuGraphReleaseUserObject");
}

}  // namespace cupola
