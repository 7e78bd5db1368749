// DLPack's C exchange table for StridedMemoryView.
//
// A view has no stream of its own, so the table names the legacy default stream, and each export makes that follow the
// work on the memory.
#include "python/core/view.hpp"
#include "python/support/slots.hpp"
#include "python/support/view_tensor.hpp"

namespace cupola::python {
namespace {

constexpr char capsule_name[] = "dltensor_versioned";

/// The table's functions return 0, or -1 with a Python exception.
int status_of(auto action) {
  PyObject* const done = guarded([&]() -> nb::object { return action(), nb::none(); });
  Py_XDECREF(done);
  return done ? 0 : -1;
}

nb::object exported(void* object) {
  const nb::handle view(static_cast<PyObject*>(object));
  if (!view || !nb::isinstance<StridedMemoryView>(view)) nb::raise_type_error("the object must be a StridedMemoryView");
  return export_view(view, nb::none(), nb::make_tuple(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION), nb::none(),
                     nb::none());
}

DLManagedTensorVersioned* tensor_in(nb::handle capsule) {
  return static_cast<DLManagedTensorVersioned*>(PyCapsule_GetPointer(capsule.ptr(), capsule_name));
}

int give(void* object, DLManagedTensorVersioned** out) {
  return status_of([&] {
    const nb::object capsule = exported(object);
    *out = tensor_in(capsule);
    PyCapsule_SetName(capsule.ptr(), "used_dltensor_versioned");
  });
}

int lend(void* object, DLTensor* out) {
  return status_of([&] {
    const nb::object capsule = exported(object);
    *out = tensor_in(capsule)->dl_tensor;
    auto& axes = nb::inst_ptr<StridedMemoryView>(static_cast<PyObject*>(object))->lent_axes;
    if (axes.empty()) {
      axes.assign(out->shape, out->shape + out->ndim);
      axes.insert(axes.end(), out->strides, out->strides + out->ndim);
    }
    out->shape = axes.data();
    out->strides = axes.data() + out->ndim;
  });
}

int take(DLManagedTensorVersioned* tensor, void** out) {
  return status_of([&] {
    if (!tensor) nb::raise("the tensor cannot be NULL");
    auto view = nb::inst_alloc(nb::type<StridedMemoryView>());
    auto* const made = new (nb::inst_ptr<StridedMemoryView>(view)) StridedMemoryView;
    nb::inst_mark_ready(view);
    made->exporter = nb::none();
    view_tensor(tensor, made->array);
    *out = view.release().ptr();
  });
}

int refuse_to_allocate(DLTensor*, DLManagedTensorVersioned** out, void* context,
                       void (*set_error)(void*, const char*, const char*)) {
  constexpr char message[] = "allocating is not supported: a StridedMemoryView only describes others' memory";
  *out = nullptr;
  set_error ? set_error(context, "NotImplementedError", message) : PyErr_SetString(PyExc_NotImplementedError, message);
  return -1;
}

int work_stream(DLDeviceType, std::int32_t, void** stream) {
  *stream = nullptr;
  return 0;
}

}  // namespace

nb::capsule view_exchange_table() {
  static DLPackExchangeAPI table = {.header = {{DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION}, nullptr},
                                    .managed_tensor_allocator = refuse_to_allocate,
                                    .managed_tensor_from_py_object_no_sync = give,
                                    .managed_tensor_to_py_object_no_sync = take,
                                    .dltensor_from_py_object_no_sync = lend,
                                    .current_work_stream = work_stream};
  return nb::capsule(&table, "dlpack_exchange_api");
}

}  // namespace cupola::python
