#include "python/support/owner.hpp"

#include "python/common/interpreter_lock.hpp"

namespace cupola::python {

void DropReference::operator()(const void* object) const noexcept {
  if (!nb::is_alive()) return;
  with_interpreter_lock([&] { Py_DECREF(static_cast<PyObject*>(const_cast<void*>(object))); });
}

Owner keep(nb::object object) {
  if (!object.is_valid() || object.is_none()) return {};
  return {static_cast<const void*>(object.release().ptr()), DropReference{}};
}

nb::object kept_object(const Owner& owner) {
  if (!std::get_deleter<DropReference>(owner)) return nb::none();
  return nb::borrow(static_cast<PyObject*>(const_cast<void*>(owner.get())));
}

}  // namespace cupola::python
