#include "driver/runtime.hpp"

#include <driver_types.h>

#include <atomic>
#include <cstring>
#include <string_view>
#include <utility>

#include "driver/cpu_device.hpp"
#include "driver/driver.hpp"
#include "driver/libraries.hpp"
#include "driver/session.hpp"
#include "support/text.hpp"

namespace cupola::driver {
namespace {

// The two APIs number their errors, attributes, limits and flags alike, and share their handles.

#define RETURN_IF_FAILED(call) \
  if (const CUresult status = (call); status != CUDA_SUCCESS) return status

thread_local CUresult last_error = CUDA_SUCCESS;

/// The runtime holds one reference to each primary context that it has used.
constexpr int max_devices = 16;
std::atomic<CUcontext> retained[max_devices];

CUresult set_device(int device) {
  if (device < 0 || device >= max_devices) return CUDA_ERROR_INVALID_DEVICE;
  CUcontext context = nullptr;
  RETURN_IF_FAILED(CUPOLA_TRY(cuDevicePrimaryCtxRetain, &context, device));
  if (retained[device].exchange(context) != nullptr) RETURN_IF_FAILED(CUPOLA_TRY(cuDevicePrimaryCtxRelease, device));
  return CUPOLA_TRY(cuCtxSetCurrent, context);
}

CUresult enter_context() {
  CUcontext context = nullptr;
  RETURN_IF_FAILED(CUPOLA_TRY(cuCtxGetCurrent, &context));
  return context != nullptr ? CUDA_SUCCESS : set_device(0);
}

/// A runtime call: it has a context, and its failure is remembered.
template <class Signature, class Body>
struct RuntimeCall;

template <class... Args, class Body>
struct RuntimeCall<CUresult (*)(Args...), Body> {
  static CUresult run(Args... args) {
    CUresult status = enter_context();
    if (status == CUDA_SUCCESS) status = Body{}()(args...);
    if (status != CUDA_SUCCESS && status != CUDA_ERROR_NOT_READY) last_error = status;
    return status;
  }
};

template <class Body>
void* runtime_call(Body body) {
  return reinterpret_cast<void*>(&RuntimeCall<decltype(body()), Body>::run);
}

CUresult reset_device() {
  CUdevice device = 0;
  RETURN_IF_FAILED(CUPOLA_TRY(cuCtxGetDevice, &device));
  RETURN_IF_FAILED(CUPOLA_TRY(cuDevicePrimaryCtxReset, device));
  return CUPOLA_TRY(cuCtxSetCurrent, nullptr);
}

CUresult get_properties(cudaDeviceProp* out, int device) {
  cudaDeviceProp& p = *out = {};
  RETURN_IF_FAILED(CUPOLA_TRY(cuDeviceGetName, p.name, sizeof p.name, device));
  RETURN_IF_FAILED(CUPOLA_TRY(cuDeviceGetUuid, &p.uuid, device));
  RETURN_IF_FAILED(CUPOLA_TRY(cuDeviceTotalMem, &p.totalGlobalMem, device));
  const auto read = [&](cudaDeviceAttr attribute) {
    int value = 0;
    const auto which = static_cast<CUdevice_attribute>(attribute);
    return CUPOLA_TRY(cuDeviceGetAttribute, &value, which, device) == CUDA_SUCCESS ? value : 0;
  };
#define READ(field, attribute) p.field = read(cudaDevAttr##attribute)
  READ(major, ComputeCapabilityMajor), READ(minor, ComputeCapabilityMinor), READ(warpSize, WarpSize);
  READ(multiProcessorCount, MultiProcessorCount), READ(maxThreadsPerBlock, MaxThreadsPerBlock);
  READ(maxThreadsDim[0], MaxBlockDimX), READ(maxThreadsDim[1], MaxBlockDimY), READ(maxThreadsDim[2], MaxBlockDimZ);
  READ(maxGridSize[0], MaxGridDimX), READ(maxGridSize[1], MaxGridDimY), READ(maxGridSize[2], MaxGridDimZ);
  READ(sharedMemPerBlock, MaxSharedMemoryPerBlock), READ(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin);
  READ(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor), READ(totalConstMem, TotalConstantMemory);
  READ(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock), READ(regsPerBlock, MaxRegistersPerBlock);
  READ(regsPerMultiprocessor, MaxRegistersPerMultiprocessor), READ(memPitch, MaxPitch), READ(l2CacheSize, L2CacheSize);
  READ(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor), READ(memoryBusWidth, GlobalMemoryBusWidth);
  READ(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor), READ(textureAlignment, TextureAlignment);
  READ(texturePitchAlignment, TexturePitchAlignment), READ(integrated, Integrated), READ(ECCEnabled, EccEnabled);
  READ(canMapHostMemory, CanMapHostMemory), READ(concurrentKernels, ConcurrentKernels), READ(pciBusID, PciBusId);
  READ(pciDeviceID, PciDeviceId), READ(pciDomainID, PciDomainId), READ(asyncEngineCount, AsyncEngineCount);
  READ(unifiedAddressing, UnifiedAddressing), READ(streamPrioritiesSupported, StreamPrioritiesSupported);
  READ(managedMemory, ManagedMemory), READ(concurrentManagedAccess, ConcurrentManagedAccess);
  READ(pageableMemoryAccess, PageableMemoryAccess), READ(cooperativeLaunch, CooperativeLaunch);
  READ(memoryPoolsSupported, MemoryPoolsSupported), READ(hostRegisterSupported, HostRegisterSupported);
  READ(ipcEventSupported, IpcEventSupport), READ(clusterLaunch, ClusterLaunch);
#undef READ
  return CUDA_SUCCESS;
}

CUresult get_pointer_attributes(cudaPointerAttributes* out, CUdeviceptr pointer) {
  unsigned type = 0, managed = 0;
  *out = {};
  CUpointer_attribute wanted[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                  CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                  CU_POINTER_ATTRIBUTE_HOST_POINTER};
  void* values[] = {&type, &managed, &out->device, &out->devicePointer, &out->hostPointer};
  RETURN_IF_FAILED(CUPOLA_TRY(cuPointerGetAttributes, 5, wanted, values, pointer));
  out->type = managed != 0 ? cudaMemoryTypeManaged : static_cast<cudaMemoryType>(type);
  if (type == 0) *out = {cudaMemoryTypeUnregistered, -2, nullptr, reinterpret_cast<void*>(pointer)};
  return CUDA_SUCCESS;
}

CUresult allocate(CUdeviceptr* pointer, size_t size) {
  *pointer = 0;
  return size == 0 ? CUDA_SUCCESS : CUPOLA_TRY(cuMemAlloc, pointer, size);
}

CUresult allocate_pitched(CUdeviceptr* pointer, size_t* pitch, size_t width, size_t height) {
  return CUPOLA_TRY(cuMemAllocPitch, pointer, pitch, width, height, 16);
}

CUresult release(CUdeviceptr pointer) { return pointer == 0 ? CUDA_SUCCESS : CUPOLA_TRY(cuMemFree, pointer); }

bool is_direction(unsigned kind) { return kind <= cudaMemcpyDefault; }
constexpr auto bad_direction = static_cast<CUresult>(cudaErrorInvalidMemcpyDirection);

CUresult copy_async(CUdeviceptr to, CUdeviceptr from, size_t size, unsigned kind, CUstream stream) {
  return is_direction(kind) ? CUPOLA_TRY(cuMemcpyAsync, to, from, size, stream) : bad_direction;
}

CUresult copy(CUdeviceptr to, CUdeviceptr from, size_t size, unsigned kind) {
  return is_direction(kind) ? CUPOLA_TRY(cuMemcpy, to, from, size) : bad_direction;
}

CUresult copy_2d_async(CUdeviceptr to, size_t to_pitch, CUdeviceptr from, size_t from_pitch, size_t width,
                       size_t height, unsigned kind, CUstream stream) {
  if (!is_direction(kind)) return bad_direction;
  if (width > to_pitch || width > from_pitch) return static_cast<CUresult>(cudaErrorInvalidPitchValue);
  const CUDA_MEMCPY2D rows = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                              .srcDevice = from,
                              .srcPitch = from_pitch,
                              .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                              .dstDevice = to,
                              .dstPitch = to_pitch,
                              .WidthInBytes = width,
                              .Height = height};
  return CUPOLA_TRY(cuMemcpy2DAsync, &rows, stream);
}

CUresult copy_2d(CUdeviceptr to, size_t to_pitch, CUdeviceptr from, size_t from_pitch, size_t width, size_t height,
                 unsigned kind) {
  RETURN_IF_FAILED(copy_2d_async(to, to_pitch, from, from_pitch, width, height, kind, nullptr));
  return CUPOLA_TRY(cuStreamSynchronize, nullptr);
}

CUresult fill_async(CUdeviceptr to, int value, size_t size, CUstream stream) {
  return CUPOLA_TRY(cuMemsetD8Async, to, static_cast<unsigned char>(value), size, stream);
}

CUresult fill(CUdeviceptr to, int value, size_t size) { return fill_async(to, value, size, nullptr); }

CUresult fill_2d_async(CUdeviceptr to, size_t pitch, int value, size_t width, size_t height, CUstream stream) {
  return CUPOLA_TRY(cuMemsetD2D8Async, to, pitch, static_cast<unsigned char>(value), width, height, stream);
}

CUresult fill_2d(CUdeviceptr to, size_t pitch, int value, size_t width, size_t height) {
  return fill_2d_async(to, pitch, value, width, height, nullptr);
}

CUresult launch(CUfunction kernel, dim3 grid, dim3 block, void** args, size_t shared, CUstream stream) {
  return CUPOLA_TRY(cuLaunchKernel, kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                    static_cast<unsigned>(shared), stream, args, nullptr);
}

CUresult create_stream(CUstream* stream) { return CUPOLA_TRY(cuStreamCreate, stream, 0); }
CUresult create_event(CUevent* event) { return CUPOLA_TRY(cuEventCreate, event, 0); }

CUresult get_last_error() { return std::exchange(last_error, CUDA_SUCCESS); }
CUresult peek_at_last_error() { return last_error; }

CUresult get_version(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

void* from_libcudart(const char* name) {
  for (const char* suffix : {"_ptds", "_ptsz"}) {
    void* variant = wants_per_thread_stream() ? find_symbol(Library::cudart, concat(name, suffix).c_str()) : nullptr;
    if (variant != nullptr) return variant;
  }
  return find_symbol(Library::cudart, name);
}

void* over_driver(std::string_view name) {
#define MADE_OF(runtime, function) \
  if (name == "cuda" #runtime) return runtime_call([] { return &function; })
#define SAME_AS(runtime, function) \
  if (name == "cuda" #runtime)     \
  return runtime_call([] { return reinterpret_cast<decltype(&::function)>(address(Entry::function)); })
#define SAME(name) SAME_AS(name, cu##name)
  if (name == "cudaGetLastError") return reinterpret_cast<void*>(&get_last_error);
  if (name == "cudaPeekAtLastError") return reinterpret_cast<void*>(&peek_at_last_error);
  if (name == "cudaRuntimeGetVersion") return reinterpret_cast<void*>(&get_version);
#include "driver/runtime_calls.inc"
#undef SAME
#undef SAME_AS
#undef MADE_OF
  return nullptr;
}

}  // namespace

void* runtime_function(const char* name) {
  const std::string_view wanted = name;
  const bool needs_no_device = wanted == "cudaGetErrorName" || wanted == "cudaGetErrorString" ||
                               (wanted.ends_with("GetVersion") && !cpu_device_expected());
  if (needs_no_device || !is_cpu_device()) return from_libcudart(name);
  if (void* function = over_driver(wanted)) return function;
  throw CudaSupportError(concat(name, " needs a GPU: the CPU device has only the common calls of the runtime API"));
}

int runtime_version() {
  if (cpu_device_expected()) return CUDA_VERSION;
  return has_library(Library::cudart) ? library_version(Library::cudart) : 0;
}

}  // namespace cupola::driver
