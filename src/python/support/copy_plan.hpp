// A copy between two strided arrays, reduced to the fewest loops.
#pragma once

#include "python/support/array_layout.hpp"

namespace cupola::python {

/// Nested loops around a copy of `width` adjacent bytes. The target's addresses rise from the first byte to the last.
struct CopyPlan {
  /// The layouts have one shape and one item size, and are not empty.
  CopyPlan(const ArrayLayout& target, const ArrayLayout& source);

  struct Loop {
    std::int64_t count;
    std::int64_t target_step;
    std::int64_t source_step;
  };

  std::uintptr_t target;
  std::uintptr_t source;
  std::int64_t width;
  unsigned depth = 0;
  Loop loops[max_rank + 1];  ///< Innermost first.
};

/// Runs a plan whose two ends are host memory.
void copy_on_host(const CopyPlan& plan);

}  // namespace cupola::python
