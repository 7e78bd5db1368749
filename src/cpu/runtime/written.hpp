// Which bytes of an allocation have been written. Only launches with strict checks tell, so any other launch may have
// written all that existed when it began.
#pragma once

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <string>

#include "cpu/runtime/abi.hpp"

namespace cupola::cpu {

/// Any thread may use it. Offsets count from the start of the allocation.
class Written {
 public:
  explicit Written(Word size, std::string origin = {});
  Written(const Written&) = delete;
  ~Written() { std::free(bits_); }

  static void note_unwatched_launch() { ++unwatched_launches_; }

  /// Whether all has to count as written, now and for good.
  bool is_settled() const { return is_whole_ || launches_before_ != unwatched_launches_; }
  /// How many bytes from `offset` on, up to `most`, are written or are not.
  Word run(Word offset, Word most, bool written) const;
  void assign(Word offset, Word size, bool written);

  const std::string origin;  ///< The lines that allocated it, as a report gives them, if they are known.

 private:
  Word* bits();

  static inline std::atomic<Word> unwatched_launches_ = 0;
  const Word size_;
  const Word launches_before_ = unwatched_launches_;
  std::atomic<bool> is_whole_ = false;
  std::atomic<Word*> bits_ = nullptr;  ///< One for each byte. Null until a part is written.
  std::once_flag once_;
};

}  // namespace cupola::cpu
