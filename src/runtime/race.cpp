#include "runtime/race.hpp"

#include <algorithm>

namespace cupola::runtime {
namespace {

constexpr double clearly_faster = 0.985;
constexpr double close = 1.08, hopeless = 1.5;
/// What a first run may lose to cold caches, in seconds.
constexpr double warming = 20e-6;
/// Runs that take longer than this vary too little to need repeating.
constexpr double steady = 5e-3;

}  // namespace

unsigned Race::runs_wanted(const Runner& runner) const {
  if (runner.finished == 0) return 2;
  const double lead = runners_[leader()].best;
  if (runner.best > lead * hopeless + warming) return 1;
  return lead > steady ? 2 : runner.best > lead * close ? 3 : 7;
}

std::optional<unsigned> Race::next() {
  Runner* chosen = nullptr;
  for (Runner& runner : runners_) {
    if (runner.started < runs_wanted(runner) && (!chosen || runner.started <= chosen->started)) chosen = &runner;
  }
  if (!chosen) return std::nullopt;
  ++chosen->started;
  return chosen - runners_.data();
}

void Race::finish(unsigned runner, std::optional<double> seconds) {
  if (!seconds) return void(--runners_[runner].started);
  ++runners_[runner].finished;
  runners_[runner].best = std::min(runners_[runner].best, *seconds);
}

unsigned Race::leader() const {
  const auto fastest = std::ranges::min_element(runners_, {}, &Runner::best);
  return fastest->best < runners_.front().best * clearly_faster ? fastest - runners_.begin() : 0;
}

bool Race::is_decided() const {
  return std::ranges::all_of(runners_, [&](const Runner& runner) { return runner.finished >= runs_wanted(runner); });
}

}  // namespace cupola::runtime
