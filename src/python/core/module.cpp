// cupola._core: the object model's classes, and how the library gets along with the interpreter.
#include <system_error>

#include "core/invalid_value.hpp"
#include "cupola/error.hpp"
#include "driver/warnings.hpp"
#include "python/common/interpreter_lock.hpp"
#include "python/common/interrupt.hpp"
#include "python/core/module.hpp"

namespace cupola::python {
namespace {

void raise(const char* class_name, const char* message, int code = 0, std::string_view log = {}) {
  static const Lazy make("_errors", "make");
  try {
    const nb::object error = make(class_name, text_object(message), code, text_object(log));
    PyErr_SetObject(error.type().ptr(), error.ptr());
  } catch (const nb::python_error&) {  // Nothing can be imported while the interpreter shuts down.
    PyErr_SetObject(PyExc_RuntimeError, text_object(message).ptr());
  }
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const OutOfMemoryError& error) {
    raise("OutOfMemoryError", error.what(), error.code);
  } catch (const DriverError& error) {
    if (!raised_interrupt(error.code)) raise("CUDAError", error.what(), error.code);
  } catch (const InvalidValue& error) {
    raise("InvalidValueError", error.what(), CUDA_ERROR_INVALID_VALUE);
  } catch (const CudaSupportError& error) {
    raise("CudaSupportError", error.what());
  } catch (const NvrtcError& error) {
    raise("NVRTCError", error.what(), error.code, error.log);
  } catch (const LinkError& error) {
    raise("LinkerError", error.what(), error.code, error.log);
  } catch (const NvvmError& error) {
    raise("NVVMError", error.what(), error.code, error.log);
  } catch (const std::system_error& error) {
    PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.code().value(), text_object(error.what())).ptr());
  }
}

/// A filter may turn the warning into an exception, which a destructor cannot pass on.
bool issue_warning(const std::string& message) noexcept {
  static const Lazy category("_errors", "CUDAWarning");
  const nb::error_scope pending;
  try {
    if (PyErr_WarnFormat(category.get().ptr(), 1, "%s", message.c_str()) != 0) PyErr_WriteUnraisable(nullptr);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

/// A thread without the GIL may hold a lock, and so leaves the warning to the main thread.
bool warn_in_python(const std::string& message) noexcept {
  if (!Py_IsInitialized()) return false;
  if (holds_interpreter_lock()) return issue_warning(message);
  const auto issue = [](void* text) {
    return issue_warning(*std::unique_ptr<std::string>(static_cast<std::string*>(text))), 0;
  };
  auto* const copy = new std::string(message);
  if (Py_AddPendingCall(issue, copy) == 0) return true;
  delete copy;
  return false;
}

void* drop_interpreter_lock() { return holds_interpreter_lock() ? PyEval_SaveThread() : nullptr; }

}  // namespace

}  // namespace cupola::python

NB_MODULE(_core, m) {
  using namespace cupola::python;
  m.doc() = "The native classes of cupola.core.";
  nb::set_leak_warnings(false);  // Devices, the default streams and the devices' resources live until exit.
  if (!handle_api()) throw nb::python_error();
  nb::register_exception_translator(translate);
  install_interrupt_check();
  cupola::BlockingScope::set_hooks(drop_interpreter_lock, retake_interpreter_lock);
  cupola::set_warning_handler(warn_in_python);

  bind_streams(m);
  bind_buffer(m);
  bind_memory_resources(m);
  bind_virtual_memory(m);
  bind_green_contexts(m);
  bind_device(m);
  bind_toolchain(m);
  bind_launch(m);
  bind_tensor_map(m);
  bind_views(m);
  bind_profile(m);
  bind_testing(m);
}
