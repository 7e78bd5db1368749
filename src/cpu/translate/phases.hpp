// Cuts a kernel into phases, each from one place where threads wait to the next. A phase is a plain loop over threads,
// which keep the registers that they still need in columns. That is many times faster than a fiber for each.
#pragma once

#include <set>

#include "cpu/ptx/flow.hpp"

namespace cupola::cpu::translate {

using Indices = std::vector<std::uint32_t>;

/// What the translation of one instruction has shown.
struct Effects {
  Indices reads;  ///< Registers.
  Indices writes;
  bool meets = false;  ///< It is a barrier of the whole block or an operation of a warp, at which a phase can end.
  bool polls = false;  ///< It may be what a loop spins on.
  bool needs_fiber = false;  ///< It gives way to other threads in any other manner.
  bool accesses = false;
  bool stores = false;
};

struct Phases {
  struct Cut {
    std::uint32_t phase = 0;  ///< The one that starts here. The kernel's first has the number 0.
    bool is_before = false;   ///< It lies before its instruction, not within one that meets.
    bool needs_fiber = false;
    Indices live;     ///< The registers that are loaded from their columns afterwards.
    Indices changed;  ///< Those among them that must be stored first.
  };
  std::map<std::uint32_t, Cut> cuts;               ///< By instruction.
  std::map<std::uint32_t, std::uint32_t> columns;  ///< By register.
  std::uint32_t column_count = 0;
  Indices recomputed;                   ///< Instructions that each phase repeats, in place of keeping their results.
  std::set<std::uint32_t> inner_loops;  ///< The first instructions of the loops that can turn within one phase.
};

/// Nothing if the kernel needs fibers, or has no use for phases. With `turns`, the threads of a block also take each
/// turn of a loop that strides by the block's or the grid's size together, and so go through memory in order.
std::optional<Phases> plan_phases(const ptx::Function& kernel, const ptx::Flow& flow, std::span<const Effects> effects,
                                  bool turns);

}  // namespace cupola::cpu::translate
