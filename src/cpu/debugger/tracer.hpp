// Follows the threads of a traced launch. Such a launch has one worker, so that all threads stop when one does.
#pragma once

#include <functional>
#include <unordered_map>

#include "cpu/runtime/block.hpp"
#include "driver/cpu_debugger.hpp"
#include "support/trace.hpp"

namespace cupola::cpu {

class Tracer : public debugging::Stop {
 public:
  /// It is `current` on this host thread for as long as it lives.
  Tracer(CUfunction handle, const Launch& traced);
  Tracer(const Tracer&) = delete;
  virtual ~Tracer();

  static Tracer* current();

  /// Runs on the thread's fiber. Throws Fault to end the launch.
  void note(Thread& from, const Word* words);

  // What the runtime tells besides.
  virtual void note_fault(const Fault& /*fault*/) noexcept {}
  virtual void note_allocation(Range /*range*/) {}
  /// Before an access to global memory that lies within `allocation`. It may throw Fault.
  virtual void note_access(Range /*allocation*/, bool /*writes*/) {}
  virtual bool prints() const { return true; }

  const debugging::ThreadTrace* trace_of(debugging::Rank rank) const override;
  std::vector<debugging::Rank> threads() const override;
  bool has_started(debugging::Rank rank) const override;
  bool can_reach(debugging::Rank rank, std::uint64_t address, std::uint64_t size) const override;

 protected:
  struct Traced : debugging::ThreadTrace {
    debugging::Rank rank = 0;
    Thread* thread = nullptr;
    std::uint32_t assigned = 0;  ///< The variable of the last `assign`.
  };

  /// Before a thread enters the kernel.
  virtual void admit(Traced& traced) = 0;
  virtual void reach(Traced& traced, Cause reached) = 0;

  Word block_of(debugging::Rank rank) const { return rank / volume(block); }

 private:
  struct Resident {
    std::optional<Word> rank;
    std::vector<Traced> threads;
  };

  Word rank_of(const Block& running) const;
  Traced& traced_for(Thread& from);
  const Traced* find(debugging::Rank rank) const;

  std::unordered_map<const Block*, Resident> residents_;  ///< A worker uses each `Block` for one after another.
  Word started_blocks_ = 0;
};

}  // namespace cupola::cpu
