// Graphs: work that is described once and launched many times. This header brings in all of their classes.
#pragma once

#include "cupola/graph_nodes.hpp"

namespace cupola {

namespace detail {
struct ExecutableState;
struct BuilderState;
}  // namespace detail

/// An executable graph. It keeps alive what it uses, and so does each launch until it has finished.
class Graph : public detail::Handle<Graph, CUgraphExec, detail::ExecutableState> {
 public:
  static constexpr const char* kind = "Graph";

  Graph() = default;

  void launch(const Stream& stream) const;
  /// Prepares the first launch ahead of time.
  void upload(const Stream& stream) const;

  /// Takes the parameters of all nodes from `source`, which must have the same topology.
  void update(const GraphDefinition& source) const;

  // Edits for future launches. `node` is of the definition that was instantiated, which stays as it is.
  void update(const KernelNode& node, const LaunchConfig& config, const KernelCall& call) const;
  void update(const MemsetNode& node, const GraphOperand& destination, const FillPattern& pattern) const;
  void update(const MemcpyNode& node, const GraphOperand& destination, const GraphOperand& source,
              std::size_t size) const;
  void update(const ChildGraphNode& node, const GraphDefinition& child) const;
  void update(const EventRecordNode& node, const Event& event) const;
  void update(const EventWaitNode& node, const Event& event) const;
  void update(const HostCallbackNode& node, const HostFunction& function) const;

  /// A kernel, copy or fill node that is disabled acts as an empty one.
  bool is_enabled(const GraphNode& node) const;
  void set_enabled(const GraphNode& node, bool enabled) const;

 private:
  friend class GraphDefinition;
  using Handle::Handle;
};

/// Builds a graph from the work that is queued on its stream between `begin_building` and `end_building`.
class GraphBuilder : public detail::Handle<GraphBuilder, CUstream, detail::BuilderState> {
 public:
  static constexpr const char* kind = "GraphBuilder";

  GraphBuilder() = default;
  explicit GraphBuilder(const Stream& stream);

  const Stream& stream() const;
  /// A builder passes wherever a stream does.
  operator const Stream&() const { return stream(); }

  const GraphBuilder& begin_building(CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED) const;
  const GraphBuilder& end_building() const;
  /// Throws if a call that cannot be captured has spoilt the capture, which must then be ended.
  bool is_building() const;
  bool is_finished() const;
  /// Whether this is a branch from `split`, which must be joined before the building ends.
  bool is_join_required() const;

  /// The graph, once it is built. That of a conditional node's body is also there before its building begins.
  GraphDefinition definition() const;
  Graph complete(const GraphCompleteOptions& options = {}) const;
  void debug_dot_print(const std::string& path, unsigned flags = 0) const;

  /// `count` builders whose work may overlap. The first is this one.
  std::vector<GraphBuilder> split(int count) const;
  /// Makes one of the builders wait for the others, closes those, and returns its index. It is the one that needs no
  /// joining, if there is such a one.
  static std::size_t join(std::span<GraphBuilder* const> builders);

  void callback(const HostFunction& function) const;
  /// Adds a copy of what `child` has finished building.
  void embed(const GraphBuilder& child) const;

  // Each conditional node comes with builders for its bodies, whose building has not begun.
  GraphCondition create_condition(std::optional<unsigned> default_value = {}) const;
  GraphBuilder if_then(GraphCondition condition) const;
  std::pair<GraphBuilder, GraphBuilder> if_else(GraphCondition condition) const;
  GraphBuilder while_loop(GraphCondition condition) const;
  std::vector<GraphBuilder> switch_on(GraphCondition condition, unsigned count) const;

 private:
  GraphPosition position() const;
  void continue_after(const GraphNode& node) const;
  GraphDefinition finished() const;
  std::vector<GraphBuilder> add_conditional(GraphCondition condition, CUgraphConditionalNodeType type,
                                            unsigned count) const;
};

}  // namespace cupola
