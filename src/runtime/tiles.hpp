// Launching a version of a tile kernel as its `TilePlan` says. Callers hold the lock that a `BlockingScope` drops.
#pragma once

#include "runtime/loaded.hpp"

namespace cupola::runtime {

/// Readies a version that has just been loaded into the current context.
void prepare_tiles(Loaded& loaded);

/// The blocks and threads that run the program's grid, which is not empty.
LaunchShape shape_for_tiles(const Loaded& loaded, const LaunchShape& written);

/// Fills in the plan's tensor maps for a launch. One whose array lies as it did the last time is only copied.
void make_tensor_maps(Loaded& loaded, const compiler::Lowered& lowered, void* const* parameters, CUtensorMap* maps);

}  // namespace cupola::runtime
