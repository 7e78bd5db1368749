// A few threads for the compiling that nobody waits for.
#pragma once

#include <functional>

namespace cupola::runtime {

/// The job owns all that it uses, and what it throws is dropped. `fork` and the process's exit wait for the jobs that
/// have begun; the others never run in the child, or after the exit has begun.
void run_in_background(std::function<void()> job);

}  // namespace cupola::runtime
