// Device arrays and records: a strided layout over one of the object model's buffers, or over foreign memory.
#pragma once

#include "python/cuda/argument_key.hpp"
#include "python/cuda/session.hpp"
#include "python/support/array_view.hpp"

namespace cupola::python {

/// What the views of one array share.
struct ArrayMemory {
  Heap* heap = nullptr;  ///< Where the backing's buffer came from, if from us. The buffer keeps it alive.
  int device = -1;       ///< Negative if it is not known, or if every device can reach the memory.
  std::shared_ptr<ArrayBacking> backing = std::make_shared<ArrayBacking>();
  nb::object owner;  ///< Keeps memory alive that is not the buffer's.
};

struct DeviceArray {
  DeviceArray(const ArrayLayout& layout, ArrayMemory memory, nb::object stream, bool record = false);

  /// Raises if `cuda.close()` or a device reset has freed the memory.
  void require_memory() const {
    if (memory.heap && memory.heap->is_closed()) [[unlikely]] {
      throw_freed();
    }
  }
  /// The stream for work on the array: `given`, unless that is 0 or None, and then the array's own.
  nb::handle stream_or_own(nb::handle given) const;
  DLDevice dlpack_device() const;
  /// It names no stream: that of the array is for copies, and does not order other work.
  ArrayView view() const;
  /// The context of the memory, if it is known.
  CUcontext context() const { return memory.heap ? memory.heap->context().handle() : nullptr; }

  std::uint64_t serial;  ///< Arrays with the same have the same layout and memory, which never change.
  ArgumentKey key;
  ArrayMemory memory;
  nb::object stream;
  ArrayLayout layout;

 private:
  [[noreturn]] static void throw_freed();
};

/// The bases of the Python classes `DeviceNDArray` and `DeviceRecord`.
struct NDArray : DeviceArray {
  using DeviceArray::DeviceArray;
};
struct Record : DeviceArray {
  using DeviceArray::DeviceArray;
};

/// Says which Python classes to make instances of.
void set_array_classes(nb::handle array, nb::handle record);

/// With a memory-manager plug-in, `allocator(size)` gives device memory as an object with a `device_pointer`.
void set_allocator(nb::handle allocator);

/// Allocates for `layout` in the context of `stream`, and points it at the memory.
ArrayMemory allocate_for(ArrayLayout& layout, nb::handle stream);

/// Points `layout` at the start of a `cupola.core.Buffer` or of a `MemoryPointer`.
ArrayMemory adopt_memory(ArrayLayout& layout, nb::handle gpu_data);

nb::object wrap_array(const ArrayLayout& layout, ArrayMemory memory, nb::handle stream);

/// A new array with the shape of `model` and no gaps. It has the model's strides where those allow it.
nb::object empty_like(const ArrayLayout& model, nb::handle stream);

/// An array over the memory that `view` describes, which `owner` keeps alive. If it is `ordered`, all work on it will
/// be ordered with its library's. The view's library must have been asked to order the default stream.
nb::object wrap_view(ArrayView& view, nb::handle owner, bool ordered);

/// A view for an index that leaves axes, a `DeviceRecord` for a single record, and else the item's value.
nb::object get_item(const DeviceArray& array, nb::handle key, nb::handle stream);

/// Copies a host or device array of the same shape and item type. Without a stream, these wait for the copy.
void copy_to_device(const DeviceArray& target, nb::handle source, nb::handle stream);
nb::object copy_to_host(const DeviceArray& source, nb::handle target, nb::handle stream);

/// As `copy_to_device`, with the source broadcast to the target's shape.
void assign(const DeviceArray& target, nb::handle source, nb::handle stream);

/// A contiguous copy of the items that `layout` picks from `source`.
nb::object copy_of(const DeviceArray& source, const ArrayLayout& layout, bool fortran, nb::handle stream);

}  // namespace cupola::python
