// What the two ways of loading factors ahead have in common.
#pragma once

#include "compiler/transforms/tiles/passes.hpp"

namespace cupola::compiler::tile {

/// A load or a gather, and the buffer that it is to fill.
using StagedLoad = std::pair<mlir::Operation*, BufferType>;

/// The buffers that a load could fill ahead of its time, the best first. There are none unless it feeds a product.
llvm::SmallVector<BufferType, 2> buffers_for(mlir::Operation* load);

/// Erases a load, whose users get its tile from `buffer`.
void replace_load(mlir::Operation* load, mlir::Value buffer);

/// The bytes of shared memory that are free for loading ahead, for each of so many blocks on a multiprocessor.
/// The buffers that `loads` fill now count as free.
unsigned room_for(llvm::ArrayRef<StagedLoad> loads, const Tiling& tiling, unsigned residents = 1);

/// The buffer that another is a view or a slot of.
mlir::Value owner_of(mlir::Value buffer);

}  // namespace cupola::compiler::tile
