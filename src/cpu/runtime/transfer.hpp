// What one asynchronous copy moves.
#pragma once

#include <vector>

#include "cpu/runtime/abi.hpp"

namespace cupola::cpu {

struct Transfer {
  struct Piece {
    Word to;
    Word from;
    std::uint32_t size;
    std::uint32_t source_size;  ///< The rest is filled.
  };

  Word site = 0;  ///< It describes the source, and the next site the destination.
  std::vector<Piece> pieces;
  Word filling = 0;              ///< It repeats every 8 bytes.
  std::vector<std::byte> bytes;  ///< Those that have been read.

  void read();
  /// Makes NaNs of the destination, which holds no particular values until the copy has been awaited.
  void spoil() const;
  void write() const;
};

}  // namespace cupola::cpu
