#include "cpu/runtime/transfer.hpp"

#include <cstring>

namespace cupola::cpu {

void Transfer::read() {
  std::size_t size = 0;
  for (const Piece& piece : pieces) size += piece.size;
  bytes.resize(size);
  std::byte* next = bytes.data();
  for (const Piece& piece : pieces) {
    if (piece.source_size != 0) std::memcpy(next, reinterpret_cast<const void*>(piece.from), piece.source_size);
    for (Word i = piece.source_size; filling != 0 && i < piece.size; ++i)
      next[i] = static_cast<std::byte>(filling >> i % 8 * 8);
    next += piece.size;
  }
}

void Transfer::spoil() const {
  for (const Piece& piece : pieces) std::memset(reinterpret_cast<void*>(piece.to), 0xff, piece.size);
}

void Transfer::write() const {
  const std::byte* next = bytes.data();
  for (const Piece& piece : pieces) {
    std::memcpy(reinterpret_cast<void*>(piece.to), next, piece.size);
    next += piece.size;
  }
}

}  // namespace cupola::cpu
