// Changes to LLVM's PTX that suit it to ptxas, and that LLVM has no way to be asked for.
#pragma once

#include <string>
#include <string_view>

namespace cupola::compiler {

/// Inline PTX is left as it is.
std::string touch_up_ptx(std::string_view ptx);

}  // namespace cupola::compiler
