// A version of a kernel in a context, and the shape that it is launched in.
#pragma once

#include <cupola/kernel.hpp>
#include <cupola/launch.hpp>

#include "jit/recipe.hpp"

namespace cupola::runtime {

/// A `Context::id`.
using ContextId = unsigned long long;

/// What stands between the brackets of `kernel[...]`, apart from the stream.
struct LaunchShape {
  Dim3 grid;  ///< In blocks, with or without clusters.
  Dim3 block;
  unsigned shared_memory = 0;
  std::optional<Dim3> cluster;

  bool operator==(const LaunchShape&) const = default;
  jit::LaunchView view(void* const* parameters) const {
    return {parameters, {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}};
  }
};

inline std::uint64_t volume(Dim3 dim) { return std::uint64_t{dim.x} * dim.y * dim.z; }

struct Loaded {
  ContextId context;
  CUfunction function;
  Kernel kernel;
  std::shared_ptr<const jit::Version> version;
  bool may_wait = false;  ///< For the host, or for another kernel.
  bool is_chained = false;
  unsigned reserved_shared_memory = 0;
  bool allows_large_clusters = false;
  unsigned best_block = 0;  ///< For `best_block_shared_memory`, once it has been asked for.
  unsigned best_block_shared_memory = 0;
};

}  // namespace cupola::runtime
