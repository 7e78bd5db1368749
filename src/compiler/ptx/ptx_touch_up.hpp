// Changes to LLVM's PTX that suit it to ptxas, and that LLVM has no way to be asked for.
#pragma once

#include <string>
#include <string_view>

namespace cupola::compiler {

struct Ptx {
  std::string text;
  unsigned statements = 0;
  bool makes_calls = false;  ///< Also to the assembler's own routines, as for division.
};

/// Inline PTX is left as it is.
Ptx touch_up_ptx(std::string_view ptx, bool is_debug);

}  // namespace cupola::compiler
