#include "python/common/state_lock.hpp"

#ifdef Py_GIL_DISABLED

#include <nanobind/nanobind.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <memory>

namespace cupola::python {
namespace {

namespace nb = nanobind;

/// A child process gets a new mutex, because the old one may have just been handed to a thread that it lacks.
struct SharedLock {
  PyMutex* mutex = new PyMutex{};
};

std::atomic<SharedLock*> shared_lock = nullptr;

/// Each module has its own copy of this file, and the first leaves the lock in the interpreter for the others.
[[gnu::noinline]] SharedLock* find_shared_lock() {
  auto offered = std::make_unique<SharedLock>();
  const nb::capsule offer(offered.get());
  PyObject* found = nullptr;
  if (PyDict_SetDefaultRef(PyInterpreterState_GetDict(PyInterpreterState_Get()), nb::str("cupola.state_lock").ptr(),
                           offer.ptr(), &found) < 0) {
    Py_FatalError("Cupola cannot make its lock");
  }
  shared_lock = static_cast<SharedLock*>(nb::steal<nb::capsule>(found).data());
  if (shared_lock == offered.get()) {
    static_cast<void>(offered.release());
    pthread_atfork(nullptr, nullptr, [] { *shared_lock = {}; });
  } else {
    delete offered->mutex;
  }
  return shared_lock;
}

/// Whether the thread's innermost critical section is on another mutex. The pointer to it has flags in its low bits.
bool is_in_other_section(const PyMutex* mutex) {
  const auto* section =
      reinterpret_cast<PyCriticalSection*>(PyThreadState_Get()->critical_section & ~std::uintptr_t{3});
  return section && section->_cs_mutex != mutex;
}

/// Detaching suspends all of a thread's critical sections, and attaching resumes only the innermost.
void suspend_outer_sections() { PyEval_RestoreThread(PyEval_SaveThread()); }

/// What nanobind keeps of a bound function.
struct BoundFunction {
  using Record = nb::detail::func_data_init_base;
  decltype(Record::capture) capture;
  decltype(Record::impl) impl;

  static BoundFunction* in(void* capture) { return *static_cast<BoundFunction**>(capture); }
};

/// Makes the function hold the lock, from the conversion of its arguments to that of its result.
void lock_calls(BoundFunction::Record& record) {
  auto* const bound = new BoundFunction{{}, record.impl};
  std::ranges::copy(record.capture, bound->capture);
  record.capture[0] = bound;
  // Nothing is ever freed: without the GIL, nanobind makes its functions immortal.
  record.free_capture = [](void*) {};
  record.impl = [](void* capture, auto... rest) -> PyObject* {
    const StateLock lock;
    return BoundFunction::in(capture)->impl(BoundFunction::in(capture)->capture, rest...);
  };
}

/// Makes a slot hold the lock. nanobind puts the same function there for every class.
template <auto slot, class Result, class... Arguments>
void lock_slot(PyTypeObject& type, Result (*original)(Arguments...)) {
  static Result (*unlocked)(Arguments...) = nullptr;
  if (!original) return;
  if (!unlocked) unlocked = original;
  if (unlocked != original) Py_FatalError("a class with a slot of its own cannot be locked");
  type.*slot = [](Arguments... arguments) -> Result {
    const StateLock lock;
    return unlocked(arguments...);
  };
}

template <auto... slots>
void lock_slots(PyTypeObject& type) {
  (lock_slot<slots>(type, type.*slots), ...);
}

}  // namespace

// At shutdown no other thread runs, and one that was handed the mutex never gives it back.
StateLock::StateLock() noexcept : is_needed_(Py_IsFinalizing() == 0) {
  if (!is_needed_) return;
  const SharedLock* const known = shared_lock;
  PyMutex* const mutex = (known ? known : find_shared_lock())->mutex;
  // Within another critical section, as when a set hashes our objects, CPython would spin on a lock that we hold.
  if (PyMutex_IsLocked(mutex) != 0 && is_in_other_section(mutex)) suspend_outer_sections();
  PyCriticalSection_BeginMutex(&section_, mutex);
}

StateLock::~StateLock() {
  if (is_needed_) PyCriticalSection_End(&section_);
}

StateUnlock::StateUnlock() noexcept {
  PyCriticalSection_BeginMutex(&section_, &unshared_);
  suspend_outer_sections();
}

StateUnlock::~StateUnlock() { PyCriticalSection_End(&section_); }

// The linker routes the making of each function and class through the two functions below (cmake/python.cmake). The
// originals are hidden and in use, so if nanobind renames them, linking fails.
using nb::detail::nb_internals;
using nb::detail::type_data_init;

[[gnu::visibility("hidden")]] PyObject* make_function(nb_internals*, const BoundFunction::Record*) noexcept
    asm("__real_" CUPOLA_NB_FUNC_NEW);
[[gnu::visibility("hidden")]] PyObject* make_class(nb_internals*, const type_data_init*) noexcept
    asm("__real_" CUPOLA_NB_TYPE_NEW);
PyObject* make_locked_function(nb_internals*, BoundFunction::Record*) noexcept asm("__wrap_" CUPOLA_NB_FUNC_NEW);
PyObject* make_locked_class(nb_internals*, const type_data_init*) noexcept asm("__wrap_" CUPOLA_NB_TYPE_NEW);

[[gnu::used, gnu::retain]] PyObject* make_locked_function(nb_internals* internals,
                                                          BoundFunction::Record* record) noexcept {
  const StateLock lock;
  lock_calls(*record);
  return make_function(internals, record);
}

// With these slots nanobind's table of instances is used under the lock alone, so no cast waits for it and lets go.
[[gnu::used, gnu::retain]] PyObject* make_locked_class(nb_internals* internals, const type_data_init* record) noexcept {
  const StateLock lock;
  PyObject* const type = make_class(internals, record);
  lock_slots<&PyTypeObject::tp_new, &PyTypeObject::tp_vectorcall, &PyTypeObject::tp_dealloc>(
      *reinterpret_cast<PyTypeObject*>(type));
  return type;
}

}  // namespace cupola::python

#endif
