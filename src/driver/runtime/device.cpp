// Devices, their contexts and the last error; and the streams and events that take no flags.
#include <cudaTypedefs.h>

#include <atomic>
#include <utility>

#include "driver/runtime/calls.hpp"

namespace cupola::driver::runtime {
namespace {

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
  READ(surfaceAlignment, SurfaceAlignment), READ(maxTexture1D, MaxTexture1DWidth);
  READ(maxTexture2D[0], MaxTexture2DWidth), READ(maxTexture2D[1], MaxTexture2DHeight);
  READ(maxTexture2DLinear[0], MaxTexture2DLinearWidth), READ(maxTexture2DLinear[1], MaxTexture2DLinearHeight);
  READ(maxTexture2DLinear[2], MaxTexture2DLinearPitch), READ(maxTexture3D[0], MaxTexture3DWidth);
  READ(maxTexture3D[1], MaxTexture3DHeight), READ(maxTexture3D[2], MaxTexture3DDepth);
  READ(globalL1CacheSupported, GlobalL1CacheSupported), READ(localL1CacheSupported, LocalL1CacheSupported);
  READ(computePreemptionSupported, ComputePreemptionSupported), READ(deviceNumaId, NumaId);
  READ(canUseHostPointerForRegisteredMem, CanUseHostPointerForRegisteredMem), READ(hostNumaId, HostNumaId);
  READ(hostRegisterReadOnlySupported, HostRegisterReadOnlySupported);
  READ(memoryPoolSupportedHandleTypes, MemoryPoolSupportedHandleTypes);
#undef READ
  return CUDA_SUCCESS;
}

CUresult set_flags(unsigned flags) {
  CUdevice device = 0;
  RETURN_IF_FAILED(CUPOLA_TRY(cuCtxGetDevice, &device));
  return CUPOLA_TRY(cuDevicePrimaryCtxSetFlags, device, flags);
}

CUresult init_device(int device, unsigned device_flags, unsigned flags) {
  if ((flags & ~cudaInitDeviceFlagsAreValid) != 0) return CUDA_ERROR_INVALID_VALUE;
  RETURN_IF_FAILED(CUPOLA_TRY(cuDeviceGet, &device, device));
  return flags != 0 ? CUPOLA_TRY(cuDevicePrimaryCtxSetFlags, device, device_flags) : CUDA_SUCCESS;
}

/// There is one device, so it is the best match.
CUresult choose_device(int* device, const cudaDeviceProp* wanted) {
  return wanted != nullptr ? CUPOLA_TRY(cuDeviceGet, device, 0) : CUDA_ERROR_INVALID_VALUE;
}

CUresult set_valid_devices(const int* devices, int count) {
  for (int i = 0, found = 0; i < count; ++i) RETURN_IF_FAILED(CUPOLA_TRY(cuDeviceGet, &found, devices[i]));
  return CUDA_SUCCESS;
}

CUresult enable_peer_access(int peer, unsigned flags) {
  RETURN_IF_FAILED(CUPOLA_TRY(cuDeviceGet, &peer, peer));
  return CUPOLA_TRY(cuCtxEnablePeerAccess, retained[peer], flags);
}

CUresult disable_peer_access(int peer) {
  RETURN_IF_FAILED(CUPOLA_TRY(cuDeviceGet, &peer, peer));
  return CUPOLA_TRY(cuCtxDisablePeerAccess, retained[peer]);
}

CUresult get_entry_point_of(const char* symbol, void** function, unsigned release, unsigned long long flags,
                            CUdriverProcAddressQueryResult* outcome) {
  return CUPOLA_TRY(cuGetProcAddress, symbol, function, static_cast<int>(release), flags, outcome);
}

CUresult get_entry_point(const char* symbol, void** function, unsigned long long flags,
                         CUdriverProcAddressQueryResult* outcome) {
  return get_entry_point_of(symbol, function, CUDA_VERSION, flags, outcome);
}

/// For the calls that cuda.h does not declare, or declares as deprecated.
template <Entry entry, class... Args>
CUresult forward(Args... args) {
  return reinterpret_cast<CUresult (*)(Args...)>(address(entry))(args...);
}

CUresult create_stream(CUstream* stream) { return CUPOLA_TRY(cuStreamCreate, stream, 0); }
CUresult create_event(CUevent* event) { return CUPOLA_TRY(cuEventCreate, event, 0); }

CUresult get_last_error() { return std::exchange(last_error, CUDA_SUCCESS); }
CUresult peek_at_last_error() { return last_error; }

CUresult get_version(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

}  // namespace

CUresult enter_context() {
  CUcontext context = nullptr;
  RETURN_IF_FAILED(CUPOLA_TRY(cuCtxGetCurrent, &context));
  return context != nullptr ? CUDA_SUCCESS : set_device(0);
}

CUresult remembered(CUresult status) {
  if (status != CUDA_SUCCESS && status != CUDA_ERROR_NOT_READY) last_error = status;
  return status;
}

void* device_call(std::string_view name) {
  if (name == "GetLastError") return reinterpret_cast<void*>(&get_last_error);
  if (name == "PeekAtLastError") return reinterpret_cast<void*>(&peek_at_last_error);
  if (name == "RuntimeGetVersion") return reinterpret_cast<void*>(&get_version);
  MADE_OF(SetDevice, set_device);
  MADE_OF(InitDevice, init_device);
  MADE_OF(ChooseDevice, choose_device);
  MADE_OF(SetValidDevices, set_valid_devices);
  MADE_OF(SetDeviceFlags, set_flags);
  MADE_OF(DeviceReset, reset_device);
  MADE_OF(GetDeviceProperties, get_properties);
  MADE_OF(DeviceEnablePeerAccess, enable_peer_access);
  MADE_OF(DeviceDisablePeerAccess, disable_peer_access);
  MADE_OF(DeviceGetSharedMemConfig, forward<Entry::cuCtxGetSharedMemConfig, CUsharedconfig*>);
  MADE_OF(DeviceSetSharedMemConfig, forward<Entry::cuCtxSetSharedMemConfig, CUsharedconfig>);
  MADE_OF(FuncSetSharedMemConfig, forward<Entry::cuFuncSetSharedMemConfig, CUfunction, CUsharedconfig>);
  MADE_OF(ProfilerStart, forward<Entry::cuProfilerStart>);
  MADE_OF(ProfilerStop, forward<Entry::cuProfilerStop>);
  MADE_OF(GetDriverEntryPoint, get_entry_point);
  MADE_OF(GetDriverEntryPointByVersion, get_entry_point_of);
  MADE_OF(StreamCreate, create_stream);
  MADE_OF(EventCreate, create_event);
  return nullptr;
}

}  // namespace cupola::driver::runtime
