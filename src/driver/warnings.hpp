// Failures that cannot be thrown, because they happen in a destructor.
#pragma once

#include <string>

#pragma GCC visibility push(default)
namespace cupola {

/// Gives the message to the handler. If there is none, or it declines, the message goes to stderr.
void warn(const std::string& message) noexcept;

/// The handler is called on any thread, and perhaps under a lock.
void set_warning_handler(bool (*handler)(const std::string& message) noexcept) noexcept;

}  // namespace cupola
#pragma GCC visibility pop
