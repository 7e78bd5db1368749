// CUDA 13's signatures on CUDA 12 drivers. A call that uses what the older signature cannot say is refused.
#include <cudaTypedefs.h>

#include <algorithm>
#include <cstring>

#include "driver/table.hpp"

namespace cupola::driver {
namespace {

constexpr CUresult too_new = CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER;

bool has_edge_data(const CUgraphEdgeData* edges, size_t count) {
  const auto* bytes = reinterpret_cast<const char*>(edges);
  return edges != nullptr && std::any_of(bytes, bytes + count * sizeof *edges, [](char byte) { return byte != 0; });
}

/// Before CUDA 12.3 every edge is of the default kind, which is all zeros.
CUresult with_default_edges(CUresult status, CUgraphEdgeData* edges, const size_t* count) {
  if (status == CUDA_SUCCESS && edges != nullptr) std::memset(edges, 0, *count * sizeof *edges);
  return status;
}

CUdevice device_of(CUmemLocation location) {
  return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : CU_DEVICE_CPU;
}

CUresult context_create(CUcontext* context, CUctxCreateParams* params, unsigned flags, CUdevice device) {
  if (params == nullptr) return CUPOLA_TRY_VERSIONED(cuCtxCreate_v3020, context, flags, device);
  if (params->cigParams != nullptr) return too_new;
  return CUPOLA_TRY_VERSIONED(cuCtxCreate_v11040, context, params->execAffinityParams, params->numExecAffinityParams,
                              flags, device);
}

CUresult advise(CUdeviceptr pointer, size_t size, CUmem_advise advice, CUmemLocation location) {
  if (location.type > CU_MEM_LOCATION_TYPE_HOST) return too_new;
  return CUPOLA_TRY_VERSIONED(cuMemAdvise_v8000, pointer, size, advice, device_of(location));
}

CUresult prefetch(CUdeviceptr pointer, size_t size, CUmemLocation location, unsigned flags, CUstream stream) {
  if (location.type > CU_MEM_LOCATION_TYPE_HOST || flags != 0) return too_new;
  return CUPOLA_TRY_VERSIONED(cuMemPrefetchAsync_v8000, pointer, size, device_of(location), stream);
}

CUresult copy_batch(CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count, CUmemcpyAttributes* attributes,
                    size_t* attribute_indices, size_t attribute_count, CUstream stream) {
  size_t failed_index = 0;
  return CUPOLA_TRY_VERSIONED(cuMemcpyBatchAsync_v12080, to, from, sizes, count, attributes, attribute_indices,
                              attribute_count, &failed_index, stream);
}

CUresult get_edges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* edges, size_t* count) {
  return with_default_edges(CUPOLA_TRY_VERSIONED(cuGraphGetEdges_v10000, graph, from, to, count), edges, count);
}

CUresult get_dependencies(CUgraphNode node, CUgraphNode* nodes, CUgraphEdgeData* edges, size_t* count) {
  return with_default_edges(CUPOLA_TRY_VERSIONED(cuGraphNodeGetDependencies_v10000, node, nodes, count), edges, count);
}

CUresult get_dependents(CUgraphNode node, CUgraphNode* nodes, CUgraphEdgeData* edges, size_t* count) {
  return with_default_edges(CUPOLA_TRY_VERSIONED(cuGraphNodeGetDependentNodes_v10000, node, nodes, count), edges,
                            count);
}

CUresult add_edges(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to, const CUgraphEdgeData* edges,
                   size_t count) {
  if (has_edge_data(edges, count)) return too_new;
  return CUPOLA_TRY_VERSIONED(cuGraphAddDependencies_v10000, graph, from, to, count);
}

CUresult remove_edges(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to, const CUgraphEdgeData* edges,
                      size_t count) {
  if (has_edge_data(edges, count)) return too_new;
  return CUPOLA_TRY_VERSIONED(cuGraphRemoveDependencies_v10000, graph, from, to, count);
}

CUresult add_node(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, const CUgraphEdgeData* edges,
                  size_t count, CUgraphNodeParams* params) {
  if (has_edge_data(edges, count)) return too_new;
  return CUPOLA_TRY_VERSIONED(cuGraphAddNode_v12020, node, graph, dependencies, count, params);
}

CUresult get_capture_info(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                          const CUgraphNode** dependencies, const CUgraphEdgeData** edges, size_t* count) {
  if (edges != nullptr) *edges = nullptr;
  return CUPOLA_TRY_VERSIONED(cuStreamGetCaptureInfo_v11030, stream, status, id, graph, dependencies, count);
}

CUresult update_capture(CUstream stream, CUgraphNode* dependencies, const CUgraphEdgeData* edges, size_t count,
                        unsigned flags) {
  if (has_edge_data(edges, count)) return too_new;
  return CUPOLA_TRY_VERSIONED(cuStreamUpdateCaptureDependencies_v11030, stream, dependencies, count, flags);
}

}  // namespace

void* emulation(Entry entry) {
#define EMULATE(name, function) \
  case Entry::name:             \
    return reinterpret_cast<void*>(static_cast<PFN_##name>(function))
  switch (entry) {
    EMULATE(cuCtxCreate_v12050, context_create);
    EMULATE(cuMemAdvise_v12020, advise);
    EMULATE(cuMemPrefetchAsync_v12020, prefetch);
    EMULATE(cuGraphGetEdges_v12030, get_edges);
    EMULATE(cuGraphNodeGetDependencies_v12030, get_dependencies);
    EMULATE(cuGraphNodeGetDependentNodes_v12030, get_dependents);
    EMULATE(cuGraphAddDependencies_v12030, add_edges);
    EMULATE(cuGraphRemoveDependencies_v12030, remove_edges);
    EMULATE(cuGraphAddNode_v12030, add_node);
    EMULATE(cuStreamGetCaptureInfo_v12030, get_capture_info);
    EMULATE(cuStreamUpdateCaptureDependencies_v12030, update_capture);
    case Entry::cuMemcpyBatchAsync_v13000:
      return has(Entry::cuMemcpyBatchAsync_v12080) ? reinterpret_cast<void*>(copy_batch) : nullptr;
    default:
      return nullptr;
  }
#undef EMULATE
}

}  // namespace cupola::driver
