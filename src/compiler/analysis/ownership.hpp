// Whether each item that some accesses touch belongs to one logical thread.
#pragma once

#include "compiler/analysis/indices.hpp"

namespace cupola::compiler {

/// The items are of one view. An index that wraps counts as it is written: for `a[-1]` in one thread to be `a[n - 1]`
/// in another, the two are a whole axis apart, and no launch keeps such threads in order.
bool are_owned(llvm::ArrayRef<Item> items, kernel::ThreadsOp threads);

/// Whether no values of their terms make the two the same item. They are of one view.
bool are_apart(const Item& a, const Item& b);

}  // namespace cupola::compiler
