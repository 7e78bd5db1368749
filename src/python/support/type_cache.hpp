// Remembering one small value per Python type, for look-ups on the launch path.
#pragma once

#include <Python.h>

#include <cstddef>
#include <cstdint>

namespace cupola::python {

/// It keeps its types alive, so that no address is reused, and forgets them all when it gets crowded. Needs the GIL.
template <class Value>
class TypeCache {
 public:
  /// The value for `type`, from `compute()` the first time.
  template <class Compute>
  [[gnu::always_inline]] Value get(PyTypeObject* type, Compute compute) {
    const Slot& slot = find(type);
    return slot.type ? slot.value : add(type, compute);
  }

  void put(PyTypeObject* type, Value value) {
    if (used_ >= capacity / 2) clear();
    Slot& slot = find(type);
    if (!slot.type) {
      Py_INCREF(type);
      ++used_;
    }
    slot = {type, value};
  }

 private:
  static constexpr std::size_t capacity = 256;

  struct Slot {
    PyTypeObject* type = nullptr;
    Value value{};
  };

  template <class Compute>
  [[gnu::noinline]] Value add(PyTypeObject* type, Compute compute) {
    const Value value = compute();
    put(type, value);
    return value;
  }

  Slot& find(PyTypeObject* type) {
    std::size_t at = (reinterpret_cast<std::uintptr_t>(type) * 0x9E3779B97F4A7C15) >> 56;
    while (slots_[at].type && slots_[at].type != type) at = (at + 1) % capacity;
    return slots_[at];
  }

  void clear() {
    PyTypeObject* dropped[capacity];  // Dropping a type can run Python code, so the table is emptied first.
    for (std::size_t i = 0; i < capacity; ++i) {
      dropped[i] = slots_[i].type;
      slots_[i] = {};
    }
    used_ = 0;
    for (PyTypeObject* type : dropped) Py_XDECREF(type);
  }

  Slot slots_[capacity];
  std::size_t used_ = 0;
};

}  // namespace cupola::python
