// The driver loads no code until every running kernel has ended. So tuning must load none while a kernel may be waiting
// for what the host has yet to do.
#pragma once

#include "runtime/loaded.hpp"

namespace cupola::runtime {

/// Follows the launch of a kernel that may wait. The caller has dropped the host language's lock.
void note_waiter(ContextId context, CUstream stream) noexcept;

/// Whether such a launch has yet to end in the current context, which is this one.
bool has_waiter(ContextId context);

}  // namespace cupola::runtime
