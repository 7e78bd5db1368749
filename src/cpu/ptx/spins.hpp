// Finds the loops that wait for another thread with plain loads, as `while flag[0] == 0: threadfence()` does.
#pragma once

#include <set>

#include "cpu/ptx/flow.hpp"

namespace cupola::cpu::ptx {

/// The loads that read one address at every turn of a loop, and on which a branch in that loop depends.
std::set<std::uint32_t> awaited_loads(const Function& function, const Flow& flow);

/// The tests of mbarriers that a loop repeats until they succeed, while it does nothing else.
std::set<std::uint32_t> awaited_tests(const Function& function, const Flow& flow);

}  // namespace cupola::cpu::ptx
