// What stands in for the GIL within the extension modules when Python is free-threaded. Otherwise it compiles to
// nothing.
//
// It is a critical section of CPython on one mutex for the whole process. So a thread lets go of it wherever it would
// drop the GIL, and whenever it waits for a lock of Python's, and there is no order of locks to get wrong.
//
// nanobind's functions, constructors and destructors take it by themselves (state_lock.cpp), and so does `guarded`. Any
// other function that CPython or the driver calls takes it if it uses state that can change.
//
// Two things differ from the GIL. Python code in other threads goes on, so nothing may be borrowed from a dictionary,
// list or cell that it can reach (lookup.hpp). And a loop over an `nb::dict` is a critical section of its own, within
// which this one may be lost.
#pragma once

#include <Python.h>

namespace cupola::python {

#ifdef Py_GIL_DISABLED

static_assert(PY_VERSION_HEX >= 0x030E0000, "a free-threaded Python must be 3.14 or later");
inline constexpr bool is_free_threaded = true;

/// Holds the lock for its lifetime. The thread is attached to the interpreter, and may hold the lock already.
class StateLock {
 public:
  StateLock() noexcept;
  StateLock(const StateLock&) = delete;
  ~StateLock();

 private:
  bool is_needed_;
  PyCriticalSection section_;
};

/// Lets go of the lock for its lifetime, around users' code that may wait for another thread without blocking.
class StateUnlock {
 public:
  StateUnlock() noexcept;
  StateUnlock(const StateUnlock&) = delete;
  ~StateUnlock();

 private:
  PyMutex unshared_{};
  PyCriticalSection section_;
};

#else

inline constexpr bool is_free_threaded = false;
struct [[maybe_unused]] StateLock {};
struct [[maybe_unused]] StateUnlock {};

#endif

}  // namespace cupola::python
