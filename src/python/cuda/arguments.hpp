// The arguments of one launch, read from Python objects into keys and plain words.
#pragma once

#include <string>
#include <vector>

#include "python/cuda/device_array.hpp"
#include "python/support/array_uses.hpp"

namespace cupola::python {

/// A value that Python code has already typed and turned into bytes, such as an enum member or a date.
struct Packed {
  nb::object type;
  std::string bytes;
};

/// An instance of a dataclass or a function, taken apart by Python code that had to prepare some members.
struct Composite {
  nb::object whole;  ///< As for `ArgumentKey::tuple`.
  nb::tuple members;
};

class Arguments {
 public:
  /// Only a tile kernel takes lists and names as they are.
  Arguments(CUstream stream, const ContextState& state, bool is_for_tiles)
      : arrays(stream, state.device),
        stream_(stream ? stream : CU_STREAM_LEGACY),
        device_(state.device),
        is_for_tiles_(is_for_tiles),
        heap_(state.heap.get()) {}

  /// False if Python code must prepare one of the values first, as with a host array.
  bool read(std::span<PyObject* const> values);

  /// One tuple for each key: the kind's name, where the value's words start in bytes, and what else the key says.
  nb::list describe() const;

  SmallVector<ArgumentKey, 64> keys;
  SmallVector<std::uint64_t, 256> words;
  ArrayUses arrays;  ///< All but those of the context's own heap, which need nothing.
  /// The members of instances and functions, which could be replaced there while the launch needs them.
  std::vector<nb::object> held;

 private:
  bool read_value(PyObject* value, unsigned depth);
  bool read_tuple(PyObject* tuple, nb::handle whole, unsigned depth);
  void begin_members(nb::handle whole, std::size_t count, unsigned depth);
  bool read_members(PyObject* value, unsigned depth);
  bool read_list(PyObject* list, unsigned depth);
  void read_name(PyObject* value);
  bool read_foreign(PyObject* value);
  void read_large_integer(PyObject* value);
  void read_tensor_map(nb::handle value);
  void add_packed(nb::handle type, const void* bytes, std::size_t size);
  void add_scalar(const ItemType& item, const void* value, std::size_t size, bool is_python = true);
  void add_array(ArgumentKey key, const ArrayLayout& layout);
  void require_reach_from(int device, const ArrayLayout& layout) const;
  void use_own(const DeviceArray& array, PyObject* value);

  CUstream stream_;
  int device_;
  bool is_for_tiles_;
  const Heap* heap_;
};

}  // namespace cupola::python
