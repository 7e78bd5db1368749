// Taking the GIL back after a blocking call.
#pragma once

#include <Python.h>
#include <unistd.h>

namespace cupola::python {

/// As PyEval_RestoreThread. At shutdown Python ends a daemon thread by unwinding it, which aborts the process in a
/// destructor or a catch-all; such a thread sleeps here until the process ends.
inline void retake_interpreter_lock(void* thread) {
  try {
    PyEval_RestoreThread(static_cast<PyThreadState*>(thread));
  } catch (...) {
    for (;;) pause();
  }
}

}  // namespace cupola::python
