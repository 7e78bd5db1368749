// Which accesses of global memory make a warp move much more than it uses, in a sample launch.
#pragma once

#include "compiler/analysis/accesses.hpp"
#include "compiler/mapping.hpp"

namespace cupola::compiler {

struct ScatteredAccess {
  Access access;
  bool is_indirect = false;  ///< Only the data can tell, so the figures are 0.
  std::uint64_t step = 0;    ///< In bytes, from one thread to its neighbour.
  double excess = 0;         ///< The memory that is moved, over that which is used.
};

/// The sample's grid and `block` are the hardware's. With `only_interior`, it leaves out what no middle block does.
std::vector<ScatteredAccess> find_scattered_accesses(mlir::FunctionOpInterface kernel, const Accesses& accesses,
                                                     const Sample& sample, const Dims& block, bool only_interior);

}  // namespace cupola::compiler
