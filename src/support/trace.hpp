// How a kernel that is compiled for the CPU device's prompt tells what each thread does: by calls of one empty
// function.
#pragma once

#include <cstdint>

namespace cupola {

/// It takes a packed `TraceEvent`, and `trace_words` more words.
inline constexpr char trace_symbol[] = "cupola_trace";
inline constexpr unsigned trace_words = 3;

struct TraceEvent {
  enum class Kind : std::uint8_t {
    enter,       ///< The function `number`.
    line,        ///< The line `number`.
    assign,      ///< `variable` gets a value of the type `number`, whose first parts are the words.
    extend,      ///< The words are its next parts.
    breakpoint,  ///< A call of `breakpoint()`.
    leave,
    raise,
  };

  Kind kind = Kind::line;
  std::uint32_t number = 0;
  std::uint32_t variable = 0;  ///< Below 2**24.

  std::uint64_t pack() const { return std::uint64_t{number} << 32 | variable << 8 | static_cast<std::uint8_t>(kind); }
  static TraceEvent unpack(std::uint64_t word) {
    return {static_cast<Kind>(word), static_cast<std::uint32_t>(word >> 32), static_cast<std::uint32_t>(word) >> 8};
  }
};

}  // namespace cupola
