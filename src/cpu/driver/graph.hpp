#pragma once

#include <map>

#include "cpu/driver/operation.hpp"

namespace cupola::cpu::api {

struct Graph;

struct Node : Object {
  struct Edge {
    Node* node;
    CUgraphEdgeData data;
  };

  Graph* graph = nullptr;
  OperationPtr operation;
  std::vector<Edge> dependencies, dependents;
  std::uint64_t cloned_from = 0;
};

/// The value that decides a conditional node. Its handle is what kernels pass to cudaGraphSetConditional.
struct Condition : Object {
  unsigned value = 0;
  unsigned default_value = 0;
  bool resets = false;  ///< To the default, at each launch.
  bool is_used = false;
};

/// Something of the user's, whose destructor is called when the user and all graphs have let go of it.
struct UserObject : Object {
  UserObject(CUhostFn destroy, void* data) : destructor(destroy, data) {}
  ~UserObject() override;

  HostCall destructor;
  unsigned references = 0;  ///< The user's.
};

struct Graph : Object {
  Node& add(OperationPtr operation, std::span<const CUgraphNode> dependencies, const CUgraphEdgeData* edges = nullptr);
  Node& node(CUgraphNode handle) const;
  std::shared_ptr<Graph> clone() const;

  /// Whether it has such a node, at any depth.
  bool has(CUgraphNodeType type) const;

  /// Whether it has memory or conditional nodes, whose state allows no copies and one executable at a time.
  bool is_stateful() const;

  std::vector<std::shared_ptr<Node>> nodes;
  std::vector<std::shared_ptr<Condition>> conditions;
  std::map<std::shared_ptr<UserObject>, unsigned> user_objects;
  bool is_nested = false;  ///< A node owns it.
  bool is_body = false;    ///< Of a conditional node.
  std::uint64_t executable = 0;
};

/// A child graph or a conditional node. The executable runs the bodies.
struct Nested : Operation {
  Nested(CUgraph child, CUgraphChildGraphNodeOwnership ownership);
  explicit Nested(const CUDA_CONDITIONAL_NODE_PARAMS& parameters);
  std::string describe() const override;

  std::vector<std::shared_ptr<Graph>> bodies;
  std::vector<CUgraph> handles;
  std::shared_ptr<Condition> condition;
  CUgraphConditionalNodeType kind = CU_GRAPH_COND_TYPE_IF;
};

/// The graphs that an operation holds.
std::span<const std::shared_ptr<Graph>> bodies_of(const Operation& operation);

inline Graph& graph_of(CUgraph handle) { return find<Graph>(handle, CUDA_ERROR_INVALID_VALUE); }
inline Node& node_of(CUgraphNode handle) { return find<Node>(handle, CUDA_ERROR_INVALID_VALUE); }

}  // namespace cupola::cpu::api
