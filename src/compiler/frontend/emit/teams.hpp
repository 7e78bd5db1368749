// Loops over an array that a whole block may share out: those of a product of shared arrays, and of its assignment.
#pragma once

#include "compiler/frontend/emit/arrays.hpp"

namespace cupola::compiler {

/// As `for_each_index` over `out`, but each item is left to one thread if `form-teams` finds that all are here with the
/// same array. With `factors`, `out` is new, and `body` stores an item of their product.
void for_own_indices(Scope& e, const ArrayView& out, const std::vector<ArrayView>& factors,
                     Callback<void(const Regs&)> body);

}  // namespace cupola::compiler
