// The arguments of one launch, read from Python objects into keys and plain words.
#pragma once

#include <string>

#include "python/cuda/device_array.hpp"
#include "python/cuda/small_vector.hpp"

namespace cupola::python {

/// A value that Python code has already typed and turned into bytes, such as an enum member or a date.
struct Packed {
  nb::object type;
  std::string bytes;
};

class Arguments {
 public:
  /// A stream, other than the launch's, on which a foreign array is being worked on.
  struct Producer {
    CUstream stream;
    bool stated;  ///< It came from the CUDA array interface.
  };

  Arguments(CUstream stream, int device) : stream_(stream), device_(device) {}

  /// False if Python code must prepare one of the values first, as with a host array.
  bool read(std::span<PyObject* const> values);

  /// One tuple for each key: the kind's name, where the value's words start in bytes, and what else the key says.
  nb::list describe() const;

  /// The objects that a graph which records this launch must keep alive.
  nb::list kept_objects(std::span<PyObject* const> values, bool foreign_too) const;

  SmallVector<ArgumentKey, 64> keys;
  SmallVector<std::uint64_t, 256> words;
  SmallVector<Producer, 4> producers;
  SmallVector<const Buffer*, 16> stream_ordered;
  /// Null, or a list of what holds the memory of foreign arrays whose library cannot be made to wait for the kernel.
  nb::object borrowed;

 private:
  bool read_value(PyObject* value, unsigned depth);
  bool read_tuple(PyObject* tuple, unsigned depth);
  bool read_foreign(PyObject* value);
  void read_large_integer(PyObject* value);
  void read_tensor_map(nb::handle value);
  void add_packed(nb::handle type, const void* bytes, std::size_t size);
  void add_scalar(const ItemType& item, const void* value, std::size_t size);
  void add_array(ArgumentKey key, const ArrayLayout& layout, int device);
  void add_producer(Producer producer);

  CUstream stream_;
  int device_;
  const StreamSource* asked_source_ = nullptr;
};

}  // namespace cupola::python
