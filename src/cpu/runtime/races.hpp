// Finds accesses to shared and global memory that nothing orders.
#pragma once

#include "cpu/runtime/block.hpp"
#include "cpu/runtime/history.hpp"

namespace cupola::cpu {

/// One cluster's part in the search.
class RaceDetector {
 public:
  explicit RaceDetector(Cluster& cluster);

  /// For each cluster that takes this one's place.
  void start(Word rank);
  /// Call it before the access is made. `value` is what a store writes, if that is known. Throws Fault.
  void check(const Thread& thread, Word site, Range bytes, const std::byte* value);
  /// Call it after a read of a flag: another worker may have written that since the check.
  void acquire(const Thread& thread, Word address);
  void fence(const Thread& thread, Word site);

 private:
  struct Attempt;
  struct Recent {
    Word number = 0;
    History::Page* page = nullptr;
  };

  History& history_of(Word address);
  History::Page& page_at(Word address);
  bool is_ordered(const Access& earlier, const Attempt& attempt) const;
  bool races(const Access& earlier, const Attempt& attempt) const;
  void release(unsigned thread, Word address);
  void record(const Attempt& attempt, Range bytes, const std::byte* value);
  void record_read(const Attempt& attempt, History::Page& page, Word cell) const;
  void record_write(const Attempt& attempt, History::Page& page, Word cell, bool changes, bool keeps) const;
  [[noreturn]] void fail(const Attempt& attempt, const Access& earlier) const;

  Cluster& cluster_;
  Clocks& clocks_;
  History shared_;
  std::array<Recent, 256> recent_;
  std::uint32_t rank_ = 0;
  Scope fenced_ = Scope::none;     ///< The widest of any fence so far.
  std::vector<bool> just_fenced_;  ///< By thread: it has written nothing since its own fence.
  std::uint32_t release_ = 0;      ///< The latest, while it still covers every access to global memory.
};

}  // namespace cupola::cpu
