// The barriers that live in shared memory.
#pragma once

#include <unordered_map>

#include "cpu/runtime/block.hpp"
#include "cpu/runtime/transfer.hpp"

namespace cupola::cpu {

/// Those of one cluster. Their counts are in shared memory, and the rest is here.
class Mbarriers {
 public:
  /// Returns the state before a change, or the result of a test.
  Word apply(Thread& thread, MbarrierKind kind, Word address, Word value);
  /// Takes a copy that has been read. With checks, it is written only when a thread needs that.
  void attach(const Thread& thread, Word address, Transfer transfer);
  void clear() { states_.clear(); }

  /// "1 arrival and 512 bytes"
  static std::string describe_lack(Word address);

 private:
  struct State {
    std::vector<Transfer> copies;
    std::vector<Thread*> waiting;
    Clock arrived;
    Clock completed;
  };

  bool test(Thread& thread, Word address, Word parity, bool waits);
  static void deliver(Cluster& cluster, Word address, State& state);
  static void try_completion(Cluster& cluster, Word address, State& state);

  std::unordered_map<Word, State> states_;  ///< By address.
};

}  // namespace cupola::cpu
