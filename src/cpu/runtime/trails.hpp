// Where a thread was: a site, and the calls that led there.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "cpu/runtime/abi.hpp"

namespace cupola::cpu {

/// Sites, from the innermost outwards. Of deep recursion it has the two ends.
using Trail = std::vector<std::uint32_t>;
inline constexpr std::uint32_t calls_left_out = ~0U;

Trail trail_of(const ThreadState& thread, Word site);

/// Gives trails numbers, so that an access can be remembered in a few bytes.
class Trails {
 public:
  std::uint32_t number(const ThreadState& thread, Word site) { return thread.call ? look_up(thread, site) : site; }
  Trail at(std::uint32_t number) const;

 private:
  std::uint32_t look_up(const ThreadState& thread, Word site);

  mutable std::mutex mutex_;
  std::map<Trail, std::uint32_t> numbers_;
  std::vector<const Trail*> trails_;
};

}  // namespace cupola::cpu
