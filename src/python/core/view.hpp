// StridedMemoryView, for the file that turns one into a tensor map.
#pragma once

#include "python/core/module.hpp"
#include "python/support/array_view.hpp"

namespace cupola::python {

struct StridedMemoryView {
  ArrayView array;
  nb::object exporter;
  /// The memory, for a view that was made from a Buffer: closing that object leaves the view valid.
  Buffer buffer;
  /// For a view that `view` made with a layout: the memory that it was cut from, and the layout's offset in bytes.
  AddressRange whole{};
  std::int64_t offset = 0;
  /// The `_StridedLayout` that `view` was given, if any.
  nb::object layout;
  /// The shape and then the strides, as the exchange table has lent them.
  std::vector<std::int64_t> lent_axes;
  bool has_dtype = true;
  /// False when the source gave no strides, which means C order.
  bool has_strides = true;

  /// The view itself, or a view of any array, with no stream ordering.
  static nb::object of(nb::handle object);
};

/// What `__dlpack__` returns for a view.
nb::object export_view(nb::handle view, nb::handle stream, nb::handle max_version, nb::handle device, nb::handle copy);

/// The capsule for the class's `__dlpack_c_exchange_api__`.
nb::capsule view_exchange_table();

}  // namespace cupola::python
