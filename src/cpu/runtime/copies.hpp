// Asynchronous copies. Without checks each is made at once. With them it ends only when it is awaited.
#pragma once

#include <unordered_map>

#include "cpu/runtime/block.hpp"
#include "cpu/runtime/transfer.hpp"

namespace cupola::cpu {

/// Those of one cluster.
class Copies {
 public:
  /// Both sides have been checked. The copy completes on the mbarrier, or in a group of the thread if that is 0.
  void start(const Thread& thread, Transfer transfer, Word mbarrier);
  void commit(const Thread& thread, bool is_bulk);
  void await(const Thread& thread, bool is_bulk, Awaited what, Word pending);
  /// Every thread has ended.
  void finish();
  void clear() { queues_.clear(); }

 private:
  struct Pending {
    Transfer transfer;
    Word group;
  };
  struct Queue {
    std::vector<Pending> copies;  ///< The oldest come first.
    Word groups = 0;
  };

  Queue& queue_of(const Thread& thread, bool is_bulk) { return queues_[2 * thread.block->number(thread) + is_bulk]; }

  std::unordered_map<unsigned, Queue> queues_;
};

/// Calls `copy` with the distance from the shared `address` to its like in each of the `blocks`, as a multicast names
/// them.
template <class Copy>
void for_each_recipient(const Thread& thread, Word address, Word blocks, Copy copy) {
  if (blocks == no_multicast) return copy(Word{0});
  const Block& block = *thread.block;
  const Word own = (address - address_of(block.shared)) / block.shared_stride;
  for_each_bit(blocks, [&](unsigned rank) { copy((rank - own) * block.shared_stride); });
}

}  // namespace cupola::cpu
