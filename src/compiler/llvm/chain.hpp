// A kernel that itself waits for the one before it may be launched before that has ended, which costs the driver less.
#pragma once

#include <llvm/IR/Function.h>

namespace cupola::compiler {

/// Makes the wait the kernel's first instruction, unless it could then read stale data or be slower. Says whether it
/// did. It comes last, and needs compute capability 9.0.
/// A tile kernel's assembly is ours, and never reads early.
bool chain_launches(llvm::Function& kernel, bool is_tiled);

/// On a tile kernel that says itself where it waits for the kernel before it.
inline constexpr char orders_grids_attribute[] = "cupola-orders-grids";

}  // namespace cupola::compiler
