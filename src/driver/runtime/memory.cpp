// Allocations, and what an address points to.
#include "driver/runtime/calls.hpp"

namespace cupola::driver::runtime {
namespace {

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

// Unlike the driver, the runtime allocates no bytes, and frees a null pointer.

CUresult allocate(CUdeviceptr* pointer, size_t size) {
  *pointer = 0;
  return size == 0 ? CUDA_SUCCESS : CUPOLA_TRY(cuMemAlloc, pointer, size);
}

CUresult allocate_pitched(CUdeviceptr* pointer, size_t* pitch, size_t width, size_t height) {
  *pointer = *pitch = 0;
  return width == 0 || height == 0 ? CUDA_SUCCESS : CUPOLA_TRY(cuMemAllocPitch, pointer, pitch, width, height, 16);
}

CUresult allocate_3d(cudaPitchedPtr* out, cudaExtent extent) {
  CUdeviceptr pointer = 0;
  size_t pitch = 0, rows = 0;
  if (__builtin_mul_overflow(extent.height, extent.depth, &rows)) return CUDA_ERROR_OUT_OF_MEMORY;
  RETURN_IF_FAILED(allocate_pitched(&pointer, &pitch, extent.width, rows));
  *out = {reinterpret_cast<void*>(pointer), pitch, extent.width, extent.height};
  return CUDA_SUCCESS;
}

CUresult allocate_on_host(void** pointer, size_t size, unsigned flags) {
  *pointer = nullptr;
  return size == 0 ? CUDA_SUCCESS : CUPOLA_TRY(cuMemHostAlloc, pointer, size, flags);
}

CUresult release(CUdeviceptr pointer) { return pointer == 0 ? CUDA_SUCCESS : CUPOLA_TRY(cuMemFree, pointer); }
CUresult release_on_host(void* pointer) { return pointer ? CUPOLA_TRY(cuMemFreeHost, pointer) : CUDA_SUCCESS; }

}  // namespace

void* memory_call(std::string_view name) {
  MADE_OF(PointerGetAttributes, get_pointer_attributes);
  MADE_OF(Malloc, allocate);
  MADE_OF(MallocPitch, allocate_pitched);
  MADE_OF(Malloc3D, allocate_3d);
  MADE_OF(MallocHost, [](void** pointer, size_t size) { return allocate_on_host(pointer, size, 0); });
  MADE_OF(HostAlloc, allocate_on_host);
  MADE_OF(Free, release);
  MADE_OF(FreeHost, release_on_host);
  return nullptr;
}

}  // namespace cupola::driver::runtime
