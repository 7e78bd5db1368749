#include "cpu/runtime/clocks.hpp"

namespace cupola::cpu {
namespace {

void join(std::vector<std::uint32_t>& into, const std::vector<std::uint32_t>& other) {
  if (into.size() < other.size()) into.resize(other.size());
  for (std::size_t i = 0; i < other.size(); ++i) into[i] = std::max(into[i], other[i]);
}

}  // namespace

void Clocks::widen_horizon(unsigned thread, std::uint32_t horizon) {
  horizons_[thread] = std::max(horizons_[thread], horizon);
  widest_horizon_ = std::max(widest_horizon_, horizon);
}

void Clocks::restart() {
  if (widest_horizon_ != 0) {
    std::ranges::fill(horizons_, widest_horizon_ = 0);
    for (Clock& clock : variables_) clock.clear();
  }
  order_all();
}

void Clocks::publish(unsigned thread, Clock& clock) {
  join(clock.times, *known_[thread]);
  if (clock.times.size() <= thread) clock.times.resize(thread + 1);
  clock.times[thread] = tick();
  clock.horizon = std::max(clock.horizon, horizons_[thread]);
}

void Clocks::observe(unsigned thread, const Clock& clock) {
  if (clock.times.empty()) return;
  const auto joined = std::make_shared<Times>(*known_[thread]);
  join(*joined, clock.times);
  known_[thread] = joined;
  widen_horizon(thread, clock.horizon);
}

void Clocks::meet(std::span<const unsigned> threads) {
  const auto common = std::make_shared<Times>(threads.back() + 1);
  const Times* previous = nullptr;
  std::uint32_t horizon = 0;
  for (const unsigned thread : threads) {
    if (known_[thread].get() != previous) join(*common, *(previous = known_[thread].get()));
    (*common)[thread] = now_;
    horizon = std::max(horizon, horizons_[thread]);
  }
  tick();
  for (const unsigned thread : threads) known_[thread] = common, horizons_[thread] = horizon;
}

}  // namespace cupola::cpu
