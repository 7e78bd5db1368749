// The parts of `cupola._cuda`.
#pragma once

#include <nanobind/nanobind.h>

namespace cupola::python {

void bind_session(nanobind::module_& module);
void bind_device_array(nanobind::module_& module);
void bind_overload(nanobind::module_& module);
void bind_dispatcher(nanobind::module_& module);
void bind_debugger(nanobind::module_& module);

}  // namespace cupola::python
