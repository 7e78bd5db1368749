#include "python/cuda/bindings.hpp"

namespace nb = nanobind;

NB_MODULE(_cuda, module) {
  module.doc() = "The dispatcher, the device array and the other host objects of cupola.cuda.";
  nb::module_::import_("cupola._core");  // It has the object model's classes, and translates its exceptions.
  cupola::python::bind_session(module);
  cupola::python::bind_device_array(module);
  cupola::python::bind_overload(module);
  cupola::python::bind_dispatcher(module);
}
