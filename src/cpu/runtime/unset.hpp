// Finds uses of memory that was never written. A read alone is no fault, since padding is copied and libraries load
// what they then discard. It gives a value with a taint, which translated code carries along until the value matters.
#pragma once

#include <unordered_map>

#include "cpu/runtime/block.hpp"

namespace cupola::cpu {

/// One cluster's part in that.
class UnsetTracker {
 public:
  explicit UnsetTracker(Cluster& cluster);

  /// For each cluster that takes this one's place.
  void start();
  /// Call it before the access is made. Returns whether a read meets unset bytes. Throws Fault for an atomic update.
  bool check(const Thread& thread, Word site, Range bytes);
  /// For bytes that are used just as they are read. Throws Fault.
  void require(const Thread& thread, Word site, Range bytes);
  /// Call it after the check of both sides.
  void copy(const Thread& thread, Word site, Word to, Range from);

  // These are what the functions of the ABI with "unset" in their names do.

  Word load(const Thread& thread, Word site, Range bytes);
  void store(const Thread& thread, Word site, Range bytes, Word taint, bool is_member);
  Word declare(const Thread& thread, Word site);
  void renew(const Thread& thread, Range bytes, Word taint);
  [[noreturn]] void fail(const Thread& thread, Word site, Word taint, std::string_view use) const;

 private:
  /// What is known of a byte of shared or local memory: one of these two, or else the taint that was stored there.
  using Cell = std::uint32_t;
  static constexpr Cell never = 0, set = 1;
  static constexpr std::uint32_t no_trail = ~0U;

  /// Where a taint comes from: a read, the declaration of a local array, or both.
  struct Source {
    std::uint32_t read = no_trail;
    std::uint32_t declaration = no_trail;
    Word address = 0;
    Word size = 0;
    bool is_local = false;
    bool may_be_padding = false;  ///< Bytes right beside it have been written, and the code may copy structures.

    auto operator<=>(const Source&) const = default;
  };
  /// What a report needs besides. The allocation may be gone by then.
  struct Record {
    Source source;
    unsigned reader = 0;  ///< The thread that came first.
    KnownAllocation allocation;
  };
  struct Recent {
    KnownAllocation allocation;
    Word version = 0;
  };

  /// Null for global memory.
  Cell* cells(const Thread& thread, Range bytes);
  /// Null unless the address is in global memory of which some may be unset.
  const KnownAllocation* allocation(Word site, Word address);
  Cell state(const Thread& thread, Word site, Word address);
  bool may_be_padding(const Thread& thread, Word site, Word address);
  Word taint_from(const Thread& thread, const Source& source, const KnownAllocation* memory = nullptr);
  const Record& record_of(Word taint) const { return records_[(taint >> taint_source_shift) - 1]; }
  std::string describe_source(const Block& block, const Record& record) const;

  Cluster& cluster_;
  std::vector<Cell> shared_;
  std::vector<std::vector<Cell>> local_;       ///< By thread.
  std::unordered_map<Word, Cell> parameters_;  ///< The tainted bytes among those of calls, by address.
  std::vector<Recent> recent_;                 ///< By site.
  std::vector<Record> records_;
  std::map<Source, Word> taints_;
};

}  // namespace cupola::cpu
