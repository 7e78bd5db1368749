// What makes a kernel slow, with its place in the source. The backend looks for these only when it is asked to.
#pragma once

#include <cstdint>
#include <string>

namespace cupola::compiler {

struct Finding {
  enum class Kind : std::uint8_t {
    heap,         ///< `bytes` is the array's size. If that is 0 it varies, and up to `room` the array is on the stack.
    local,        ///< An array of `bytes` that does not live in registers.
    uncoalesced,  ///< Neighbours lie `bytes` apart, and a warp moves `excess` times the memory that it uses.
    indirect,     ///< The address depends on what was loaded, and differs among neighbours.
  };
  enum class Effect : std::uint8_t { read, write, update };

  Kind kind = Kind::heap;
  std::string file;  ///< Empty if the code has no line for it.
  unsigned line = 0;
  unsigned column = 0;  ///< From 1, in bytes.
  std::uint64_t bytes = 0;
  std::uint64_t room = 0;
  double excess = 0;
  // For an access.
  Effect effect = Effect::read;
  std::uint64_t arrays = 0;  ///< The arguments that it may go to, by `array_bit`.
};

}  // namespace cupola::compiler
