// Zeroed memory that costs nothing until it is touched.
#pragma once

#include <cstddef>
#include <memory>

namespace cupola::cpu {

struct Unmap {
  std::size_t size = 0;
  void operator()(std::byte* start) const;
};
using Pages = std::unique_ptr<std::byte, Unmap>;

/// Throws std::bad_alloc.
Pages map_pages(std::size_t size);

}  // namespace cupola::cpu
