// The search for the best version of a kernel, for launches that are much alike.
#pragma once

#include <deque>
#include <functional>

#include "runtime/loaded.hpp"
#include "runtime/race.hpp"
#include "runtime/stopwatch.hpp"

namespace cupola::runtime {

class Tuning;

/// What a choice rests on, so that `Tuner::repeats` can tell whether an equal launch would get it too.
struct Grounds {
  Tuning* tuning = nullptr;  ///< Null if the launch has none.
  std::uint64_t changes = 0;
};

/// How to make one launch.
struct Choice {
  const Loaded* tuned = nullptr;  ///< Null for the version that the launch would have had anyway.
  std::shared_ptr<Stopwatch> stopwatch;
  std::optional<Grounds> grounds;  ///< Empty if it is for this launch alone.
};

/// Loads a tuned version into the current context, for as long as the kernel lives.
using Load = std::function<const Loaded&(std::shared_ptr<const jit::Version>, const LaunchShape&)>;

/// A launch, with the version that it has without tuning.
struct Occasion {
  const Loaded& plain;
  const LaunchShape& shape;
  const jit::LaunchView& launch;
  CUstream stream;
};

/// It watches launches until they have earned a search, races the versions that then arrive, and settles on one.
/// Methods that are not `const` call the driver, and so are for one thread at a time.
class Tuning {
 public:
  enum class Phase : std::uint8_t { watching, racing, settled };

  /// `facts` hold for the launch.
  Tuning(std::shared_ptr<const jit::Recipe> recipe, const Load& load, std::uint64_t launches, compiler::Facts facts,
         const Occasion& occasion);

  bool is_for(ContextId context, std::uint64_t launches) const { return launches == launches_ && context == context_; }
  bool admits(const jit::LaunchView& launch) const noexcept { return guard_.admits(launch); }
  Phase phase() const { return phase_; }
  const jit::Purpose& purpose() const { return purpose_; }
  /// Null for the plain version.
  const Loaded* leader() const { return leader_; }
  /// What the plain version takes, and the leader, if they were raced.
  std::optional<std::pair<double, double>> seconds() const;

  /// Counts a launch, unless it needs more than the leader: a call of `advance`.
  bool pass() noexcept {
    if (phase_ != Phase::watching) return phase_ == Phase::settled;
    const bool passes = count_ + 1 < next_timed_ && timings_.empty();
    count_ += passes;
    return passes;
  }
  Choice advance(const Occasion& occasion);

  /// While it watches, gives up the facts that fail for this launch.
  void widen(const jit::LaunchView& launch);
  /// Takes the result of an earlier process, if there is one for this launch.
  bool recall(const Occasion& occasion);
  /// Takes the likeliest version at once if the launch is clearly long.
  void hurry(const Occasion& occasion);
  /// Takes this mapping, or else the likeliest, without timing it.
  void impose(std::optional<compiler::Mapping> mapping, const Occasion& occasion);
  void give_up();

 private:
  struct Search;
  struct Timing {
    std::shared_ptr<Stopwatch> stopwatch;
    std::optional<unsigned> runner;
    double scale;  ///< From the size of this launch to that of the sample.
  };

  void set_facts(compiler::Facts facts);
  void start_search(const Occasion& occasion, std::optional<compiler::Survey> survey);
  const Loaded* make_now(const compiler::Mapping& mapping, const Occasion& occasion);
  void enter(const Loaded* runner);
  void read_stopwatches();
  Choice time(const Loaded* version, std::optional<unsigned> runner, const Occasion& occasion);
  Choice watch(const Occasion& occasion);
  Choice race(const Occasion& occasion);

  std::shared_ptr<const jit::Recipe> recipe_;
  const Load& load_;
  ContextId context_;
  std::uint64_t launches_;  ///< Their class.
  std::uint64_t written_;   ///< As in `jit::Version`.
  std::string device_;
  jit::Purpose purpose_;
  jit::Guard guard_;
  Phase phase_ = Phase::watching;
  const Loaded* leader_ = nullptr;

  std::uint64_t count_ = 0, next_timed_ = 0;
  double latest_seconds_ = 0;
  std::deque<Timing> timings_;
  std::shared_ptr<Search> search_;
  std::vector<const Loaded*> runners_;
  Race race_;
  double seconds_to_gain_ = 0;  ///< If it was in a hurry, and has yet to see whether that was right.
};

}  // namespace cupola::runtime
