// The priorities of streams and launches.
#pragma once

namespace cupola {

/// `priority`, or `std::invalid_argument` if it is outside the current context's range.
[[gnu::visibility("default")]] int checked_priority(int priority);

}  // namespace cupola
