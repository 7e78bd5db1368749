// Shared arrays whose size is known only at run time. They are carved from the launch's dynamic shared memory.
//
// Each thread keeps its own state: how much is taken, and each site's offset and size. The threads agree because they
// pass the sites in one order, which emission checks. After inlining the state is all in registers.
#pragma once

#include "compiler/frontend/emit/scope.hpp"

namespace cupola::compiler {

/// For the entry function.
Reg new_carving_state(Scope& e);

/// Where the array of the present site starts in the `available` bytes. A site gives the same memory each time.
Reg carve(Scope& e, const Regs& shape, std::int64_t item_size, std::int64_t alignment, Reg available);

}  // namespace cupola::compiler
