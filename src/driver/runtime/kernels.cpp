// Launches, and the attributes of kernels.
#include <algorithm>
#include <climits>

#include "driver/runtime/calls.hpp"

namespace cupola::driver::runtime {
namespace {

/// A size that does not fit stays too large.
unsigned narrowed(size_t size) { return static_cast<unsigned>(std::min<size_t>(size, UINT_MAX)); }

CUresult launch(CUfunction kernel, dim3 grid, dim3 block, void** args, size_t shared, CUstream stream) {
  return CUPOLA_TRY(cuLaunchKernel, kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, narrowed(shared), stream,
                    args, nullptr);
}

CUresult launch_cooperative(CUfunction kernel, dim3 grid, dim3 block, void** args, size_t shared, CUstream stream) {
  return CUPOLA_TRY(cuLaunchCooperativeKernel, kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                    narrowed(shared), stream, args);
}

CUlaunchConfig config_of(const cudaLaunchConfig_t& config) {
  const auto& [grid, block, shared, stream, attributes, count] = config;
  auto* const listed = reinterpret_cast<CUlaunchAttribute*>(attributes);
  return {grid.x, grid.y, grid.z, block.x, block.y, block.z, narrowed(shared), stream, listed, count};
}

CUresult launch_configured(const cudaLaunchConfig_t* config, CUfunction kernel, void** args) {
  if (config == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const CUlaunchConfig native = config_of(*config);
  return CUPOLA_TRY(cuLaunchKernelEx, &native, kernel, args, nullptr);
}

CUresult get_max_cluster_size(int* size, CUfunction kernel, const cudaLaunchConfig_t* config) {
  if (config == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const CUlaunchConfig native = config_of(*config);
  return CUPOLA_TRY(cuOccupancyMaxPotentialClusterSize, size, kernel, &native);
}

CUresult get_max_clusters(int* count, CUfunction kernel, const cudaLaunchConfig_t* config) {
  if (config == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const CUlaunchConfig native = config_of(*config);
  return CUPOLA_TRY(cuOccupancyMaxActiveClusters, count, kernel, &native);
}

CUresult get_attributes(cudaFuncAttributes* out, CUfunction kernel) {
  int value = 0;
  *out = {};
#define READ(field, attribute)                                                                     \
  RETURN_IF_FAILED(CUPOLA_TRY(cuFuncGetAttribute, &value, CU_FUNC_ATTRIBUTE_##attribute, kernel)); \
  out->field = value
  READ(sharedSizeBytes, SHARED_SIZE_BYTES);
  READ(constSizeBytes, CONST_SIZE_BYTES);
  READ(localSizeBytes, LOCAL_SIZE_BYTES);
  READ(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK);
  READ(numRegs, NUM_REGS);
  READ(ptxVersion, PTX_VERSION);
  READ(binaryVersion, BINARY_VERSION);
  READ(cacheModeCA, CACHE_MODE_CA);
  READ(maxDynamicSharedSizeBytes, MAX_DYNAMIC_SHARED_SIZE_BYTES);
  READ(preferredShmemCarveout, PREFERRED_SHARED_MEMORY_CARVEOUT);
  READ(clusterDimMustBeSet, CLUSTER_SIZE_MUST_BE_SET);
  READ(requiredClusterWidth, REQUIRED_CLUSTER_WIDTH);
  READ(requiredClusterHeight, REQUIRED_CLUSTER_HEIGHT);
  READ(requiredClusterDepth, REQUIRED_CLUSTER_DEPTH);
  READ(clusterSchedulingPolicyPreference, CLUSTER_SCHEDULING_POLICY_PREFERENCE);
  READ(nonPortableClusterSizeAllowed, NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
#undef READ
  return CUDA_SUCCESS;
}

CUresult set_attribute_for(CUkernel kernel, CUfunction_attribute attribute, int value, int device) {
  return CUPOLA_TRY(cuKernelSetAttribute, attribute, value, kernel, device);
}

}  // namespace

void* kernel_call(std::string_view name) {
  MADE_OF(LaunchKernel, launch);
  MADE_OF(LaunchCooperativeKernel, launch_cooperative);
  MADE_OF(LaunchKernelExC, launch_configured);
  MADE_OF(OccupancyMaxPotentialClusterSize, get_max_cluster_size);
  MADE_OF(OccupancyMaxActiveClusters, get_max_clusters);
  MADE_OF(FuncGetAttributes, get_attributes);
  MADE_OF(KernelSetAttributeForDevice, set_attribute_for);
  return nullptr;
}

}  // namespace cupola::driver::runtime
