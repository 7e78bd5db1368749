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
  /// The last four are those of tile kernels: a bad constant, a valid program that this compiler or GPU cannot run,
  /// calls without end, and an assertion at compile time.
  enum class Cause : std::uint8_t {
    typing,
    unsupported,
    kernel_result,
    not_literal,
    value,
    feature,
    recursion,
    assertion
  };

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

template <class... Pieces>
[[noreturn]] void fail_as(CompileError::Cause cause, const Pieces&... pieces) {
  throw CompileError(concat(pieces...), cause);
}

}  // namespace cupola::compiler
