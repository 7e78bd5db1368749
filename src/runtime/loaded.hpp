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
  bool is_dependent = false;  ///< The program lets it begin before the kernel ahead of it has ended.

  bool operator==(const LaunchShape&) const = default;
  jit::LaunchView view(void* const* parameters) const {
    return {parameters, {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}};
  }
};

inline std::uint64_t volume(Dim3 dim) { return std::uint64_t{dim.x} * dim.y * dim.z; }

/// Where an array lies, with its axes in a tensor map's order. The strides are those of all axes but the first.
struct TensorPlace {
  std::uint64_t address = 0;
  std::array<cuuint64_t, 5> extents = {};
  std::array<cuuint64_t, 4> strides = {};

  bool operator==(const TensorPlace&) const = default;
};

struct EncodedMap {
  CUtensorMap map;
  TensorPlace place;
};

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
  // Of a tile kernel.
  unsigned resident_blocks = 0;
  std::vector<EncodedMap> tensor_maps;  ///< Those of its last launch.
};

}  // namespace cupola::runtime
