// The nodes whose parameters differ from the driver's: kernels, copies, fills and conditions.
#include <cstring>

#include "driver/runtime/calls.hpp"

namespace cupola::driver::runtime {
namespace {

CUcontext current_context() {
  CUcontext context = nullptr;
  return CUPOLA_TRY(cuCtxGetCurrent, &context) == CUDA_SUCCESS ? context : nullptr;
}

CUresult to_node(const cudaGraphNodeParams* given, CUgraphNodeParams& out) {
  if (given == nullptr) return CUDA_ERROR_INVALID_VALUE;
  static_assert(sizeof out == sizeof *given);
  std::memcpy(&out, given, sizeof out);  // The driver's structs begin as the runtime's do, but for a copy's.
  switch (given->type) {
    case cudaGraphNodeTypeKernel:
      out.kernel.kern = nullptr;
      out.kernel.ctx = nullptr;
      break;
    case cudaGraphNodeTypeMemcpy:
      out.memcpy = {.flags = given->memcpy.flags, .copyCtx = current_context()};
      return to_driver(&given->memcpy.copyParams, out.memcpy.copyParams);
    case cudaGraphNodeTypeMemset:
      out.memset.ctx = current_context();
      break;
    case cudaGraphNodeTypeConditional:
      out.conditional.ctx = current_context();
      break;
    default:
      break;
  }
  return CUDA_SUCCESS;
}

CUresult add_node(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, const CUgraphEdgeData* edges,
                  size_t count, cudaGraphNodeParams* given) {
  CUgraphNodeParams native;
  RETURN_IF_FAILED(to_node(given, native));
  RETURN_IF_FAILED(CUPOLA_TRY(cuGraphAddNode, node, graph, dependencies, edges, count, &native));
  if (given->type == cudaGraphNodeTypeMemAlloc) given->alloc.dptr = reinterpret_cast<void*>(native.alloc.dptr);
  if (given->type == cudaGraphNodeTypeConditional) given->conditional.phGraph_out = native.conditional.phGraph_out;
  return CUDA_SUCCESS;
}

CUresult set_node(CUgraphNode node, const cudaGraphNodeParams* given) {
  CUgraphNodeParams native;
  RETURN_IF_FAILED(to_node(given, native));
  return CUPOLA_TRY(cuGraphNodeSetParams, node, &native);
}

CUresult set_instantiated_node(CUgraphExec graph, CUgraphNode node, const cudaGraphNodeParams* given) {
  CUgraphNodeParams native;
  RETURN_IF_FAILED(to_node(given, native));
  return CUPOLA_TRY(cuGraphExecNodeSetParams, graph, node, &native);
}

// Each kind's own calls are spellings of those three. Null parameters give a type that the driver refuses.

cudaGraphNodeParams general(const cudaKernelNodeParams* given) {
  if (given == nullptr) return {.type = cudaGraphNodeTypeCount};
  const auto& [kernel, grid, block, shared, arguments, extra] = *given;
  return {.type = cudaGraphNodeTypeKernel, .kernel = {kernel, grid, block, shared, arguments, extra}};
}

cudaGraphNodeParams general(const cudaMemsetParams* given) {
  if (given == nullptr) return {.type = cudaGraphNodeTypeCount};
  const auto& [to, pitch, value, element, width, height] = *given;
  return {.type = cudaGraphNodeTypeMemset, .memset = {to, pitch, value, element, width, height}};
}

cudaGraphNodeParams general(const cudaMemcpy3DParms* given) {
  if (given == nullptr) return {.type = cudaGraphNodeTypeCount};
  return {.type = cudaGraphNodeTypeMemcpy, .memcpy = {.copyParams = *given}};
}

cudaGraphNodeParams general(void* to, void* from, size_t size, cudaMemcpyKind kind) {
  const cudaMemcpy3DParms copy = linear_copy(to, from, size, kind);
  return general(&copy);
}

template <class... Given>
CUresult add(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, size_t count, Given... given) {
  cudaGraphNodeParams parameters = general(given...);
  return add_node(node, graph, dependencies, nullptr, count, &parameters);
}

template <class... Given>
CUresult set(CUgraphNode node, Given... given) {
  const cudaGraphNodeParams parameters = general(given...);
  return set_node(node, &parameters);
}

template <class... Given>
CUresult set_instantiated(CUgraphExec graph, CUgraphNode node, Given... given) {
  const cudaGraphNodeParams parameters = general(given...);
  return set_instantiated_node(graph, node, &parameters);
}

CUresult get_kernel(CUgraphNode node, cudaKernelNodeParams* out) {
  CUDA_KERNEL_NODE_PARAMS native;
  RETURN_IF_FAILED(CUPOLA_TRY(cuGraphKernelNodeGetParams, node, &native));
  const auto& [function, gx, gy, gz, bx, by, bz, shared, arguments, extra, kernel, context] = native;
  *out = {function, {gx, gy, gz}, {bx, by, bz}, shared, arguments, extra};
  return CUDA_SUCCESS;
}

CUresult get_copy(CUgraphNode node, cudaMemcpy3DParms* out) {
  CUDA_MEMCPY3D native;
  RETURN_IF_FAILED(CUPOLA_TRY(cuGraphMemcpyNodeGetParams, node, &native));
  return from_driver(native, out);
}

CUresult create_condition(CUgraphConditionalHandle* condition, CUgraph graph, unsigned value, unsigned flags) {
  return CUPOLA_TRY(cuGraphConditionalHandleCreate, condition, graph, current_context(), value, flags);
}

}  // namespace

#define NODE_CALLS(kind, form, ...)                            \
  MADE_OF(GraphAdd##kind##Node##form, add<__VA_ARGS__>);       \
  MADE_OF(Graph##kind##NodeSetParams##form, set<__VA_ARGS__>); \
  MADE_OF(GraphExec##kind##NodeSetParams##form, set_instantiated<__VA_ARGS__>)

void* graph_call(std::string_view name) {
  MADE_OF(GraphAddNode, add_node);
  MADE_OF(GraphNodeSetParams, set_node);
  MADE_OF(GraphExecNodeSetParams, set_instantiated_node);
  NODE_CALLS(Kernel, , const cudaKernelNodeParams*);
  NODE_CALLS(Memset, , const cudaMemsetParams*);
  NODE_CALLS(Memcpy, , const cudaMemcpy3DParms*);
  NODE_CALLS(Memcpy, 1D, void*, void*, size_t, cudaMemcpyKind);
  MADE_OF(GraphKernelNodeGetParams, get_kernel);
  MADE_OF(GraphMemcpyNodeGetParams, get_copy);
  MADE_OF(GraphConditionalHandleCreate, create_condition);
  return nullptr;
}

}  // namespace cupola::driver::runtime
