#pragma once

#include <algorithm>

#include "cpu/driver/memory.hpp"

namespace cupola::cpu::api {

/// A CUDA array, stored row after row without padding.
struct Array : Object {
  Array(Context& context, const CUDA_ARRAY3D_DESCRIPTOR& descriptor);
  ~Array() override { memory->end_life(); }

  std::size_t row_bytes() const { return descriptor.Width * element_size; }
  std::size_t rows() const { return std::max<std::size_t>(descriptor.Height, 1); }
  std::size_t layers() const { return std::max<std::size_t>(descriptor.Depth, 1); }

  CUDA_ARRAY3D_DESCRIPTOR descriptor;
  std::size_t element_size;
  AllocationPtr memory;
  bool is_level = false;  ///< Part of a mipmapped array, which owns it.
};

}  // namespace cupola::cpu::api
