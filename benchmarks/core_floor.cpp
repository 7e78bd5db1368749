// The bare driver calls behind the operations of core.py, each repeated `count` times in the current context.
#include <cuda.h>

extern "C" {

int launches(int count, CUstream stream, CUkernel kernel, void** parameters) {
  CUfunction function = nullptr;
  int failed = cuKernelGetFunction(&function, kernel);
  for (int i = 0; i < count; ++i) failed |= cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, parameters, nullptr);
  return failed;
}

int devices(int count) {
  int failed = 0;
  CUdevice device = 0;
  for (int i = 0; i < count; ++i) failed |= cuCtxGetDevice(&device);
  return failed;
}

int allocations(int count, CUstream stream, size_t size) {
  int failed = 0;
  for (int i = 0; i < count; ++i) {
    CUdeviceptr pointer = 0;
    failed |= cuMemAllocAsync(&pointer, size, stream);
    failed |= cuMemFreeAsync(pointer, stream);
  }
  return failed;
}

int events(int count) {
  int failed = 0;
  for (int i = 0; i < count; ++i) {
    CUevent event = nullptr;
    failed |= cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    failed |= cuEventDestroy(event);
  }
  return failed;
}
}
