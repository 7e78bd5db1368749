// What is known of a graph beyond what the driver can tell, and nodes' parameters in the driver's form.
#pragma once

#include <unordered_map>

#include "cupola/graph_nodes.hpp"

namespace cupola {

struct detail::NodeState {
  /// Marks it, and all that it holds, as gone from the driver.
  void invalidate();

  CUgraphNode raw = nullptr;  ///< Null once it is gone.
  CUgraphNodeType type{};
  std::array<Owner, 2> owners;
  std::array<std::size_t, 2> operand_sizes{SIZE_MAX, SIZE_MAX};
  CUuserObject attachment = nullptr;  ///< The graph's reference to `owners`.
  bool is_copy = false;               ///< Whether that reference came with a clone, and not from us.
  Kernel kernel;
  Event event;
  std::optional<GraphCondition> condition;
  CUgraphConditionalNodeType kind{};
  std::vector<std::shared_ptr<GraphState>> bodies;
};

struct detail::GraphState {
  explicit GraphState(CUgraph raw = nullptr) : raw(raw) {}
  ~GraphState();
  void invalidate();

  CUgraph raw;  ///< Null once it is gone.
  bool is_owned = false;
  std::unordered_map<CUgraphNode, std::shared_ptr<NodeState>> nodes;  ///< Those that have been looked at.
};

/// Valid while this object and the call are.
class NativeKernelNode {
 public:
  NativeKernelNode(const LaunchConfig& config, const KernelCall& call);
  NativeKernelNode(const NativeKernelNode&) = delete;
  const CUDA_KERNEL_NODE_PARAMS* get() const { return &native_; }

 private:
  CUDA_KERNEL_NODE_PARAMS native_{};
  std::size_t size_;
  void* extra_[5];
};

/// The bytes of each argument of a kernel node, as far as the driver tells their sizes.
std::vector<std::span<std::byte>> arguments_of(const CUDA_KERNEL_NODE_PARAMS& node);

/// Sets the grid, the block and the shared memory.
void set_shape(CUDA_KERNEL_NODE_PARAMS& node, const LaunchConfig& config);

CUDA_MEMSET_NODE_PARAMS native_fill(const GraphOperand& destination, const FillPattern& pattern);
CUDA_MEMCPY3D native_copy(const GraphOperand& destination, const GraphOperand& source, std::size_t size);

inline CUcontext current_context_handle() { return Context::require_current().handle(); }

inline Owner all_of(std::vector<Owner> owners) { return std::make_shared<const std::vector<Owner>>(std::move(owners)); }

}  // namespace cupola
