// Reading and replacing the parameters of each kind of node.
#include <stdexcept>

#include "core/graph/state.hpp"
#include "driver/driver.hpp"

namespace cupola {
namespace {

// What one of the driver's getters says of this node.
#define CUPOLA_GET(Type, getter)            \
  [this] {                                  \
    Type native{};                          \
    CUPOLA_CALL(getter, handle(), &native); \
    return native;                          \
  }()

CUkernelNodeAttrValue attribute_of(CUgraphNode node, CUkernelNodeAttrID name) {
  CUkernelNodeAttrValue value{};
  // A device without clusters may refuse the question.
  if (CUPOLA_TRY(cuGraphKernelNodeGetAttribute, node, name, &value) != CUDA_SUCCESS) value = {};
  return value;
}

std::optional<Dim3> cluster_of(CUgraphNode node) {
  const auto [x, y, z] = attribute_of(node, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim;
  return x == 0 || y == 0 || z == 0 ? std::nullopt : std::optional(Dim3(x, y, z));
}

void set_cluster(CUgraphNode node, Dim3 cluster) {
  const CUkernelNodeAttrValue value{.clusterDim = {cluster.x, cluster.y, cluster.z}};
  CUPOLA_CALL(cuGraphKernelNodeSetAttribute, node, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &value);
}

/// Sets what of `config` the driver keeps apart from a node's parameters. A hint that it lacks stays as it is.
void set_attributes(CUgraphNode node, const LaunchConfig& config) {
  if (config.cluster != cluster_of(node)) set_cluster(node, config.cluster.value_or(Dim3()));
  if (config.is_cooperative != (attribute_of(node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative != 0)) {
    const CUkernelNodeAttrValue value{.cooperative = config.is_cooperative};
    CUPOLA_CALL(cuGraphKernelNodeSetAttribute, node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value);
  }
  const NativeLaunchConfig native(config, nullptr);
  for (const CUlaunchAttribute& hint : std::span(native.get().attrs, native.get().numAttrs)) {
    if (hint.id == CU_LAUNCH_ATTRIBUTE_PRIORITY || hint.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE)
      CUPOLA_CALL(cuGraphKernelNodeSetAttribute, node, hint.id, &hint.value);
  }
}

/// The new grid need not be a multiple of the old cluster.
void set_parameters(CUgraphNode node, const LaunchConfig& config, const CUDA_KERNEL_NODE_PARAMS* native) {
  const std::optional<Dim3> cluster = cluster_of(node);
  const bool is_reshaped = cluster && cluster != config.cluster;
  if (is_reshaped) set_cluster(node, Dim3());
  const CUresult status = CUPOLA_TRY(cuGraphKernelNodeSetParams, node, native);
  if (status != CUDA_SUCCESS && is_reshaped) set_cluster(node, *cluster);
  check(status, "cuGraphKernelNodeSetParams");
}

GraphOperand operand(CUdeviceptr address, const detail::NodeState& node, int which) {
  GraphOperand result(address, node.owners[which]);
  result.size = node.operand_sizes[which];
  return result;
}

CUdeviceptr address_of(CUmemorytype type, const void* host, CUdeviceptr device) {
  return type == CU_MEMORYTYPE_HOST ? reinterpret_cast<CUdeviceptr>(host) : device;
}

/// An event that the node was not given here is borrowed from whatever the graph keeps.
Event event_of(CUevent handle, const Event& known, Owner graph) {
  return known && known.handle() == handle ? known : Event::from_handle(handle, {}, std::move(graph));
}

}  // namespace

LaunchConfig KernelNode::config() const {
  const auto native = CUPOLA_GET(CUDA_KERNEL_NODE_PARAMS, cuGraphKernelNodeGetParams);
  const std::optional<Dim3> cluster = cluster_of(handle());
  const Dim3 unit = cluster.value_or(Dim3());
  return {.grid = {native.gridDimX / unit.x, native.gridDimY / unit.y, native.gridDimZ / unit.z},
          .block = {native.blockDimX, native.blockDimY, native.blockDimZ},
          .cluster = cluster,
          .shmem_size = native.sharedMemBytes,
          .is_cooperative = attribute_of(handle(), CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative != 0,
          .priority = attribute_of(handle(), CU_LAUNCH_ATTRIBUTE_PRIORITY).priority};
}

Kernel KernelNode::kernel() const {
  if (state().kernel) return state().kernel;
  const auto native = CUPOLA_GET(CUDA_KERNEL_NODE_PARAMS, cuGraphKernelNodeGetParams);
  if (native.kern == nullptr) throw std::runtime_error("the node runs a function of a module, which is no Kernel");
  return Kernel::from_handle(native.kern, root_);
}

CUfunction KernelNode::function() const { return CUPOLA_GET(CUDA_KERNEL_NODE_PARAMS, cuGraphKernelNodeGetParams).func; }

std::vector<void*> KernelNode::parameters() const {
  std::vector<void*> addresses;
  for (const auto argument : arguments_of(CUPOLA_GET(CUDA_KERNEL_NODE_PARAMS, cuGraphKernelNodeGetParams)))
    addresses.push_back(argument.data());
  return addresses;
}

std::span<const Owner> KernelNode::owners() const {
  const auto* all = static_cast<const std::vector<Owner>*>(state().owners[1].get());
  return all != nullptr ? *all : std::span<const Owner>();
}

void KernelNode::remember(const LaunchConfig& config, const KernelCall& call) const {
  keep({call.kernel.share(), all_of(call.owners)});
  state().kernel = call.kernel;
  if (NativeLaunchConfig(config, nullptr).get().numAttrs != 0) set_attributes(handle(), config);
}

void KernelNode::update(const LaunchConfig& config) const {
  auto native = CUPOLA_GET(CUDA_KERNEL_NODE_PARAMS, cuGraphKernelNodeGetParams);
  if (state().kernel && config.shmem_size > 0) state().kernel.reserve_shared_memory(config.shmem_size);
  set_shape(native, config);
  set_parameters(handle(), config, &native);
  set_attributes(handle(), config);
}

void KernelNode::update(const LaunchConfig& config, const KernelCall& call) const {
  set_parameters(handle(), config, NativeKernelNode(config, call).get());
  remember(config, call);
  set_attributes(handle(), config);  // Clears those that the new launch lacks.
}

CUdeviceptr AllocNode::address() const {
  return CUPOLA_GET(CUDA_MEM_ALLOC_NODE_PARAMS, cuGraphMemAllocNodeGetParams).dptr;
}

std::size_t AllocNode::size() const {
  return CUPOLA_GET(CUDA_MEM_ALLOC_NODE_PARAMS, cuGraphMemAllocNodeGetParams).bytesize;
}

GraphAllocOptions AllocNode::options() const {
  const auto native = CUPOLA_GET(CUDA_MEM_ALLOC_NODE_PARAMS, cuGraphMemAllocNodeGetParams);
  const CUmemLocation location = native.poolProps.location;
  const bool is_on_device = location.type == CU_MEM_LOCATION_TYPE_DEVICE;
  GraphAllocOptions options{is_on_device ? Device(location.id) : Device(),
                            is_on_device ? GraphMemoryType::device : GraphMemoryType::host};
  if (native.poolProps.allocType == CU_MEM_ALLOCATION_TYPE_MANAGED) options.memory_type = GraphMemoryType::managed;
  for (const CUmemAccessDesc& grant : std::span(native.accessDescs, native.accessDescCount)) {
    options.peer_access.emplace_back(grant.location.id);
  }
  return options;
}

CUdeviceptr FreeNode::address() const { return CUPOLA_GET(CUdeviceptr, cuGraphMemFreeNodeGetParams); }

GraphOperand MemsetNode::destination() const {
  return operand(CUPOLA_GET(CUDA_MEMSET_NODE_PARAMS, cuGraphMemsetNodeGetParams).dst, state(), 0);
}

FillPattern MemsetNode::pattern() const {
  const auto native = CUPOLA_GET(CUDA_MEMSET_NODE_PARAMS, cuGraphMemsetNodeGetParams);
  return {native.value, native.elementSize, native.width, native.height, native.pitch};
}

void MemsetNode::update(const GraphOperand& destination, const FillPattern& pattern) const {
  const CUDA_MEMSET_NODE_PARAMS native = native_fill(destination, pattern);
  CUPOLA_CALL(cuGraphMemsetNodeSetParams, handle(), &native);
  keep({destination.owner});
  state().operand_sizes[0] = destination.size;
}

GraphOperand MemcpyNode::destination() const {
  const auto native = CUPOLA_GET(CUDA_MEMCPY3D, cuGraphMemcpyNodeGetParams);
  return operand(address_of(native.dstMemoryType, native.dstHost, native.dstDevice), state(), 0);
}

GraphOperand MemcpyNode::source() const {
  const auto native = CUPOLA_GET(CUDA_MEMCPY3D, cuGraphMemcpyNodeGetParams);
  return operand(address_of(native.srcMemoryType, native.srcHost, native.srcDevice), state(), 1);
}

std::size_t MemcpyNode::size() const {
  const auto native = CUPOLA_GET(CUDA_MEMCPY3D, cuGraphMemcpyNodeGetParams);
  return native.WidthInBytes * native.Height * native.Depth;
}

void MemcpyNode::update(const GraphOperand& destination, const GraphOperand& source, std::size_t size) const {
  const auto old = CUPOLA_GET(CUDA_MEMCPY3D, cuGraphMemcpyNodeGetParams);
  if (old.Height * old.Depth != 1 || old.srcMemoryType == CU_MEMORYTYPE_ARRAY ||
      old.dstMemoryType == CU_MEMORYTYPE_ARRAY ||
      (old.srcXInBytes | old.srcY | old.srcZ | old.dstXInBytes | old.dstY | old.dstZ) != 0) {
    throw std::invalid_argument("a copy of rows, with offsets or of an array cannot be updated");
  }
  const CUDA_MEMCPY3D native = native_copy(destination, source, size);
  CUPOLA_CALL(cuGraphMemcpyNodeSetParams, handle(), &native);
  keep({destination.owner, source.owner});
  state().operand_sizes = {destination.size, source.size};
}

void ChildGraphNode::update(const GraphDefinition& child) const {
  if (child.shares_root_with(*this)) throw std::invalid_argument("the new child must be an independent graph");
  CUgraphNodeParams native{.type = CU_GRAPH_NODE_TYPE_GRAPH};
  native.graph = {child.handle()};
  CUPOLA_CALL(cuGraphNodeSetParams, handle(), &native);
  for (const auto& body : std::exchange(state().bodies, {})) body->invalidate();
}

Event EventRecordNode::event() const {
  return event_of(CUPOLA_GET(CUevent, cuGraphEventRecordNodeGetEvent), state().event, root_);
}

void EventRecordNode::update(const Event& event) const {
  CUPOLA_CALL(cuGraphEventRecordNodeSetEvent, handle(), event.handle());
  keep({event.share()});
  state().event = event;
}

Event EventWaitNode::event() const {
  return event_of(CUPOLA_GET(CUevent, cuGraphEventWaitNodeGetEvent), state().event, root_);
}

void EventWaitNode::update(const Event& event) const {
  CUPOLA_CALL(cuGraphEventWaitNodeSetEvent, handle(), event.handle());
  keep({event.share()});
  state().event = event;
}

HostFunction HostCallbackNode::function() const {
  const auto native = CUPOLA_GET(CUDA_HOST_NODE_PARAMS, cuGraphHostNodeGetParams);
  return {native.fn, native.userData, state().owners[0] ? state().owners[0] : root_};
}

void HostCallbackNode::update(const HostFunction& function) const {
  const CUDA_HOST_NODE_PARAMS native{function.function, function.data};
  CUPOLA_CALL(cuGraphHostNodeSetParams, handle(), &native);
  keep({function.owner});
}

std::optional<GraphCondition> ConditionalNode::condition() const { return state().condition; }

std::optional<CUgraphConditionalNodeType> ConditionalNode::kind() const {
  return state().condition ? std::optional(state().kind) : std::nullopt;
}

}  // namespace cupola
