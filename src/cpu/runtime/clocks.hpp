// What orders the threads of a cluster, as vector clocks. Threads are numbered across the cluster.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace cupola::cpu {

struct Clock {
  /// For each thread, the time up to which its accesses are ordered before the clock's owner. Empty means zeros.
  std::vector<std::uint32_t> times;
  std::uint32_t horizon = 0;  ///< The same for other clusters: see Releases.

  void clear() { times.clear(), horizon = 0; }
};

class Clocks {
 public:
  explicit Clocks(std::size_t threads) : known_(threads, std::make_shared<Times>()), horizons_(threads) {}

  std::uint32_t now() const { return now_; }
  /// Returns the time that has just ended.
  std::uint32_t tick() { return now_++; }
  /// Whether what `other` did at `time` is ordered before what `thread` does now.
  bool has_seen(unsigned thread, unsigned other, std::uint32_t time) const {
    const Times& times = *known_[thread];
    return time <= settled_ || other == thread || (other < times.size() && time <= times[other]);
  }
  std::uint32_t horizon(unsigned thread) const { return std::max(horizons_[thread], settled_horizon_); }
  void widen_horizon(unsigned thread, std::uint32_t horizon);

  /// Begins anew, for the threads of another cluster.
  void restart();
  /// Orders all that has happened before all that will.
  void order_all() { settled_ = tick(), settled_horizon_ = widest_horizon_; }
  /// What `thread` has done and seen so far is ordered before whoever observes `clock` later.
  void publish(unsigned thread, Clock& clock);
  void observe(unsigned thread, const Clock& clock);
  /// What each of the threads, in rising order, has done and seen so far is ordered before what any of them does next.
  void meet(std::span<const unsigned> threads);
  /// The clock of the atomic variable at `address`. Distant variables may share one, which can only hide a race.
  Clock& clock_at(std::uint64_t address) { return variables_[address / 4 % variables_.size()]; }

 private:
  using Times = std::vector<std::uint32_t>;

  std::vector<std::shared_ptr<const Times>> known_;  ///< Threads that have met share one.
  std::vector<std::uint32_t> horizons_;
  std::array<Clock, 509> variables_;
  std::uint32_t settled_ = 0;
  std::uint32_t settled_horizon_ = 0;
  std::uint32_t widest_horizon_ = 0;
  std::uint32_t now_ = 1;
};

}  // namespace cupola::cpu
