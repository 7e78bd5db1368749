// The products that four warps make together. Each is worked out when its last thread arrives. With checks, its
// operands in shared memory must then stay as they are until it has been awaited.
#pragma once

#include <deque>

#include "cpu/runtime/block.hpp"
#include "cpu/runtime/matrices.hpp"

namespace cupola::cpu {

/// Those of one cluster.
class Warpgroups {
 public:
  void multiply(Thread& thread, const GroupProduct& product, GroupOperands& operands);
  void commit(const Thread& thread);
  void await(Thread& thread, Word pending);
  void clear() { groups_.clear(); }

 private:
  using Piece = std::array<std::byte, 16>;

  /// A matrix in shared memory, as it was read.
  struct Factor {
    struct Place {
      Word address;
      unsigned warp;  ///< In the group: the one that counts as its reader.
    };
    std::vector<Place> places;
    std::vector<Piece> pieces;
    Word site = 0;
    Word commits = 0;  ///< Before its product.
  };
  struct Group {
    unsigned arrived = 0;
    Word commits = 0;
    std::deque<Factor> in_use;
  };

  Group& group_of(const Thread& thread);
  /// Returns the group's first thread to the one that comes last, and null to the others once that has released them.
  Thread* gather(Thread& thread);
  static void release(Thread& last);
  static Factor read(const Thread* threads, Word descriptor, GroupProduct::Source source, unsigned rows, bool is_left);
  static void check_unchanged(const Thread* threads, const Factor& factor);

  std::map<unsigned, Group> groups_;  ///< By the number of the first thread.
};

}  // namespace cupola::cpu
