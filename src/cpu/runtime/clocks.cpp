#include "cpu/runtime/races.hpp"

namespace cupola::cpu {
namespace {

void join(RaceDetector::Clock& into, const RaceDetector::Clock& other) {
  if (into.size() < other.size()) into.resize(other.size());
  for (std::size_t i = 0; i < other.size(); ++i) into[i] = std::max(into[i], other[i]);
}

}  // namespace

bool RaceDetector::is_ordered(const Access& earlier, unsigned thread) const {
  const Clock& clock = *clocks_[thread];
  return earlier.time <= settled_ || earlier.thread == thread ||
         (earlier.thread < clock.size() && earlier.time <= clock[earlier.thread]);
}

std::optional<RaceDetector::Race> RaceDetector::access(Access access, std::size_t offset, std::size_t size) {
  access.time = now_;
  const auto races = [&](const Access& earlier) {
    return !is_ordered(earlier, access.thread) && !(earlier.strong && access.strong);
  };
  std::optional<Race> between_writes;
  for (std::size_t i = offset; i < offset + size; ++i) {
    auto& [writes, reads] = bytes_[i];
    if (!access.writes) {
      if (races(writes[0]) && races(writes[1])) return Race{writes[1]};
      reads[is_ordered(reads[0], access.thread) ? 0 : 1] = access;
      continue;
    }
    for (const Access& read : reads) {
      if (races(read)) return Race{read};
    }
    if (races(writes[0]) || races(writes[1])) {
      const Access& earlier = writes[races(writes[1]) ? 1 : 0];
      if (earlier.strong || access.strong) return Race{earlier};
      between_writes = {earlier, true};
    } else {
      writes[0] = access;
    }
    writes[1] = access;
  }
  return between_writes;
}

void RaceDetector::publish(unsigned thread, Clock& clock) {
  join(clock, *clocks_[thread]);
  if (clock.size() <= thread) clock.resize(thread + 1);
  clock[thread] = now_++;
}

void RaceDetector::observe(unsigned thread, const Clock& clock) {
  const auto joined = std::make_shared<Clock>(*clocks_[thread]);
  join(*joined, clock);
  clocks_[thread] = joined;
}

void RaceDetector::meet(std::span<const unsigned> threads) {
  const auto common = std::make_shared<Clock>(threads.back() + 1);
  const Clock* previous = nullptr;
  for (const unsigned thread : threads) {
    if (clocks_[thread].get() != previous) join(*common, *(previous = clocks_[thread].get()));
    (*common)[thread] = now_;
  }
  ++now_;
  for (const unsigned thread : threads) clocks_[thread] = common;
}

}  // namespace cupola::cpu
