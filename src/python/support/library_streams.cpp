#include "python/support/library_streams.hpp"

#include "python/common/lookup.hpp"
#include "python/support/cupy_view.hpp"
#include "python/support/lazy_tensors.hpp"

namespace cupola::python {
namespace {

CUstream to_handle(const nb::object& address) { return reinterpret_cast<CUstream>(nb::cast<std::uintptr_t>(address)); }

struct Torch final : StreamSource {
  CUstream current(DLDevice device) const override {
    return to_handle(nb::module_::import_("torch.cuda").attr("current_stream")(device.device_id).attr("cuda_stream"));
  }
} const torch;

struct Cupy final : StreamSource {
  CUstream current(DLDevice device) const override {
    return to_handle(nb::module_::import_("cupy.cuda").attr("get_current_stream")(device.device_id).attr("ptr"));
  }
} const cupy;

}  // namespace

const StreamSource* library_of(nb::handle type) {
  if (is_torch_tensor_type(type)) return &torch;
  return is_cupy_array_type(reinterpret_cast<PyTypeObject*>(type.ptr())) ? &cupy : nullptr;
}

std::vector<CUstream> streams_of_libraries(DLDevice device) {
  std::vector<CUstream> streams;
  if (const nb::object module = imported("torch.cuda"); module && nb::bool_(module.attr("is_initialized")())) {
    streams.push_back(torch.current(device));
  }
  if (imported("cupy.cuda")) streams.push_back(cupy.current(device));
  return streams;
}

}  // namespace cupola::python
