// The runtime API made of driver calls, for the CPU device. The two APIs number their errors, attributes, limits and
// flags alike and share their handles, so each call here is declared with the driver's types where the layouts agree.
#pragma once

#include <driver_types.h>

#include <string_view>

#include "driver/driver.hpp"

namespace cupola::driver::runtime {

#define RETURN_IF_FAILED(call) \
  if (const CUresult status = (call); status != CUDA_SUCCESS) return status

/// A status that only the runtime has.
constexpr CUresult error(cudaError_t status) { return static_cast<CUresult>(status); }

/// Makes the primary context current if the thread has none.
CUresult enter_context();

/// Keeps a failure for cudaGetLastError.
CUresult remembered(CUresult status);

template <class Signature, class Body>
struct Call;

template <class... Args, class Body>
struct Call<CUresult (*)(Args...), Body> {
  static CUresult run(Args... args) {
    const CUresult status = enter_context();
    return remembered(status == CUDA_SUCCESS ? Body{}()(args...) : status);
  }
};

/// The runtime call around the function that `body` returns: it has a context, and its failure is remembered.
template <class Body>
void* call_of(Body body) {
  return reinterpret_cast<void*>(&Call<decltype(body()), Body>::run);
}

// Each of these gives the calls of its file by their name without the prefix, or null.
void* same_as_driver(std::string_view name);
void* device_call(std::string_view name);
void* memory_call(std::string_view name);
void* copy_call(std::string_view name);
void* array_call(std::string_view name);
void* kernel_call(std::string_view name);
void* graph_call(std::string_view name);

#define MADE_OF(runtime, ...) \
  if (name == #runtime) return call_of([] { return +__VA_ARGS__; })

/// A copy in the driver's terms. The runtime counts in elements wherever an array takes part.
CUresult to_driver(const cudaMemcpy3DParms* copy, CUDA_MEMCPY3D& out);
CUresult from_driver(const CUDA_MEMCPY3D& copy, cudaMemcpy3DParms* out);
cudaMemcpy3DParms linear_copy(void* to, void* from, size_t size, cudaMemcpyKind kind);

/// Bytes.
CUresult get_element_size(cudaArray_t array, size_t& size);

}  // namespace cupola::driver::runtime
