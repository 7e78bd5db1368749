// How a version of a tile kernel is launched. The backend chooses all of it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cupola::compiler {

/// A tensor map that the launcher encodes for an array argument. It only moves bits, so any type of the item's size
/// serves, and it fills with zeros.
struct TensorMapPlan {
  unsigned array = 0;  ///< Among `Lowered::arrays`.
  /// The array's axes, with the contiguous one first, and the length of the box along each.
  std::vector<unsigned> axes, box;
  unsigned swizzle = 0;  ///< In bytes: 0, 32, 64 or 128.

  bool operator==(const TensorMapPlan&) const = default;
};

/// After all of the kernel's own parameters, that for the error record included, come the grid as three of 32 bits if
/// it `is_persistent`, and then the tensor maps by value. No grid has 2^31 blocks or more in all.
struct TilePlan {
  unsigned threads = 0;  ///< Of a block, along x. It is 0 for a thread kernel.
  unsigned shared_bytes = 0;
  /// Its blocks take turns at those of the program's grid. So launch as many as run at once, or fewer, along x.
  bool is_persistent = false;
  std::vector<TensorMapPlan> tensor_maps;
};

/// Why a valid tile program cannot be compiled for this GPU, and the operation that is to blame.
struct Refusal {
  std::string reason;
  std::string file;
  unsigned line = 0;
  unsigned column = 0;  ///< From 1, in bytes.
};

}  // namespace cupola::compiler
