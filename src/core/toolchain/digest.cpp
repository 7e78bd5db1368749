#include "core/toolchain/digest.hpp"

#include <llvm-c/blake3.h>

#include <cstdint>

namespace cupola {

std::string digest(std::initializer_list<std::string_view> pieces) {
  llvm_blake3_hasher hasher;
  llvm_blake3_hasher_init(&hasher);
  for (const std::string_view piece : pieces) llvm_blake3_hasher_update(&hasher, piece.data(), piece.size());
  std::uint8_t hash[digest_size / 2];
  llvm_blake3_hasher_finalize(&hasher, hash, sizeof hash);
  std::string digits;
  for (const std::uint8_t byte : hash) {
    for (const int half : {byte >> 4, byte & 15}) digits += "0123456789abcdef"[half];
  }
  return digits;
}

}  // namespace cupola
