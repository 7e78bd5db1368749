#include "python/support/array_export.hpp"

#include <memory>
#include <vector>

#include "python/support/owner.hpp"
#include "support/text.hpp"

namespace cupola::python {
namespace {

template <class Managed>
struct Export {
  Managed managed{};
  std::vector<std::int64_t> dimensions;
  Owner owner;
};

template <class Managed>
nb::object make_capsule(const ArrayLayout& layout, DLDevice device, nb::handle owner, bool is_copy) {
  constexpr bool versioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
  static constexpr const char* name = versioned ? "dltensor_versioned" : "dltensor";
  auto made = std::make_unique<Export<Managed>>();
  made->owner = keep(nb::borrow(owner));
  made->dimensions.resize(2 * layout.rank);
  std::int64_t* shape = made->dimensions.data();
  std::int64_t* strides = shape + layout.rank;
  for (unsigned i = 0; i < layout.rank; ++i) {
    const auto [extent, stride] = layout.axis[i];
    if (extent > 1 && stride % layout.item->size != 0) throw nb::buffer_error("DLPack needs strides of whole items");
    shape[i] = extent;
    strides[i] = stride / layout.item->size;
  }

  Managed& managed = made->managed;
  managed.dl_tensor = {reinterpret_cast<void*>(layout.data),
                       device,
                       static_cast<int>(layout.rank),
                       layout.item->code,
                       shape,
                       strides,
                       0};
  managed.manager_ctx = made.get();
  managed.deleter = [](Managed* self) { delete static_cast<Export<Managed>*>(self->manager_ctx); };
  if constexpr (versioned) {
    managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    managed.flags =
        (layout.readonly ? DLPACK_FLAG_BITMASK_READ_ONLY : 0) | (is_copy ? DLPACK_FLAG_BITMASK_IS_COPIED : 0);
  }
  PyObject* capsule = PyCapsule_New(&managed, name, [](PyObject* self) {
    if (!PyCapsule_IsValid(self, name)) return;  // A consumer has renamed it, and calls the deleter.
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(self, name));
    unused->deleter(unused);
  });
  if (!capsule) throw nb::python_error();
  static_cast<void>(made.release());
  return nb::steal(capsule);
}

}  // namespace

nb::object export_dlpack(const ArrayLayout& layout, DLDevice device, nb::handle owner, nb::handle max_version,
                         nb::handle dl_device, nb::handle copy, bool is_copy) {
  if (!layout.item->name) {
    throw nb::buffer_error(concat("DLPack cannot describe ", nb::repr(layout.item->dtype).c_str()).c_str());
  }
  if (!dl_device.is_none() && !nb::tuple(dl_device).equal(nb::make_tuple(int{device.device_type}, device.device_id))) {
    throw nb::buffer_error("the memory can be exported only on the device that holds it");
  }
  if (copy.is(Py_True) && !is_copy) throw nb::buffer_error("the memory can be exported only without a copy");
  if (!max_version.is_none() && (!PySequence_Check(max_version.ptr()) || nb::len(max_version) != 2)) {
    throw nb::buffer_error("max_version must be a pair of a major and a minor version");
  }
  if (!max_version.is_none() && !(nb::object(max_version[0]) < nb::int_(1))) {
    return make_capsule<DLManagedTensorVersioned>(layout, device, owner, is_copy);
  }
  if (layout.readonly) throw nb::buffer_error("DLPack before 1.0 cannot mark an array as read-only");
  return make_capsule<DLManagedTensor>(layout, device, owner, is_copy);
}

nb::dict export_array_interface(const ArrayLayout& layout, nb::handle stream) {
  const nb::handle dtype = layout.item->require_dtype();
  nb::dict description;
  description["shape"] = layout.shape_tuple();
  description["strides"] = layout.is_c_contiguous() ? nb::none() : nb::object(layout.strides_tuple());
  description["data"] = nb::make_tuple(layout.size() == 0 ? 0 : layout.data, layout.readonly);
  description["typestr"] = dtype.attr("str");
  if (!layout.item->name && !dtype.attr("names").is_none()) {
    try {
      description["descr"] = dtype.attr("descr");
    } catch (const nb::python_error& error) {  // Overlapping fields have no description.
      if (!error.matches(PyExc_ValueError)) throw;
    }
  }
  description["stream"] = stream;
  description["version"] = 3;
  return description;
}

}  // namespace cupola::python
