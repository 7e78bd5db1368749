// Finds accesses to shared memory that nothing orders, with vector clocks. Threads are numbered across a cluster.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace cupola::cpu {

class RaceDetector {
 public:
  /// For each thread, the time up to which its accesses are ordered before the clock's owner. Empty means zeros.
  using Clock = std::vector<std::uint32_t>;

  struct Access {
    std::uint32_t site = 0;
    std::uint16_t thread = 0;
    bool writes = false;
    bool strong = false;
    std::uint32_t time = 0;
  };

  RaceDetector(std::size_t threads, std::size_t bytes) : clocks_(threads, std::make_shared<Clock>()), bytes_(bytes) {}

  struct Race {
    Access earlier;
    bool only_writes = false;  ///< Two plain writes, which do no harm if they write the same.
  };

  /// Records the access, and returns an earlier one with which it races.
  std::optional<Race> access(Access access, std::size_t offset, std::size_t size);

  /// Orders all that has happened before all that will.
  void order_all() { settled_ = now_++; }
  /// What `thread` has done and seen so far is ordered before whoever observes `clock` later.
  void publish(unsigned thread, Clock& clock);
  void observe(unsigned thread, const Clock& clock);
  /// What each of the threads, in rising order, has done and seen so far is ordered before what any of them does next.
  void meet(std::span<const unsigned> threads);
  /// The clock of the atomic variable at `address`. Distant variables may share one, which can only hide a race.
  Clock& clock_at(std::uint64_t address) { return variables_[address / 4 % variables_.size()]; }

 private:
  struct Byte {
    Access writes[2];  ///< Two only if they are unordered and wrote the same; else one and the same.
    Access reads[2];   ///< By different threads.
  };

  bool is_ordered(const Access& earlier, unsigned thread) const;

  std::vector<std::shared_ptr<const Clock>> clocks_;  ///< Threads that have met share one.
  std::vector<Byte> bytes_;
  std::array<Clock, 509> variables_;
  std::uint32_t settled_ = 0;
  std::uint32_t now_ = 1;
};

}  // namespace cupola::cpu
