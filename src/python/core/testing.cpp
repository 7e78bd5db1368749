// What the pytest plug-in asks of the devices. Neither call starts a driver.
#include "cupola/device.hpp"
#include "cupola/work.hpp"
#include "driver/driver.hpp"
#include "python/core/module.hpp"

namespace cupola::python {
namespace {

void wait_for_devices() {
  if (!driver::is_initialized() || !driver::is_available()) return;
  for (int id = 0; id < Device::count(); ++id) {
    unsigned flags = 0;
    int is_active = 0;
    CUPOLA_CALL(cuDevicePrimaryCtxGetState, id, &flags, &is_active);
    if (is_active != 0) Device(id).primary_context().sync();
  }
  if (Context::current_id() != 0 && !Context::current().is_primary()) Context::current().sync();
  report_unseen_failure();
}

const char* started_device() {
  if (!driver::is_initialized() || !driver::is_available()) return "";
  return driver::is_cpu_device() ? "cpu" : "gpu";
}

}  // namespace

void bind_testing(nb::module_& m) {
  m.def("_wait_for_devices", wait_for_devices,
        "Wait for all devices that are in use, and raise one of their failures.");
  m.def("_started_device", started_device, "'cpu' or 'gpu', or nothing if this process has yet to choose.");
}

}  // namespace cupola::python
