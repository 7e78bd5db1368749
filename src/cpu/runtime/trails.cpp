#include "cpu/runtime/trails.hpp"

namespace cupola::cpu {
namespace {

constexpr std::size_t longest_trail = 12;
/// Lower numbers are those of sites in the kernel itself.
constexpr std::uint32_t first_number = 1U << 31;

}  // namespace

Trail trail_of(const ThreadState& thread, Word site) {
  Trail trail{static_cast<std::uint32_t>(site)};
  for (const Call* call = thread.call; call; call = call->outer) {
    if (trail.size() == longest_trail && call->outer) {
      trail.push_back(calls_left_out);
      call = call->outermost;
    }
    trail.push_back(call->site);
  }
  return trail;
}

std::uint32_t Trails::look_up(const ThreadState& thread, Word site) {
  Trail trail = trail_of(thread, site);
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = numbers_.try_emplace(std::move(trail), first_number + trails_.size());
  if (is_new) trails_.push_back(&entry->first);
  return entry->second;
}

Trail Trails::at(std::uint32_t number) const {
  const std::lock_guard lock(mutex_);
  return number < first_number ? Trail{number} : *trails_[number - first_number];
}

}  // namespace cupola::cpu
