// Taking the GIL back after a blocking call.
#pragma once

#include <Python.h>

namespace cupola::python {

/// Unlike PyGILState_Check, it stays right once a subinterpreter has been made.
inline bool holds_interpreter_lock() {
#if PY_VERSION_HEX >= 0x030D0000
  const PyThreadState* const running = PyThreadState_GetUnchecked();
#else
  const PyThreadState* const running = _PyThreadState_UncheckedGet();
#endif
  // Before Python 3.12 that is whichever thread has the lock.
  return running && (PY_VERSION_HEX >= 0x030C0000 || running == PyGILState_GetThisThreadState());
}

/// As PyEval_RestoreThread. Being `noexcept`, it is a frame at which an ended thread stops (ended_threads.cpp).
inline void retake_interpreter_lock(void* thread) noexcept {
  PyEval_RestoreThread(static_cast<PyThreadState*>(thread));
}

/// Drops the GIL, which the thread holds, for its lifetime.
class InterpreterReleased {
 public:
  InterpreterReleased() = default;
  InterpreterReleased(const InterpreterReleased&) = delete;
  ~InterpreterReleased() { retake_interpreter_lock(thread_); }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

/// Runs `body` with the GIL, on any thread. Once the interpreter is shutting down, only the thread that does so can.
void with_interpreter_lock(auto body) noexcept {
  if (!Py_IsInitialized() && (PyGILState_GetThisThreadState() == nullptr || !PyGILState_Check())) return;
  const PyGILState_STATE state = PyGILState_Ensure();
  body();
  PyGILState_Release(state);
}

}  // namespace cupola::python
