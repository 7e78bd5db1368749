// Graphs that are built node by node. The nodes themselves are in graph_nodes.hpp.
#pragma once

#include <cuda.h>

#include <array>
#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cupola/buffer.hpp"
#include "cupola/device.hpp"
#include "cupola/launch.hpp"

namespace cupola {

class AllocNode;
class ChildGraphNode;
class EmptyNode;
class EventRecordNode;
class EventWaitNode;
class FreeNode;
class Graph;
class GraphDefinition;
class GraphNode;
class HostCallbackNode;
class IfElseNode;
class IfNode;
class KernelNode;
class MemcpyNode;
class MemsetNode;
class SwitchNode;
class TensorMap;
class WhileNode;

namespace detail {
struct GraphState;
struct NodeState;
}  // namespace detail

/// What decides a conditional node. A kernel takes it as an argument, and sets it with cudaGraphSetConditional.
struct GraphCondition {
  CUgraphConditionalHandle handle = 0;
  friend bool operator==(const GraphCondition&, const GraphCondition&) = default;
};

enum class GraphMemoryType { device, host, managed };

struct GraphAllocOptions {
  /// The current one, if empty.
  std::optional<Device> device;
  GraphMemoryType memory_type = GraphMemoryType::device;
  /// Other devices that may read and write the memory.
  std::vector<Device> peer_access;
};

struct GraphCompleteOptions {
  /// A launch frees what the last one allocated and left.
  bool auto_free_on_launch = false;
  /// If set, the graph is uploaded in this stream at once.
  Stream upload_stream;
  bool device_launch = false;
  bool use_node_priority = false;
};

/// Memory that a node reads or writes, with what keeps it alive.
struct GraphOperand {
  GraphOperand(const Buffer& buffer) : address(buffer.handle()), size(buffer.size()), owner(buffer.share()) {}
  GraphOperand(CUdeviceptr address, Owner owner = {}) : address(address), owner(std::move(owner)) {}

  CUdeviceptr address;
  std::size_t size = SIZE_MAX;  ///< If known.
  Owner owner;
};

/// `height` rows, `pitch` bytes apart, of `width` elements that each become `value`.
struct FillPattern {
  std::uint32_t value = 0;
  unsigned element_size = 1;
  std::size_t width = 0, height = 1, pitch = 0;
};

/// A function that the driver calls on a thread of its own. It must not call the driver or throw.
struct HostFunction {
  HostFunction(CUhostFn function, void* data, Owner owner = {})
      : function(function), data(data), owner(std::move(owner)) {}

  template <std::invocable Callable>
  HostFunction(Callable callable) : function([](void* held) { (*static_cast<Callable*>(held))(); }) {
    auto held = std::make_shared<Callable>(std::move(callable));
    data = held.get();
    owner = std::move(held);
  }

  CUhostFn function;
  void* data;
  Owner owner;
};

/// Queues a call of `function`, which later work on `stream` waits for. Its owner is kept until it has run.
void host_launch(const Stream& stream, const HostFunction& function);

/// A kernel with its arguments.
struct KernelCall {
  /// As for `launch`: a buffer, texture or surface passes as its handle and is kept alive, and the arguments are
  /// checked.
  template <class... Args>
  static KernelCall of(const Kernel& kernel, const Args&... args) {
    KernelCall call{.kernel = kernel};
    const std::size_t sizes[] = {call.add(args)..., 0};
    check_arguments(kernel, {sizes, sizeof...(args)});
    return call;
  }

  Kernel kernel;
  CUfunction function = nullptr;  ///< In place of `kernel`, for code that `owners` keeps loaded.
  std::vector<void*> parameters;  ///< One pointer for each; or else `packed`, laid out as the kernel wants.
  std::span<const std::byte> packed;
  std::vector<Owner> owners;

 private:
  /// Returns the size of the parameter.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  std::size_t add(const T& value) {
    const auto copy = std::make_shared<T>(value);
    parameters.push_back(copy.get());
    owners.push_back(copy);
    return sizeof(T);
  }
  template <class Derived, class Raw, class State>
  std::size_t add(const detail::Handle<Derived, Raw, State>& object) {
    owners.push_back(object.share());
    return add(object.handle());
  }
  std::size_t add(const TensorMap& map);
};

/// A place in a graph at which nodes can be added: its start, or the end of one node or of several. Nodes belong to
/// the current context. The graph keeps alive all that they are given. Edits of one graph must not run concurrently.
class GraphPosition {
 public:
  GraphDefinition graph() const;

  /// False once the node has been destroyed, or the node that held the graph has.
  bool is_valid() const noexcept;

  /// Whether both lie in one outermost graph.
  bool shares_root_with(const GraphPosition& other) const noexcept { return root_ == other.root_; }

  KernelNode launch(const LaunchConfig& config, const KernelCall& call) const;
  template <class... Args>
  auto launch(const LaunchConfig& config, const Kernel& kernel, const Args&... args) const;

  AllocNode allocate(std::size_t size, const GraphAllocOptions& options = {}) const;
  FreeNode deallocate(CUdeviceptr address) const;
  MemsetNode memset(const GraphOperand& destination, const FillPattern& pattern) const;
  MemcpyNode memcpy(const GraphOperand& destination, const GraphOperand& source, std::size_t size) const;
  HostCallbackNode callback(const HostFunction& function) const;
  EventRecordNode record(const Event& event) const;
  EventWaitNode wait(const Event& event) const;

  /// Adds a copy of `child`, which may have no memory or conditional nodes.
  ChildGraphNode embed(const GraphDefinition& child) const;

  /// A node that does nothing, after `others` too.
  EmptyNode join(const std::vector<GraphNode>& others) const;

  IfNode if_then(GraphCondition condition) const;
  IfElseNode if_else(GraphCondition condition) const;
  WhileNode while_loop(GraphCondition condition) const;
  SwitchNode switch_on(GraphCondition condition, unsigned count) const;

 protected:
  GraphPosition() = default;
  void require_valid() const;
  GraphNode node_at(CUgraphNode node) const;

  std::shared_ptr<detail::GraphState> root_, graph_;
  std::shared_ptr<detail::NodeState> node_;
  std::vector<CUgraphNode> after_;

 private:
  friend class GraphBuilder;
  template <class Add>
  GraphNode add(Add call) const;
  GraphNode add_conditional(GraphCondition condition, CUgraphConditionalNodeType type, unsigned count) const;
};

/// A graph that can be inspected and edited. Copies refer to the same graph.
class GraphDefinition : public GraphPosition {
 public:
  /// A new, empty graph.
  GraphDefinition();

  CUgraph handle() const;
  /// What equality goes by. It stays the same when the graph becomes invalid.
  const void* identity() const noexcept { return graph_.get(); }
  friend bool operator==(const GraphDefinition& a, const GraphDefinition& b) { return a.identity() == b.identity(); }

  /// With a default, the condition takes that value at the start of each launch.
  GraphCondition create_condition(std::optional<unsigned> default_value = {}) const;

  std::vector<GraphNode> nodes() const;
  std::vector<std::pair<GraphNode, GraphNode>> edges() const;

  Graph instantiate(const GraphCompleteOptions& options = {}) const;

  /// Writes a drawing for Graphviz. `flags` combines values of CUgraphDebugDot_flags.
  void debug_dot_print(const std::string& path, unsigned flags = 0) const;

 private:
  friend class GraphBuilder;
  friend class GraphNode;
  friend class GraphPosition;
  GraphDefinition(std::shared_ptr<detail::GraphState> root, std::shared_ptr<detail::GraphState> graph);
};

}  // namespace cupola
