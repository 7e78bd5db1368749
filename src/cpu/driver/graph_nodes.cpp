// The parameters of nodes. Each kind's own calls are spellings of the three that take CUgraphNodeParams.
#include <algorithm>

#include "cpu/driver/copy.hpp"
#include "cpu/driver/event.hpp"
#include "cpu/driver/executable.hpp"
#include "cpu/driver/graph_memory.hpp"
#include "cpu/driver/launch.hpp"

namespace cupola::cpu::api {
namespace {

CUlaunchConfig config_of(const KernelLaunch& kernel) {
  const auto& [gx, gy, gz] = kernel.launch.grid;
  const auto& [bx, by, bz] = kernel.launch.block;
  return {gx, gy, gz, bx, by, bz, static_cast<unsigned>(kernel.launch.dynamic_shared_bytes)};
}

OperationPtr launch_with(const LaunchAttributes& attributes, const Context& context, CUfunction function,
                         CUlaunchConfig config, void** arguments, void** extra) {
  std::vector<CUlaunchAttribute> listed;
  for (const auto& [name, value] : attributes) listed.push_back({.id = name, .value = value});
  config.attrs = listed.data();
  config.numAttrs = listed.size();
  return std::make_shared<KernelLaunch>(context, function, config, arguments, extra);
}

/// A kernel node keeps the attributes of the launch that it replaces.
OperationPtr launch_of(const CUDA_KERNEL_NODE_PARAMS_v3& node, const Operation* replaced) {
  const auto* earlier = dynamic_cast<const KernelLaunch*>(replaced);
  const bool names_context = node.func == nullptr && node.ctx != nullptr;
  return launch_with(
      earlier != nullptr ? earlier->attributes : LaunchAttributes(),
      earlier != nullptr && !names_context ? earlier->context : context_or_current(names_context ? node.ctx : nullptr),
      node.func != nullptr ? node.func : reinterpret_cast<CUfunction>(node.kern),
      {node.gridDimX, node.gridDimY, node.gridDimZ, node.blockDimX, node.blockDimY, node.blockDimZ,
       node.sharedMemBytes},
      node.kernelParams, node.extra);
}

/// Also fills in the outputs among `node`'s fields.
OperationPtr operation_of(CUgraphNodeParams& node, const Operation* replaced = nullptr) {
  require(replaced == nullptr || replaced->type == node.type, "the node is of another type");
  require(
      replaced == nullptr || node.type < CU_GRAPH_NODE_TYPE_MEM_ALLOC || node.type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
      "memory and conditional nodes cannot be changed");
  switch (node.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return launch_of(node.kernel, replaced);
    case CU_GRAPH_NODE_TYPE_MEMCPY: {
      auto copy = std::make_shared<Copy>(node.memcpy.copyParams);
      require(copy->bytes() != 0, "the copy is empty");
      return copy;
    }
    case CU_GRAPH_NODE_TYPE_MEMSET: {
      const auto& [address, pitch, value, element, width, height, context] = node.memset;
      return std::make_shared<Fill>(CUDA_MEMSET_NODE_PARAMS{address, pitch, value, element, width, height});
    }
    case CU_GRAPH_NODE_TYPE_HOST:
      return std::make_shared<HostCall>(node.host.fn, node.host.userData);
    case CU_GRAPH_NODE_TYPE_GRAPH:
      return std::make_shared<Nested>(node.graph.graph, node.graph.ownership);
    case CU_GRAPH_NODE_TYPE_EMPTY:
      return std::make_shared<Operation>(node.type);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return std::make_shared<EventOperation>(node.type, node.eventRecord.event);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC: {
      auto allocation = std::make_shared<GraphAllocation>(
          node.alloc.poolProps, items(node.alloc.accessDescs, node.alloc.accessDescCount), node.alloc.bytesize);
      node.alloc.dptr = allocation->memory->address;
      return allocation;
    }
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      return std::make_shared<GraphFree>(node.free.dptr);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      return std::make_shared<MemoryOperations>(items(node.memOp.paramArray, node.memOp.count));
    case CU_GRAPH_NODE_TYPE_CONDITIONAL: {
      auto nested = std::make_shared<Nested>(node.conditional);
      node.conditional.phGraph_out = nested->handles.data();
      return nested;
    }
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
      unsupported("external semaphores");
  }
  fail(CUDA_ERROR_INVALID_VALUE);
}

CUgraphNodeParams general(CUgraphNodeType type, const CUDA_KERNEL_NODE_PARAMS* given) {
  const auto& [function, gx, gy, gz, bx, by, bz, shared, arguments, extra, kernel, context] = at(given);
  return {.type = type, .kernel = {function, gx, gy, gz, bx, by, bz, shared, arguments, extra, kernel, context}};
}

CUgraphNodeParams general(CUgraphNodeType type, const CUDA_MEMCPY3D* given) {
  return {.type = type, .memcpy = {.copyParams = at(given)}};
}

CUgraphNodeParams general(CUgraphNodeType type, const CUDA_MEMSET_NODE_PARAMS* given) {
  const auto& [address, pitch, value, element, width, height] = at(given);
  return {.type = type, .memset = {address, pitch, value, element, width, height}};
}

CUgraphNodeParams general(CUgraphNodeType type, const CUDA_HOST_NODE_PARAMS* given) {
  return {.type = type, .host = {at(given).fn, given->userData}};
}

CUgraphNodeParams general(CUgraphNodeType type, const CUDA_BATCH_MEM_OP_NODE_PARAMS* given) {
  return {.type = type, .memOp = {at(given).ctx, given->count, given->paramArray, given->flags}};
}

CUgraphNodeParams general(CUgraphNodeType type, CUevent event) { return {.type = type, .eventRecord = {event}}; }
CUgraphNodeParams general(CUgraphNodeType type, CUgraph child) { return {.type = type, .graph = {child}}; }
CUgraphNodeParams general(CUgraphNodeType type, CUdeviceptr address) { return {.type = type, .free = {address}}; }

template <class T>
const T& operation_in(CUgraphNode node, CUgraphNodeType type) {
  const Operation& operation = *node_of(node).operation;
  require(operation.type == type, "the node is of another type");
  return static_cast<const T&>(operation);
}

const KernelLaunch& kernel_in(CUgraphNode node) { return operation_in<KernelLaunch>(node, CU_GRAPH_NODE_TYPE_KERNEL); }

void set_attributes(CUgraphNode node, const LaunchAttributes& attributes) {
  const KernelLaunch& kernel = kernel_in(node);
  node_of(node).operation = launch_with(attributes, kernel.context, kernel.function->handle(), config_of(kernel),
                                        const_cast<void**>(kernel.arguments.data()), nullptr);
}

}  // namespace

CUPOLA_API(cuGraphAddNode, 12030, CUgraphNode* node, CUgraph handle, const CUgraphNode* dependencies,
           const CUgraphEdgeData* edges, std::size_t count, CUgraphNodeParams* parameters) {
  Graph& graph = graph_of(handle);
  require(node != nullptr);
  require(at(parameters).type != CU_GRAPH_NODE_TYPE_GRAPH || parameters->graph.graph != handle,
          "a graph cannot be its own child");
  const OperationPtr operation = operation_of(*parameters);
  if (operation->type == CU_GRAPH_NODE_TYPE_CONDITIONAL && !graph.is_nested) {
    require(std::ranges::count(graph.conditions, static_cast<const Nested&>(*operation).condition) != 0,
            "the condition belongs to another graph");
  }
  *node = graph.add(operation, items(dependencies, count), edges).handle();
  if (operation->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
    static_cast<const Nested&>(*operation).condition->is_used = true;
}

CUPOLA_API(cuGraphAddNode, 12020, CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, std::size_t count,
           CUgraphNodeParams* parameters) {
  cuGraphAddNode_12030(node, graph, dependencies, nullptr, count, parameters);
}

CUPOLA_API(cuGraphNodeSetParams, 12020, CUgraphNode handle, CUgraphNodeParams* parameters) {
  Node& node = node_of(handle);
  node.operation = operation_of(at(parameters), node.operation.get());
}

CUPOLA_API(cuGraphExecNodeSetParams, 12020, CUgraphExec executable, CUgraphNode node, CUgraphNodeParams* parameters) {
  replace_operation(executable, node, operation_of(at(parameters), &instantiated_operation(executable, node)));
}

// The calls of one kind of node. `given` is the name of the parameter, among those that follow, that describes it.
#define CUPOLA_ADDER(name, version, type, ...)                                                                    \
  CUPOLA_API(name, version, CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, std::size_t count, \
             __VA_ARGS__) {                                                                                       \
    CUgraphNodeParams parameters = general(CU_GRAPH_NODE_TYPE_##type, given);                                     \
    cuGraphAddNode_12020(node, graph, dependencies, count, &parameters);                                          \
  }
#define CUPOLA_SETTER(name, version, type, ...)                               \
  CUPOLA_API(cuGraph##name, version, CUgraphNode node, __VA_ARGS__) {         \
    CUgraphNodeParams parameters = general(CU_GRAPH_NODE_TYPE_##type, given); \
    cuGraphNodeSetParams_12020(node, &parameters);                            \
  }
#define CUPOLA_EXEC_SETTER(name, version, type, ...)                                              \
  CUPOLA_API(cuGraphExec##name, version, CUgraphExec executable, CUgraphNode node, __VA_ARGS__) { \
    CUgraphNodeParams parameters = general(CU_GRAPH_NODE_TYPE_##type, given);                     \
    cuGraphExecNodeSetParams_12020(executable, node, &parameters);                                \
  }

// cuda.h maps this name to a symbol with a suffix, which CUPOLA_ADDER would pass on.
#undef cuGraphAddKernelNode
CUPOLA_ADDER(cuGraphAddKernelNode, 12000, KERNEL, const CUDA_KERNEL_NODE_PARAMS* given)
CUPOLA_ADDER(cuGraphAddMemcpyNode, 10000, MEMCPY, const CUDA_MEMCPY3D* given, CUcontext)
CUPOLA_ADDER(cuGraphAddMemsetNode, 10000, MEMSET, const CUDA_MEMSET_NODE_PARAMS* given, CUcontext)
CUPOLA_ADDER(cuGraphAddHostNode, 10000, HOST, const CUDA_HOST_NODE_PARAMS* given)
CUPOLA_ADDER(cuGraphAddChildGraphNode, 10000, GRAPH, CUgraph given)
CUPOLA_ADDER(cuGraphAddEventRecordNode, 11010, EVENT_RECORD, CUevent given)
CUPOLA_ADDER(cuGraphAddEventWaitNode, 11010, WAIT_EVENT, CUevent given)
CUPOLA_ADDER(cuGraphAddMemFreeNode, 11040, MEM_FREE, CUdeviceptr given)
CUPOLA_ADDER(cuGraphAddBatchMemOpNode, 11070, BATCH_MEM_OP, const CUDA_BATCH_MEM_OP_NODE_PARAMS* given)

CUPOLA_SETTER(KernelNodeSetParams, 12000, KERNEL, const CUDA_KERNEL_NODE_PARAMS* given)
CUPOLA_SETTER(MemcpyNodeSetParams, 10000, MEMCPY, const CUDA_MEMCPY3D* given)
CUPOLA_SETTER(MemsetNodeSetParams, 10000, MEMSET, const CUDA_MEMSET_NODE_PARAMS* given)
CUPOLA_SETTER(HostNodeSetParams, 10000, HOST, const CUDA_HOST_NODE_PARAMS* given)
CUPOLA_SETTER(EventRecordNodeSetEvent, 11010, EVENT_RECORD, CUevent given)
CUPOLA_SETTER(EventWaitNodeSetEvent, 11010, WAIT_EVENT, CUevent given)
CUPOLA_SETTER(BatchMemOpNodeSetParams, 11070, BATCH_MEM_OP, const CUDA_BATCH_MEM_OP_NODE_PARAMS* given)

CUPOLA_EXEC_SETTER(KernelNodeSetParams, 12000, KERNEL, const CUDA_KERNEL_NODE_PARAMS* given)
CUPOLA_EXEC_SETTER(MemcpyNodeSetParams, 10020, MEMCPY, const CUDA_MEMCPY3D* given, CUcontext)
CUPOLA_EXEC_SETTER(MemsetNodeSetParams, 10020, MEMSET, const CUDA_MEMSET_NODE_PARAMS* given, CUcontext)
CUPOLA_EXEC_SETTER(HostNodeSetParams, 10020, HOST, const CUDA_HOST_NODE_PARAMS* given)
CUPOLA_EXEC_SETTER(ChildGraphNodeSetParams, 11010, GRAPH, CUgraph given)
CUPOLA_EXEC_SETTER(EventRecordNodeSetEvent, 11010, EVENT_RECORD, CUevent given)
CUPOLA_EXEC_SETTER(EventWaitNodeSetEvent, 11010, WAIT_EVENT, CUevent given)
CUPOLA_EXEC_SETTER(BatchMemOpNodeSetParams, 11070, BATCH_MEM_OP, const CUDA_BATCH_MEM_OP_NODE_PARAMS* given)

CUPOLA_API(cuGraphAddEmptyNode, 10000, CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
           std::size_t count) {
  CUgraphNodeParams parameters{.type = CU_GRAPH_NODE_TYPE_EMPTY};
  cuGraphAddNode_12020(node, graph, dependencies, count, &parameters);
}

CUPOLA_API(cuGraphAddMemAllocNode, 11040, CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
           std::size_t count, CUDA_MEM_ALLOC_NODE_PARAMS* given) {
  auto& [properties, grants, grant_count, size, address] = at(given);
  CUgraphNodeParams parameters{.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC, .alloc = {properties, grants, grant_count, size}};
  cuGraphAddNode_12020(node, graph, dependencies, count, &parameters);
  address = parameters.alloc.dptr;
}

CUPOLA_API(cuGraphKernelNodeGetParams, 12000, CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* out) {
  const KernelLaunch& kernel = kernel_in(node);
  const auto [gx, gy, gz, bx, by, bz, shared, stream, attributes, count] = config_of(kernel);
  const Object::Handle function = kernel.function->handle();
  void** arguments = const_cast<void**>(kernel.arguments.data());
  at(out) = {function, gx, gy, gz, bx, by, bz, shared, arguments, nullptr, function, kernel.context.handle()};
}

CUPOLA_API(cuGraphMemcpyNodeGetParams, 10000, CUgraphNode node, CUDA_MEMCPY3D* out) {
  at(out) = operation_in<Copy>(node, CU_GRAPH_NODE_TYPE_MEMCPY).parameters;
}

CUPOLA_API(cuGraphMemsetNodeGetParams, 10000, CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* out) {
  at(out) = operation_in<Fill>(node, CU_GRAPH_NODE_TYPE_MEMSET).parameters;
}

CUPOLA_API(cuGraphHostNodeGetParams, 10000, CUgraphNode node, CUDA_HOST_NODE_PARAMS* out) {
  const auto& call = operation_in<HostCall>(node, CU_GRAPH_NODE_TYPE_HOST);
  at(out) = {call.function, call.data};
}

CUPOLA_API(cuGraphChildGraphNodeGetGraph, 10000, CUgraphNode node, CUgraph* out) {
  at(out) = operation_in<Nested>(node, CU_GRAPH_NODE_TYPE_GRAPH).handles[0];
}

CUPOLA_API(cuGraphEventRecordNodeGetEvent, 11010, CUgraphNode node, CUevent* out) {
  at(out) = operation_in<EventOperation>(node, CU_GRAPH_NODE_TYPE_EVENT_RECORD).event->handle();
}

CUPOLA_API(cuGraphEventWaitNodeGetEvent, 11010, CUgraphNode node, CUevent* out) {
  at(out) = operation_in<EventOperation>(node, CU_GRAPH_NODE_TYPE_WAIT_EVENT).event->handle();
}

CUPOLA_API(cuGraphMemAllocNodeGetParams, 11040, CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* out) {
  const auto& given = operation_in<GraphAllocation>(node, CU_GRAPH_NODE_TYPE_MEM_ALLOC);
  at(out) = {given.properties, given.grants.data(), given.grants.size(), given.memory->size, given.memory->address};
}

CUPOLA_API(cuGraphMemFreeNodeGetParams, 11040, CUgraphNode node, CUdeviceptr* out) {
  at(out) = operation_in<GraphFree>(node, CU_GRAPH_NODE_TYPE_MEM_FREE).memory->address;
}

CUPOLA_API(cuGraphBatchMemOpNodeGetParams, 11070, CUgraphNode node, CUDA_BATCH_MEM_OP_NODE_PARAMS* out) {
  const auto& steps = operation_in<MemoryOperations>(node, CU_GRAPH_NODE_TYPE_BATCH_MEM_OP).steps;
  at(out) = {current_context().handle(), static_cast<unsigned>(steps.size()),
             const_cast<CUstreamBatchMemOpParams*>(steps.data()), 0};
}

CUPOLA_API(cuGraphKernelNodeGetAttribute, 11000, CUgraphNode node, CUkernelNodeAttrID name,
           CUkernelNodeAttrValue* value) {
  at(value) = LaunchAttributes(kernel_in(node).attributes)[name];
}

CUPOLA_API(cuGraphKernelNodeSetAttribute, 11000, CUgraphNode node, CUkernelNodeAttrID name,
           const CUkernelNodeAttrValue* value) {
  LaunchAttributes attributes = kernel_in(node).attributes;
  attributes[name] = at(value);
  set_attributes(node, attributes);
}

CUPOLA_API(cuGraphKernelNodeCopyAttributes, 11000, CUgraphNode to, CUgraphNode from) {
  set_attributes(to, kernel_in(from).attributes);
}

}  // namespace cupola::cpu::api
