#include "python/cuda/bindings.hpp"
#include "runtime/errors.hpp"

namespace nb = nanobind;

namespace {

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const cupola::runtime::SharedMemoryError& error) {
    const nb::object make = nb::module_::import_("cupola.core._errors").attr("make");
    const nb::object raised = make("SharedMemoryTooLargeError", error.what(), static_cast<int>(error.code), "");
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

}  // namespace

NB_MODULE(_cuda, module) {
  module.doc() = "The dispatcher, the device array and the other host objects of cupola.cuda.";
  nb::module_::import_("cupola._core");  // It has the object model's classes, and translates its exceptions.
  nb::register_exception_translator(translate);
  cupola::python::bind_session(module);
  cupola::python::bind_device_array(module);
  cupola::python::bind_overload(module);
  cupola::python::bind_dispatcher(module);
  cupola::python::bind_debugger(module);
}
