// Lets Ctrl-C end a wait for the device.
#pragma once

#include <Python.h>

#include "driver/cpu_device.hpp"
#include "support/main_thread.hpp"

namespace cupola::python {

/// Makes waits run Python's signal handlers. A handler's exception stops the device's work and is raised as soon as
/// the interpreter runs again, so a caller that returns the status, or ignores it, needs to do nothing.
inline void install_interrupt_check() {
  set_interrupt_check([]() noexcept {
    // Handlers run on the main thread alone, and any other might be ended by a shutdown while it waited for the GIL.
    if (!is_main_thread() || Py_IsInitialized() == 0 || PyGILState_GetThisThreadState() == nullptr) return false;
    const PyGILState_STATE gil = PyGILState_Ensure();
    const bool interrupted = PyErr_Occurred() == nullptr && PyErr_CheckSignals() != 0;
    if (interrupted) {
      PyObject *type, *value, *traceback;
      PyErr_Fetch(&type, &value, &traceback);
      PyErr_NormalizeException(&type, &value, &traceback);
      Py_XDECREF(type);
      Py_XDECREF(traceback);
      Py_AddPendingCall(
          [](void* pending) {
            auto* exception = static_cast<PyObject*>(pending);
            PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(exception)), exception);
            Py_DECREF(exception);
            return -1;
          },
          value);
    }
    PyGILState_Release(gil);
    return interrupted;
  });
}

/// For whoever turns a failed driver call into an exception: true if the call was interrupted, in which case the signal
/// handler's exception has now been set and stands in place of the driver's error.
inline bool raised_interrupt(CUresult code) { return code == interrupted_code && Py_MakePendingCalls() != 0; }

}  // namespace cupola::python
