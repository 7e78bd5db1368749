// What the driver does for a debugger: see driver/cpu_debugger.hpp. Both functions need the driver's lock, and give it
// up for a while.
#pragma once

#include "cpu/driver/module.hpp"

namespace cupola::cpu::api {

/// Runs a launch, with its breakpoints, and keeps what a replay needs if it fails. A failure that `follows_fault`, of
/// which the program has not been told yet, is not kept.
std::optional<Fault> run_debuggably(const Function& function, Launch launch, bool follows_fault);

/// For a thread that waits for the device: shows the prompt of a launch that has stopped. Fails if it is at that
/// prompt.
void serve_stopped_launch();

}  // namespace cupola::cpu::api
