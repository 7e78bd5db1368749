// What the compiler tells the CPU device's checks about a unit of PTX, in forms that every assembler accepts.
#pragma once

#include <string_view>

namespace cupola {

/// A register of this name speaks of a local array, at the line that declares it. `mov.b16 x, cupola_unset` gives what
/// an array that is kept in registers holds before it is written. `add.u64 cupola_unset, address, size` says that an
/// array in memory begins anew.
inline constexpr std::string_view unset_register = "cupola_unset";

/// Starts a comment that tells where a shared array is declared: `// declared NAME @[ file:line:column ]`.
inline constexpr std::string_view declaration_comment = "// declared ";

/// A comment in a kernel whose threads were proved not to talk. Some of them may then repeat the loads of others.
inline constexpr std::string_view remapped_comment = "// remapped";

/// A comment in a kernel that copies no record whole, so that nothing it reads is padding.
inline constexpr std::string_view no_padding_comment = "// no padding";

/// A kernel with this in its name stands in for a copy that converts, and so leaves unset what it found unset.
inline constexpr std::string_view staging_name = "cupola_staging";

}  // namespace cupola
