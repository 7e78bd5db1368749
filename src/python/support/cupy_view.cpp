#include "python/support/cupy_view.hpp"

#include <cstring>

namespace cupola::python {
namespace {

/// A `std::vector<Py_ssize_t>`, as every C++ library on Linux lays it out.
struct Vector {
  const Py_ssize_t* begin;
  const Py_ssize_t* end;
  const Py_ssize_t* capacity;

  std::size_t size() const { return end - begin; }
};

struct Geometry {
  Py_ssize_t size;
  Vector shape;
  Vector strides;
};

struct Pointer {
  std::uintptr_t address;
  int device;
};

template <class T>
const T& field(nb::handle object, std::size_t offset) {
  return *reinterpret_cast<const T*>(reinterpret_cast<const char*>(object.ptr()) + offset);
}

/// The offset of the first `T` in `object` that `matches`, or 0.
template <class T, class Matches>
std::size_t find_field(nb::handle object, Matches matches) {
  const std::size_t size = Py_TYPE(object.ptr())->tp_basicsize;
  for (std::size_t offset = sizeof(PyObject); offset + sizeof(T) <= size; offset += sizeof(void*)) {
    if (matches(field<T>(object, offset))) return offset;
  }
  return 0;
}

bool holds(const Vector& vector, const nb::tuple& values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (vector.begin[i] != nb::cast<Py_ssize_t>(values[i])) return false;
  }
  return true;
}

class Cupy final : StreamSource {
 public:
  bool read(nb::handle array, ArrayView& view) {
    if (state_ != State::usable && !(state_ == State::unknown && learn(array))) [[unlikely]]
      return false;
    const nb::handle memory = field<PyObject*>(array, memory_);
    if (memory.is_none()) return false;
    if (PyObject* dtype = field<PyObject*>(array, dtype_); !last_item_ || last_item_->dtype.ptr() != dtype) {
      last_item_ = &item_type(nb::handle(dtype));
    }
    const auto& geometry = field<Geometry>(array, geometry_);
    const auto& pointer = field<Pointer>(memory, pointer_);
    view.data = pointer.address;
    view.item = last_item_;
    view.readonly = false;
    view.set_rank(geometry.shape.size());
#pragma GCC unroll 1
    for (unsigned i = 0; i < view.rank; ++i) view.axis[i] = {geometry.shape.begin[i], geometry.strides.begin[i]};
    view.device = {kDLCUDA, pointer.device};
    view.stream_source = this;
    return true;
  }

 private:
  enum class State : std::uint8_t { unknown, usable, unusable };

  CUstream current(DLDevice) const override {
    const std::intptr_t stream = current_stream_();
    if (stream == -1 && PyErr_Occurred()) throw nb::python_error();
    return reinterpret_cast<CUstream>(stream);
  }

  [[gnu::noinline]] bool learn(nb::handle array) {
    const nb::tuple shape(array.attr("shape"));
    const nb::object memory = array.attr("data");
    const auto address = nb::cast<std::uintptr_t>(memory.attr("ptr"));
    if (shape.empty() || address == 0) return false;  // Too many fields would be zero to tell them apart.

    const nb::tuple strides(array.attr("strides"));
    const nb::object dtype = array.attr("dtype");
    const auto size = nb::cast<Py_ssize_t>(array.attr("size"));
    const auto device = nb::cast<int>(memory.attr("device_id"));
    dtype_ = find_field<PyObject*>(array, [&](PyObject* found) { return found == dtype.ptr(); });
    memory_ = find_field<PyObject*>(array, [&](PyObject* found) { return found == memory.ptr(); });
    pointer_ =
        find_field<Pointer>(memory, [&](const Pointer& p) { return p.address == address && p.device == device; });
    geometry_ = find_field<Geometry>(array, [&](const Geometry& found) {
      return found.size == size && found.shape.size() == shape.size() && found.strides.size() == shape.size() &&
             found.shape.capacity >= found.shape.end && holds(found.shape, shape) && holds(found.strides, strides);
    });
    state_ = dtype_ && memory_ && pointer_ && geometry_ && find_stream_function() ? State::usable : State::unusable;
    return state_ == State::usable;
  }

  /// Cython exports a module's C functions in capsules that are named by their signatures.
  bool find_stream_function() {
    try {
      const nb::object capsule =
          nb::module_::import_("cupy_backends.cuda.stream").attr("__pyx_capi__")["get_current_stream_ptr"];
      current_stream_ = reinterpret_cast<std::intptr_t (*)()>(PyCapsule_GetPointer(capsule.ptr(), "intptr_t (void)"));
      PyErr_Clear();
    } catch (const nb::python_error&) {
      return false;
    }
    return current_stream_ != nullptr;
  }

  State state_ = State::unknown;
  std::size_t geometry_ = 0, dtype_ = 0, memory_ = 0, pointer_ = 0;
  std::intptr_t (*current_stream_)() = nullptr;
  const ItemType* last_item_ = nullptr;
};

Cupy cupy;

}  // namespace

bool is_cupy_array_type(PyTypeObject* type) {
  for (; type; type = type->tp_base) {
    if (std::strcmp(type->tp_name, "cupy._core.core._ndarray_base") == 0) return true;
  }
  return false;
}

bool view_cupy_array(nb::handle object, ArrayView& view) { return cupy.read(object, view); }

}  // namespace cupola::python
