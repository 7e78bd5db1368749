// Source code as people save it, made fit for NVIDIA's tools.
#pragma once

#include <string>

namespace cupola {

/// Throws `std::system_error`.
std::string read_file(const std::string& path);

/// UTF-8 with LF line ends, from text that may be UTF-16 or have a byte-order mark, other line ends, or NULs and a
/// Ctrl-Z at its end. Throws `std::invalid_argument` for a NUL elsewhere, at which the tools would stop reading.
std::string clean_source(std::string text);

/// As `clean_source`, and without the bytes beyond ASCII that the assembler refuses even in comments.
std::string clean_ptx(std::string text);

}  // namespace cupola
