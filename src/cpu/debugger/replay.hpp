// Runs a launch that has failed once more, traced, on copies of its arguments.
#pragma once

#include "cpu/debugger/snapshot.hpp"
#include "driver/cpu_debugger.hpp"

namespace cupola::cpu {

/// `kernel` is that of `request.function`, and one of `module`'s. Returns why it cannot, or nothing.
std::string replay(const Module& module, const Kernel& kernel, Launch launch, const Snapshot& arguments,
                   const debugging::Replay& request);

}  // namespace cupola::cpu
