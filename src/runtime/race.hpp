// Which of several versions to time next, and which is the fastest so far.
#pragma once

#include <limits>
#include <optional>
#include <vector>

namespace cupola::runtime {

/// Runners are numbered as they enter. The first holds the lead unless another is clearly faster.
class Race {
 public:
  void enter() { runners_.emplace_back(); }

  /// One that should be timed once more. The caller then owes a `finish`.
  std::optional<unsigned> next();
  /// The time is empty if the launch was not made.
  void finish(unsigned runner, std::optional<double> seconds);

  unsigned leader() const;
  /// Infinite before its first time.
  double best_time(unsigned runner) const { return runners_[runner].best; }
  bool is_decided() const;

 private:
  struct Runner {
    unsigned started = 0, finished = 0;
    double best = std::numeric_limits<double>::infinity();
  };

  unsigned runs_wanted(const Runner& runner) const;

  std::vector<Runner> runners_;
};

}  // namespace cupola::runtime
