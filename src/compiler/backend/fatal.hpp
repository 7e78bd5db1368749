// LLVM ends the process when it meets something that it cannot handle. This turns that into an error message.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <optional>
#include <string>

namespace cupola::compiler {

/// Runs `work`, and returns the message of the LLVM fatal error that cut it short, if any. No destructor runs for the
/// frames that were left, so the caller must leak the LLVM objects that `work` was changing.
std::optional<std::string> contain_fatal_errors(llvm::function_ref<void()> work);

}  // namespace cupola::compiler
