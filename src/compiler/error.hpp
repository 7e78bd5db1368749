// Errors in the user's program.
#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <utility>
#include <vector>

#include "support/text.hpp"

namespace cupola::compiler {

/// A span of Python source. Columns count UTF-8 bytes from 0; an unknown one is -1.
struct Position {
  int line = 0;
  int column = -1;
  int end_column = -1;
};

struct Frame {
  std::string file;
  std::string function;
  Position position;
};

struct CompileError : std::exception {
  enum class Cause : std::uint8_t { typing, unsupported, kernel_result, not_literal };

  explicit CompileError(std::string text, Cause why = Cause::typing) : message(std::move(text)), cause(why) {}
  const char* what() const noexcept override { return message.c_str(); }

  std::string message;
  Cause cause;
  std::vector<Frame> frames;  ///< The failing line, then the calls that led to it.
};

template <class... Pieces>
[[noreturn]] void fail(const Pieces&... pieces) {
  throw CompileError(concat(pieces...));
}

}  // namespace cupola::compiler
