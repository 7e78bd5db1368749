// What a search for races remembers of a launch. Any worker may use it.
#pragma once

#include <mutex>
#include <shared_mutex>
#include <unordered_map>
#include <vector>

#include "cpu/runtime/allocations.hpp"

namespace cupola::cpu {

struct Access {
  std::uint32_t cluster = 0;
  std::uint32_t time = 0;  ///< On that cluster's clocks. 0 if there has been no access.
  std::uint32_t trail = 0;
  std::uint16_t thread = 0;
  bool strong : 1 = false;  ///< It is meant to be made while other threads make theirs.
  bool atomic : 1 = false;
  bool idle : 1 = false;  ///< Its thread stored the same value again, which no reader can tell.
};

/// The latest accesses to each byte that has been touched.
class History {
 public:
  static constexpr Word page_bytes = 256;
  using Pair = std::array<Access, 2>;

  /// Its cells are as wide as its narrowest access, so an array of numbers has one for each item.
  struct Page {
    std::mutex mutex;
    Word cell_bytes = 16;
    /// The second is the latest. The first differs if both wrote the same unordered, or as the plain one before
    /// atomics.
    std::vector<Pair> writes;
    std::vector<Pair> reads;                 ///< By different threads.
    std::atomic<std::uint32_t> horizon = 0;  ///< What a thread learns when it reads a flag here.
  };

  /// It stays where it is.
  Page& page_at(Word address);
  /// Makes the page's cells narrow enough for these bytes, and makes sure that they exist in `cells`. False for a page
  /// that was first touched when the history was full. The caller holds its mutex.
  bool prepare(Page& page, std::vector<Pair>& cells, Word offset, Word size);
  /// For memory that is handed out again.
  void forget(Range range);

 private:
  struct Shard {
    std::mutex mutex;
    std::unordered_map<Word, Page> pages;
  };
  Shard& shard_of(Word number) { return shards_[number / 64 % shards_.size()]; }

  std::array<Shard, 61> shards_;
  std::atomic<Word> bytes_ = 0;
  Page unwatched_;  ///< It stands for all that came too late.
};

/// What orders different clusters. One releases all that it has done when it writes a flag after a fence. Releases are
/// numbered as they happen, and a thread's horizon is the latest that it has learnt of: it is taken to know all earlier
/// ones too. That can only hide a race, and costs the same for any number of blocks, which vector clocks would not.
class Releases {
 public:
  /// Of what the cluster has done up to `time`. Returns its number.
  std::uint32_t add(std::uint32_t cluster, std::uint32_t time);
  bool is_within(const Access& access, std::uint32_t horizon) const;

 private:
  struct Release {
    std::uint32_t time, number;
  };
  mutable std::shared_mutex mutex_;
  std::unordered_map<std::uint32_t, std::vector<Release>> by_cluster_;
  std::uint32_t count_ = 0;
};

}  // namespace cupola::cpu
