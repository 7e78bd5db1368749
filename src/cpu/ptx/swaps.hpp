// Finds the accesses around atomics that look like data races, and are none.
#pragma once

#include <set>

#include "cpu/ptx/syntax.hpp"

namespace cupola::cpu::ptx {

/// The loads that only guess what an `atom.cas` will find, and each `atom.cas` on the whole word around a narrower
/// number, whose other bytes it leaves as they are. Also the loads that only test whether an atomic is needed, as in
/// `if x > best[0]: atomic.max(best, 0, x)`.
std::set<std::uint32_t> harmless_races(const Function& function);

}  // namespace cupola::cpu::ptx
