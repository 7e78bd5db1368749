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
  bool has_dtype = true;
  /// False when the source gave no strides, which means C order.
  bool has_strides = true;

  /// The view itself, or a view of any array, with no stream ordering.
  static nb::object of(nb::handle object);
};

}  // namespace cupola::python
